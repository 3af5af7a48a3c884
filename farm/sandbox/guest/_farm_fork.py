"""Makes the script's imports once, and then forks a child for each run. `forks.py` supervises this.

The parent never runs anything else, so each child starts from the same clean state.
"""

from __future__ import annotations

import ctypes
import gc
import os
import posix  # its functions have none of farm's hooks
import sys
import time

import _farm_base
from _farm_base import FOLDER, SETTINGS, TOLD_FD, WORK

ORDERS, ANSWERS = 97, 98
PR_SET_DUMPABLE = 4


def shared_state() -> str | None:
    """Something that the imports opened, and through which one child could affect the next."""
    with open("/proc/self/maps") as maps:
        for line in maps:
            if line.split()[1][1::2] == "ws":
                return "shared memory"
    for number in {*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2, ORDERS, ANSWERS, TOLD_FD}:
        path = f"/proc/self/fd/{number}"
        if os.path.lexists(path) and not os.readlink(path).endswith(("random", "/null")):
            return os.readlink(path)
    return None


def set_dumpable(value: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, value, 0, 0, 0)


def serve() -> None:
    """Returns only in a child, which then runs the script."""
    for pipe in (ORDERS, ANSWERS):
        os.set_inheritable(pipe, False)
    exec(compile(SETTINGS["preamble"], "<preamble>", "exec", dont_inherit=True), {"__name__": "__main__"})
    shared = shared_state()
    if shared:
        sys.exit("the imports left this open: " + shared)
    gc.freeze()  # or each child would copy every page when it collects garbage
    if posix.fork():
        os._exit(0)  # the supervisor takes this for the end of the imports
    for stream in (1, 2):
        os.dup2(0, stream)
    set_dumpable(0)  # a child can then neither trace this process nor write to its memory
    while os.read(ORDERS, 1):
        # With a process in between, the child becomes the supervisor's own.
        between = posix.fork()
        if not between:
            if posix.fork():
                os._exit(0)
            return become_a_run()
        posix.waitpid(between, 0)
    os._exit(0)


def become_a_run() -> None:
    os.setsid()
    set_dumpable(1)
    os.chdir(WORK)
    for stream in (1, 2):
        pipe = os.open(os.path.join(FOLDER, str(stream)), os.O_WRONLY)
        os.dup2(pipe, stream)
        os.close(pipe)
    _farm_base.start_run()
    while os.getppid() != 1:
        time.sleep(0.001)
    os.write(ANSWERS, b"%d" % os.getpid())
    os.close(ORDERS)
    os.close(ANSWERS)
    _farm_base.MAIN_PID = os.getpid()
    sys.path_importer_cache.pop(WORK, None)
    for module, function in SETTINGS["reseeders"]:
        if module in sys.modules:
            getattr(sys.modules[module], function)()
