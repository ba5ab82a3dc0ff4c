"""One budget for all that a catalog keeps in memory and could read, compute again or put aside.

A process's first few searches keep only the pages that they touch. Later ones keep the scheme's vectors whole, if they
fit, and the codes that they use in a `Memo`. Changes, `verify`, `export` and `backup` have a smaller cache of their
own, beside that of the searches.
"""

import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

DEFAULT_BUDGET = 4 << 30
_MOST_PIECEMEAL = 64 << 20


class Holder(Protocol):
    used_at: int
    """The cache's `clock` when it was last read."""

    @property
    def held_bytes(self) -> int: ...

    def release(self) -> None:
        """Another thread may be reading its memory, so it must let go of that and not reuse it."""


class Cache:
    """What is filled piece by piece, as by a pass over it, stays small. What is loaded whole stays while it is used."""

    def __init__(self, budget: int, folder: Path) -> None:
        self.budget, self.clock = budget, 0
        self.piecemeal_bytes = min(_MOST_PIECEMEAL, budget // 8)
        self.folder = folder
        """For scratch files."""
        self.lock = threading.RLock()
        """Held to fill or release anything. What is whole in memory is read without it."""
        self._holders: weakref.WeakSet[Holder] = weakref.WeakSet()

    @property
    def held_bytes(self) -> int:
        with self.lock:
            return sum(holder.held_bytes for holder in self._holders)

    def admit(self, holder: Holder) -> None:
        with self.lock:
            self._holders.add(holder)

    def make_room(self, holder: Holder, size: int) -> None:
        """Before a holder takes `size` more bytes: release the others that have been idle longest, as needed."""
        with self.lock:
            holder.used_at = self.clock = self.clock + 1
            excess = self.held_bytes + size - self.budget
            for other in sorted(self._holders, key=lambda each: each.used_at) if excess > 0 else ():
                if excess > 0 and other is not holder and (held := other.held_bytes):
                    other.release()
                    excess -= held - other.held_bytes


class Memo:
    """Values that are quick to make again. It keeps them while they take less than a fifth of the budget."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self.used_at, self.held_bytes = cache, 0, 0
        self._kept: dict[str, dict[int, Any]] = {}
        cache.admit(self)

    def each(self, name: str, keys: list[int], make: Callable[[int], Any]) -> list[Any]:
        self.used_at = self._cache.clock
        try:
            return list(map(self._kept[name].__getitem__, keys))
        except KeyError:
            pass
        with self._cache.lock:
            known = self._kept.get(name, {})
            made = {key: make(key) for key in keys if key not in known}
            size = sum(value.nbytes for value in made.values())
            if self.held_bytes + size <= self._cache.budget // 5:
                self._cache.make_room(self, size)
                self._kept.setdefault(name, {}).update(made)
                self.held_bytes += size
            return [made[key] if key in made else known[key] for key in keys]

    def release(self) -> None:
        self._kept, self.held_bytes = {}, 0
