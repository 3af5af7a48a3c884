"""The parents of forked runs that one host keeps open."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from farm.sandbox.forks import Parent

MOST_IDLE = 6  # each holds the memory of its imports


class Parents:
    def __init__(self) -> None:
        self._idle: list[tuple[Hashable, Parent]] = []  # least recently used first
        self._turn = threading.Lock()

    @contextmanager
    def lend(self, kind: Hashable, most_children: int, start: Callable[[], Parent]) -> Iterator[Parent]:
        """An idle parent of this kind that has had fewer children, or else a new one."""
        with self._turn:
            fitting = [each for each in self._idle if each[0] == kind and each[1].children < most_children]
            if fitting:
                self._idle.remove(fitting[0])
        parent = fitting[0][1] if fitting else start()
        try:
            yield parent
        finally:
            if parent.is_spent or parent.children >= most_children:
                parent.close()
            else:
                with self._turn:
                    self._idle.append((kind, parent))
                self.close(keep=MOST_IDLE)

    def close(self, keep: int = 0) -> None:
        with self._turn:
            surplus = max(0, len(self._idle) - keep)
            closing, self._idle = self._idle[:surplus], self._idle[surplus:]
        for _, parent in closing:
            parent.close()
