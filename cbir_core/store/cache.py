"""One budget for all that a catalog keeps in memory and could read or compute again."""

import weakref
from typing import Protocol

DEFAULT_BUDGET = 4 << 30
_MOST_PIECEMEAL = 64 << 20


class Holder(Protocol):
    used_at: int
    """The cache's `clock` when it was last read."""

    @property
    def held_bytes(self) -> int: ...

    def release(self) -> None: ...


class Cache:
    """What is filled piece by piece, as by a pass over it, stays small. What is loaded whole stays while it is used."""

    def __init__(self, budget: int = DEFAULT_BUDGET) -> None:
        self.budget, self.clock = budget, 0
        self._holders: weakref.WeakSet[Holder] = weakref.WeakSet()

    @property
    def held_bytes(self) -> int:
        return sum(holder.held_bytes for holder in self._holders)

    @property
    def piecemeal_bytes(self) -> int:
        return min(_MOST_PIECEMEAL, self.budget // 8)

    def admit(self, holder: Holder) -> None:
        self._holders.add(holder)

    def make_room(self, holder: Holder, size: int) -> None:
        """Before a holder takes `size` more bytes: release the others that have been idle longest, as needed."""
        holder.used_at = self.clock = self.clock + 1
        excess = self.held_bytes + size - self.budget
        for other in sorted(self._holders, key=lambda each: each.used_at) if excess > 0 else ():
            if excess > 0 and other is not holder and (held := other.held_bytes):
                other.release()
                excess -= held
