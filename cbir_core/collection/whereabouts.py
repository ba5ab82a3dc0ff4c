"""Where the roots are now. Each is stored both absolutely and relative to the catalog, so that either may move."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from cbir_core.collection.roots import Root, Roots
from cbir_core.errors import ImageError
from cbir_core.images.files import Stamp, digest_at, stamp_of
from cbir_core.paths import ancestry, below, forward, is_within, native, rebased, with_slash
from cbir_core.store.manifest import RootRecord


class Witness(NamedTuple):
    """A catalogued file, by which to recognise the folder that holds it."""

    relative: str
    size: int
    digest: bytes


class Testimony(NamedTuple):
    same: int
    different: int
    """Files under the witnesses' names that hold something else."""

    @property
    def convincing(self) -> bool:
        return self.same > 0 and self.same >= self.different


def testimony(folder: str, witnesses: Iterable[Witness]) -> Testimony:
    verdicts = []
    for relative, size, digest in witnesses:
        path = with_slash(folder) + native(relative)
        with contextlib.suppress(OSError, ImageError):
            now = stamp_of(path)
            verdicts.append(now[0] == size and _digest(path, now) == digest)
    return Testimony(sum(verdicts), len(verdicts) - sum(verdicts))


@functools.lru_cache(maxsize=1024)
def _digest(path: str, _stamp: Stamp) -> bytes:
    return digest_at(path)


class Whereabouts:
    """Turns the manifest's records into roots, and back."""

    def __init__(
        self, records: Mapping[str, RootRecord], home: str, witnesses: Callable[[dict[int, str]], Sequence[Witness]]
    ) -> None:
        """`home` is the catalog's folder. `witnesses` draws from roots, given by number with a prefix for each."""
        self._witnesses = witnesses
        self._records = {int(number): record for number, record in records.items()}
        self._nearby = {
            number: os.path.normpath(os.path.join(home, native(record["relative"] or "")))
            for number, record in self._records.items()
        }
        self._unfound: dict[int, str] = {}
        roots = {
            number: Root(
                record["path"] or self._nearby[number],
                record["scanned"],
                *map(list, (record["exclude"], record["removed"], record["links"])),
            )
            for number, record in self._records.items()
        }
        doubtful = [n for n, root in roots.items() if self._records[n]["relative"] and root.path != self._nearby[n]]
        for number in self._came_along(doubtful):
            roots[number].move(self._nearby[number])
        self.roots = Roots(roots)

    def records(self, home: str, portable: bool = False) -> dict[str, RootRecord]:
        """As the manifest of a catalog in the folder `home` holds them."""
        records = {}
        for number, root in self.roots.items():
            # A root that is in neither place may yet turn up in either.
            waiting = self._unfound.get(number) == root.path
            relative = _relative(self._nearby[number] if waiting else root.path, home)
            if portable:
                relative = self._discreet(root.path, relative, home)
            records[str(number)] = RootRecord(
                path=None if portable else root.path, relative=relative, scanned=root.scanned,
                exclude=root.exclude, removed=root.removed, links=root.links,
            )  # fmt: skip
        return records

    def _discreet(self, path: str, relative: str | None, home: str) -> str:
        """For a root that is not below `home`, a path that names no folder above it: as if it lay beside the copy."""

        def outermost(path: str) -> str:
            return next(step for step in reversed(list(ancestry(path))) if step in self.roots.numbers)

        top = outermost(path)
        steps = (_relative(top, home) or "../x/x").split("/")
        if relative and (steps[0] != ".." or set(steps[:-1]) <= {".."}):
            return relative
        name = os.path.basename(top) or "drive"
        namesakes = sorted(
            {top, *(each for each in map(outermost, self.roots.numbers) if os.path.basename(each) == name)}
        )
        return forward(rebased(path, top, name + f"-{namesakes.index(top) + 1}" * (len(namesakes) > 1)))

    def _came_along(self, doubtful: list[int]) -> list[int]:
        """The catalog has moved. Which roots moved with it shows in where their images' content is found."""
        witnesses = {
            number: self._witnesses_within(number, doubtful) for number in doubtful if not self._stayed(number)
        }
        verdicts = {number: self._verdict(number, each) for number, each in witnesses.items()}
        along = [number for number, verdict in verdicts.items() if verdict]
        for number in (number for number, verdict in verdicts.items() if verdict is None):
            # With nothing to go by, a root does as the others. An empty one goes where there is a folder.
            old = self._records[number]["path"] or ""
            if os.path.isdir(self._nearby[number]) and (along or not (witnesses[number] or os.path.isdir(old))):
                along.append(number)
            elif not os.path.isdir(old):
                self._unfound[number] = old
        # One whose few files have all been edited since has still come, if the others have and it is nowhere else.
        changed = [number for number, verdict in verdicts.items() if verdict is False and any(verdicts.values())]
        return along + [number for number in changed if not os.path.isdir(self._records[number]["path"] or "")]

    def _stayed(self, number: int) -> bool:
        """Whether the root is still where it was, with nothing in its place beside the catalog."""
        return os.path.isdir(self._records[number]["path"] or "") and not os.path.lexists(self._nearby[number])

    def _witnesses_within(self, number: int, doubtful: list[int]) -> Sequence[Witness]:
        """A root's own, and those of the roots inside it."""
        top = self._nearby[number]
        inner = {each: with_slash(self._nearby[each]) for each in doubtful if is_within(self._nearby[each], top)}
        return self._witnesses({each: below(folder, top) for each, folder in inner.items()})

    def _verdict(self, number: int, witnesses: Sequence[Witness]) -> bool | None:
        """Whether the root is now beside the catalog. None if its images are in neither place."""
        here = testimony(self._nearby[number], witnesses)
        if witnesses and here.same == len(witnesses):
            return True
        there = testimony(self._records[number]["path"] or "", witnesses)
        if there.same:
            return here == there or here.same > max(here.different, there.same / 2)
        return here.convincing or (None if here == there or not here.different else False)


@functools.lru_cache(4096)  # every commit asks again for each root
def _relative(path: str, home: str) -> str | None:
    """None for a path on another Windows drive."""
    try:
        return forward(os.path.relpath(path, home))
    except ValueError:
        return None
