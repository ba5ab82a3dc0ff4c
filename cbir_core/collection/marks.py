"""Remembered feedback. Images are named by content, so marks follow a file wherever it moves."""

import contextlib
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import LIVING, Images, State
from cbir_core.collection.roots import Places
from cbir_core.errors import ImageError
from cbir_core.images.files import digest_at
from cbir_core.paths import StrPath
from cbir_core.store.store import Store

_COLUMN = "feedback"


class Marks(NamedTuple):
    """One saved search. The images are SHA-256 digests in hex, as are a query's colours or words."""

    query: str | None
    query_name: str | None
    like: list[str]
    unlike: list[str]

    @property
    def alike(self) -> list[str]:
        return [*filter(None, [self.query]), *self.like]


def saved_marks(store: Store) -> list[Marks]:
    return store.derive(_read_marks)


def _read_marks(store: Store) -> list[Marks]:
    return [Marks(**record) for record in json.loads(store[_COLUMN].whole().tobytes())] if _COLUMN in store else []


def save_marks(store: Store, marks: Iterable[Marks]) -> None:
    """Inside a transaction."""
    saved_marks(store)[:] = marks = list(marks)
    store.put(_COLUMN, np.frombuffer(json.dumps([each._asdict() for each in marks]).encode(), np.uint8))


def recall(store: Store, digests: Collection[bytes]) -> dict[bytes, bool]:
    """Whether each image was liked, in searches that counted one of these as good. The latest word stands."""
    wanted = {digest.hex() for digest in digests}
    verdicts: dict[str, bool] = {}
    for marks in saved_marks(store):
        if not wanted.isdisjoint(marks.alike):
            verdicts |= dict.fromkeys(marks.alike, True) | dict.fromkeys(marks.unlike, False)
    return {bytes.fromhex(digest): liked for digest, liked in verdicts.items() if digest not in wanted}


def forget(store: Store, digests: Sequence[bytes], marked: Collection[bytes]) -> None:
    """Inside a transaction: `recall(store, digests)` is to say nothing more of the `marked` images."""
    wanted, unwanted = ({digest.hex() for digest in each} for each in (digests, marked))
    verdicts, kept = recall(store, digests), []
    for marks in saved_marks(store):
        if not wanted.isdisjoint(marks.alike):
            # Another search's query stays with its own marks, and is only parted from these images.
            gone = wanted if marks.query in unwanted - wanted else unwanted
            like, unlike = ([each for each in side if each not in gone] for side in (marks.like, marks.unlike))
            marks = marks._replace(like=like, unlike=unlike)
            if not marks.alike or len(marks.alike) + len(unlike) < 2:
                continue
        kept.append(marks)
    if kept != saved_marks(store):
        save_marks(store, kept)
        # Parting from another search also parts from its other marks, so those become this search's own.
        now = recall(store, digests)
        lost = {each.hex(): liked for each, liked in verdicts.items() if each not in marked and now.get(each) != liked}
        if lost:
            like, unlike = ([each for each in lost if lost[each] == side] for side in (True, False))
            save_marks(store, [*kept, Marks(digests[0].hex(), None, like, unlike)])


def pass_on(store: Store, heirs: Mapping[int, bytes]) -> None:
    """Inside a transaction, move the marks of each row to the content with this digest, unless it leaves a twin.

    Where that content has a mark of its own, that stands.
    """
    images, rows = Images.of(store), np.fromiter(heirs, int, len(heirs))
    digests = {images.column("sha256")[row].tobytes(): heirs[row] for row in rows[are_marked(store, rows)].tolist()}
    renamed = {
        digest.hex(): digests[digest].hex()
        for digest, twins in images.with_digests(digests).items()
        if all(row in heirs or images.state[row] != State.PRESENT for row in twins) and digest != digests[digest]
    }
    kept = []
    for marks in saved_marks(store):
        query, own = marks.query and renamed.get(marks.query, marks.query), {*marks.alike, *marks.unlike}
        like, unlike = (
            list(
                dict.fromkeys(
                    renamed.get(each, each)
                    for each in side
                    if renamed.get(each) not in own | {query} or each not in renamed
                )
            )
            for side in (marks.like, marks.unlike)
        )
        kept.append(Marks(query, marks.query_name, like, unlike))
    if kept != saved_marks(store):
        save_marks(store, kept)


def are_marked(store: Store, rows: Array) -> Array:
    """A mask of the rows whose content is in a saved search."""
    digests = {bytes.fromhex(each) for marks in saved_marks(store) for each in (*marks.alike, *marks.unlike)}
    return np.isin(rows, [row for twins in Images.of(store).with_digests(digests).values() for row in twins])


def describe(store: Store) -> list[dict[str, Any]]:
    """Each saved search, with its images at their present paths."""
    saved, images = saved_marks(store), Images.of(store)
    digests = {bytes.fromhex(digest) for marks in saved for digest in (*marks.alike, *marks.unlike)}
    paths = {
        digest.hex(): images.paths(np.array([row]))[0]
        for digest, twins in images.with_digests(digests).items()
        for row in reversed(twins)
        if images.state[row] in LIVING
    }
    return [
        {
            "query": paths.get(marks.query or "", marks.query_name),
            "like": [paths[digest] for digest in marks.like if digest in paths],
            "unlike": [paths[digest] for digest in marks.unlike if digest in paths],
        }
        for marks in saved
    ]


def clear(store: Store, path: StrPath | None) -> int:
    """Inside a transaction, forget every saved search or those with this image. Returns how many."""
    saved, kept = list(saved_marks(store)), []
    if path is not None:
        images = Images.of(store)
        names = Places(images.roots).names(path)
        rows = np.array([*images.find({os.fspath(path), *names}).values()], int)
        digests = {digest.tobytes().hex() for digest in images.get("sha256", rows)}
        with contextlib.suppress(OSError, ImageError):
            digests.add(digest_at(path).hex())
        kept = [m for m in saved if m.query_name not in names and digests.isdisjoint([*m.alike, *m.unlike])]
    if len(kept) < len(saved):
        save_marks(store, kept)
    return len(saved) - len(kept)
