"""Locks between threads and between farm processes, which the kernel drops when their holder dies.

They use flock directly, because an image in use needs a shared lock that can be tried without waiting.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farm.system.control import Control

POLL_SECONDS = 0.02


@contextmanager
def attempt(path: Path, *, shared: bool = False, create: bool = True) -> Iterator[bool]:
    """Hold the lock if it is free, and say whether it was."""
    try:
        # Try without O_CREAT first: in a sticky folder, it fails on another user's file.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        if not create:
            yield False
            return
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            got = True
        except BlockingIOError:
            got = False
        yield got
    finally:
        os.close(descriptor)


@contextmanager
def hold(path: Path, control: Control, *, shared: bool = False) -> Iterator[None]:
    while True:
        with attempt(path, shared=shared) as got:
            if got:
                yield
                return
        control.sleep(POLL_SECONDS)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """A lock on a folder itself, which leaves no lock file in it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
