"""Checks of a decoder."""

import contextlib
import functools
import io
import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cbir_core.images.formats import suffix_of
from cbir_core.images.render import Decoded, render
from cbir_core.plugin.decoder import HEADER_BYTES, Decoder, Facts, TooLargeHereError, Wanted
from cbir_core.plugin.picture import DEFAULT_SIZE
from cbir_core.testing.checks import Checks, expect, passes, speed

_STRANGERS = {
    "text": b"Dear colleague,\n" * 64,
    "noise": np.random.default_rng(0).bytes(HEADER_BYTES),
    "one byte": b"\0",
    "a zip archive": b"PK\x05\x06" + bytes(18),
}
_SHORTCUT_LEVELS = 16


def decoder_checks(decoder: Decoder, samples: Sequence[Path]) -> Checks:
    def declared() -> None:
        plain = [re.fullmatch(r"[a-z0-9_-]+", each) for each in decoder.suffixes]
        expect(not isinstance(decoder.suffixes, str) and plain and all(plain), 'write suffixes like ("jpg", "jpeg")')

    def leaves_others() -> None:
        for name, content in _STRANGERS.items():
            expect(not decoder.recognizes(content, ""), f"it claims {name}")

    def refuses() -> None:
        for name, content in _STRANGERS.items():
            if decoder.recognizes(content, decoder.suffixes[0]):
                expect(not passes(functools.partial(_read, decoder, content, 64)), f"it makes a picture of {name}")

    yield "suffixes", declared
    yield "leaves other files alone", leaves_others
    yield "refuses what is no image", refuses
    if not samples:
        yield "samples", lambda: "none: name some files after the plugin, to have it read them"
    for sample in samples:
        yield from ((f"{title}: {sample.name}", check) for title, check in _on_sample(decoder, sample))


def _on_sample(decoder: Decoder, sample: Path) -> Checks:
    content = sample.read_bytes()
    read = functools.partial(_read, decoder, content)

    def any_size() -> None:
        small, large = read(64), read(1024)
        expect(small[1:] == large[1:], "the original's size depends on the size wanted: state `size`")
        one, other = (cv2.resize(each.rgb, (8, 8), interpolation=cv2.INTER_AREA) for each in (small, large))
        expect(cv2.absdiff(one, other).mean() < _SHORTCUT_LEVELS, "the picture depends on the size wanted")

    def asks_first() -> None:
        with contextlib.suppress(TooLargeHereError):
            decoder.read(io.BytesIO(content), Wanted(DEFAULT_SIZE, most_pixels=0))
            raise AssertionError("call `wanted.admit(width, height)` before decoding")

    def states_facts() -> None:
        facts = decoder.facts(io.BytesIO(content))
        expect(isinstance(facts, Facts), "`facts` must return Facts")
        if facts.frames > 1 and not facts.master:
            count = sum(1 for _ in decoder.frames(io.BytesIO(content), Wanted(64)))
            expect(count == facts.frames, f"it states {facts.frames} frames, and gives {count}")

    yield "recognises", lambda: expect(decoder.recognizes(content[:HEADER_BYTES], suffix_of(sample)), "it does not")
    yield "deterministic", lambda: expect(np.array_equal(read(64).rgb, read(64).rgb), "two results differ")
    yield "the same at any size", any_size
    yield "asks before it holds pixels", asks_first
    yield "facts", states_facts
    yield "speed", lambda: speed(lambda: read(DEFAULT_SIZE), "one reading")


def _read(decoder: Decoder, content: bytes, side: int) -> Decoded:
    file = io.BytesIO(content)
    rendered = render(decoder.read(file, Wanted(side)), side)
    expect(not file.closed, "it closes the file")
    return rendered
