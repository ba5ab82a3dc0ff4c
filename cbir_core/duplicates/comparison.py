"""What each of two copies holds that the other does not."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.images.copies import ImageFile
from cbir_core.images.descent import was_saved_from
from cbir_core.images.frames import Frame
from cbir_core.images.reenactment import Reenactment, Saved
from cbir_core.metadata.inventory import Item, inventory
from cbir_core.metadata.values import OTHER
from cbir_core.plugin.decoder import Facts

_SMALLEST_SIDE = 16  # pixels, below which only equal pictures can be judged
_SHARPER = 0.05  # the log of a gain in fine detail that is more than chance
_SHARPER_THOUGH_SMALLER = 0.3  # and of one that outranks more pixels: rounding to 8 bits alone can give 0.24
_SCREEN_DPI = 97  # programs write 72 or 96 when they mean nothing by it


class Standing(NamedTuple):
    """How one file stands to another that shows the same picture."""

    is_source: bool = False
    """The other's pixels were saved from its own."""
    is_covered: bool = True
    """Its pixels equal the other's, or were saved from them."""
    own: tuple[str, ...] = ()
    """What else only this one has, such as "keywords"."""
    seems_better: bool = False
    """It has richer colour, or else looks sharper. That only decides which file is shown first."""

    @property
    def is_better(self) -> bool:
        return self.is_source or (self.seems_better and not self.is_covered)

    @property
    def objection(self) -> str:
        """Why the other cannot take its place. Empty if it can."""
        if self.own:
            return f"only this one has {enumerated(self.own)}"
        if self.is_source:
            return "the other was saved from this one"
        return "" if self.is_covered else "it cannot be told that the other has all of its detail"


def enumerated(things: Iterable[str]) -> str:
    *first, last = things
    return f"{', '.join(first)} and {last}" if first else last


def compare(one: ImageFile, other: ImageFile, turn: int) -> tuple[Standing, Standing]:
    """The standing of each of two copies, where `other` is upright as `one` is after so many quarter turns."""
    owns: tuple[list[str], list[str]] = [], []
    equal, saved_from_other, sharper = True, [True, True], 0.0
    for frames in zip(one.frames(max(one.size)), other.frames(max(other.size)), strict=True):
        is_equal, found, gain = _descent((one, other), frames, turn)
        for own, (ours, theirs) in zip(owns, (frames, frames[::-1]), strict=True):
            own += _own_colors(ours, theirs, is_equal)
        equal, sharper = equal and is_equal, sharper + gain
        saved_from_other = [was and (now or is_equal) for was, now in zip(saved_from_other, found, strict=True)]
    if equal:  # a lossless file of a lossy one's very pixels was saved from it
        lossy = [bool(each.facts.quantizer) or each.facts.loss >= Facts.loss for each in (one, other)]
        saved_from_other = [lossy[1] and not lossy[0], lossy[0] and not lossy[1]]
    elif all(saved_from_other):
        saved_from_other = [False, False]
    least = _SHARPER if max(one.size) == max(other.size) else _SHARPER_THOUGH_SMALLER
    merits = (one.facts.bits, bool(owns[0]), sharper > least), (other.facts.bits, bool(owns[1]), sharper < -least)
    items = []
    for file in (one, other):
        with file.opened() as content:
            items.append(inventory(content))

    def standing(at: int) -> Standing:
        ours, theirs = ((one, other)[each].facts for each in (at, 1 - at))
        labels = [*_own_items(items[at], items[1 - at]), *["its way up"] * (equal and turn > 0)]
        own = dict.fromkeys([*owns[at], *_own_facts(ours, theirs, equal), *labels])
        # Of equal pixels at two depths, the deeper may be the source or only padded.
        is_on_a_par = equal and ours.bits == theirs.bits and owns[0] == owns[1] and not saved_from_other[1 - at]
        is_covered = saved_from_other[at] or is_on_a_par
        return Standing(bool(saved_from_other[1 - at]), bool(is_covered), tuple(own), bool(merits[at] > merits[1 - at]))

    return standing(0), standing(1)


