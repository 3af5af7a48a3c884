"""For `farm doctor`: prints what a script can reach that the sandbox should have kept from it."""

import os
import socket

if __name__ == "__main__":
    reachable = {
        "the network": len(socket.if_nameindex()) > 1,
        "root": os.getuid() == 0,
        "the image": os.access(os.__file__, os.W_OK),
    }
    print(", ".join(name for name, is_open in reachable.items() if is_open))
