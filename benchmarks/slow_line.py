"""A proxy on loopback that holds all downloads together to one rate, as a slow line would."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CHUNK = 1 << 18


class _Line(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, bytes_per_second: float) -> None:
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self._rate, self._free_at, self._lock = bytes_per_second, 0.0, threading.Lock()

    def carry(self, size: int) -> None:
        """Wait until the line has carried this many more bytes. The slack makes up for sleeping too long."""
        with self._lock:
            self._free_at = done = max(self._free_at, time.monotonic() - 0.02) + size / self._rate
        time.sleep(max(0, done - time.monotonic()))


class _Tunnel(socketserver.StreamRequestHandler):
    server: _Line

    def handle(self) -> None:
        method, address, _ = self.rfile.readline().decode().split()
        while self.rfile.readline().strip():
            pass
        if method != "CONNECT":
            self.wfile.write(b"HTTP/1.1 405 Only CONNECT\r\n\r\n")
            return
        host, _, port = address.rpartition(":")
        with suppress(OSError), socket.create_connection((host, int(port))) as remote:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            threading.Thread(target=self._send, args=(remote,), daemon=True).start()
            while data := remote.recv(_CHUNK):
                self.server.carry(len(data))
                self.connection.sendall(data)

    def _send(self, remote: socket.socket) -> None:
        with suppress(OSError):
            while data := self.connection.recv(_CHUNK):
                remote.sendall(data)
            remote.shutdown(socket.SHUT_RDWR)


@contextmanager
def slow_line(megabits: float) -> Iterator[dict[str, str]]:
    """Gives the variables that send a program's HTTPS requests through it."""
    with _Line(megabits * 1e6 / 8) as line:
        threading.Thread(target=line.serve_forever, daemon=True).start()
        try:
            yield {"HTTPS_PROXY": f"http://127.0.0.1:{line.server_address[1]}", "NO_PROXY": "127.0.0.1"}
        finally:
            line.shutdown()