def _descent(
    files: tuple[ImageFile, ImageFile], frames: tuple[Frame, Frame], turn: int
) -> tuple[bool, list[bool], float]:
    """Whether two frames are equal; whether each was saved from the other; and how much sharper the first is."""
    first, second = frames
    if bool(first.note) != bool(second.note) and _begins_alike(*files):
        return False, [bool(first.note), bool(second.note)], 0
    is_one_space = first.covers(second) and second.covers(first)
    ours, theirs = (each.unconverted if is_one_space else each.rgb for each in frames)
    if np.array_equal(ours, np.rot90(theirs, turn)):
        is_clear = all(each.facts.transparent for each in files)
        return not is_clear or np.array_equal(first.rgba, np.rot90(second.rgba, turn)), [False, False], 0
    if min(*files[0].size, *files[1].size) < _SMALLEST_SIDE:
        return False, [False, False], 0

    def reenacted(file: ImageFile, frame: Frame, result: Array, source: Array) -> Reenactment:
        saved = Saved(frame.as_stored(result), file.facts)
        return Reenactment(saved, frame.as_stored(source))

    forward = reenacted(files[0], first, ours, np.rot90(theirs, turn))
    reverse = reenacted(files[1], second, theirs, np.rot90(ours, -turn))
    gain = sum(reverse.gains()) if reverse.scale >= 1 else -sum(forward.gains())  # at the smaller one's size
    if not forward.is_resized:  # a descendant shows its source's steps
        gain += forward.lattice(forward.plain) - reverse.lattice(reverse.plain)
    # A palette's dithering would pass for detail that a web format has smoothed away.
    is_dithered = [second.is_indexed and files[0].facts.for_the_web, first.is_indexed and files[1].facts.for_the_web]
    pairs = zip([(forward, reverse), (reverse, forward)], is_dithered, strict=True)
    return False, [not dithered and was_saved_from(*pair) for pair, dithered in pairs], gain


def _begins_alike(one: ImageFile, other: ImageFile) -> bool:
    """Whether one is the other, cut off."""
    with one.opened() as first, other.opened() as second:
        first.seek(0)
        second.seek(0)
        short, long = sorted([first.read(), second.read()], key=len)
    return long.startswith(short)


def _own_colors(ours: Frame, theirs: Frame, is_equal: bool) -> Iterator[str]:
    if is_equal and ours.is_indexed and not theirs.is_indexed:
        yield "a palette"  # in textile design, that is the colour separation
    if theirs.note and not ours.note:
        yield "the whole picture"
    if ours.model == "cmyk" and not (theirs.model == "cmyk" and theirs.covers(ours)):
        yield "its CMYK inks"
    elif not theirs.covers(ours) and theirs.model not in ("cmyk", "lab"):
        yield "a wider gamut"


def _own_facts(ours: Facts, theirs: Facts, equal: bool) -> Iterator[str]:
    """Beyond 8 bits, and in inks, two files count as alike only if every sample is."""
    if ours.bits > max(theirs.bits, 8):
        yield f"{ours.bits} bits"
    elif (ours.unseen and ours.unseen != theirs.unseen) or (ours.bits > 8 and not ours.unseen):
        yield "its timing" if ours.frames > 1 and ours.bits == 8 else "its exact samples"
    if ours.transparent and not theirs.transparent:
        yield "transparency"
    if equal and ours.dpi > _SCREEN_DPI and not abs(ours.dpi - theirs.dpi) < 1:
        yield "its size in print"


def _own_items(ours: set[Item], theirs: set[Item]) -> Iterator[str]:
    shared = {label for label, _ in theirs}
    for label in sorted({label for label, _ in ours - theirs}, key=lambda label: (label == OTHER, label)):
        yield re.sub("^an? ", "this ", label).replace("keywords", "certain keywords") if label in shared else label
