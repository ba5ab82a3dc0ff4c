"""Lets a process's threads share one snapshot, or have it alone."""

import threading
from collections.abc import Callable

_LOOK_AGAIN = 0.05


class _Nesting(threading.local):
    depth = 0


class Turns:
    """`begin` runs as the first thread comes in, and `end` as the last one leaves. A thread may nest its turn.

    While `may_join` says no, those who come wait for the snapshot to end, or a busy server would never let go of it.
    """

    def __init__(self, begin: Callable[[], None], end: Callable[[], None], may_join: Callable[[], bool]) -> None:
        self._begin, self._end, self._may_join = begin, end, may_join
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._nesting = _Nesting()
        self._inside = self._waiting = self._loners = 0
        self._is_private = False

    @property
    def depth(self) -> int:
        """This thread's."""
        return self._nesting.depth

    def enter(self, alone: bool = False, begin: bool = True) -> None:
        nesting = self._nesting
        if nesting.depth:
            nesting.depth += 1
            return
        with self._lock:
            if self._inside:
                self._wait(alone)
            if not self._inside and begin:
                try:
                    self._begin()
                except BaseException:
                    self._end()
                    raise
            self._inside, self._is_private, nesting.depth = self._inside + 1, alone, 1

    def leave(self) -> bool:
        """Whether that ended this thread's turn."""
        nesting = self._nesting
        nesting.depth -= 1
        if nesting.depth:
            return False
        with self._lock:
            self._inside -= 1
            if not self._inside:
                if self._waiting:
                    self._changed.notify_all()
                self._end()
        return True

    def _wait(self, alone: bool) -> None:
        self._waiting, self._loners = self._waiting + 1, self._loners + alone
        try:
            while self._inside and (self._loners or self._is_private or not self._may_join()):
                self._changed.wait(_LOOK_AGAIN)
        finally:
            self._waiting, self._loners = self._waiting - 1, self._loners - alone
