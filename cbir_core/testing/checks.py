"""What a check is, how it is run, and the seeded pictures that plugins are tried on."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import describe
from cbir_core.extraction.fingerprint import probe_pixels
from cbir_core.plugin.picture import DEFAULT_SIZE

Checks = Iterator[tuple[str, Callable[[], object]]]
"""Named functions that raise if the plugin fails, and may return a line worth knowing. Each is run as it is yielded."""


@dataclass(frozen=True)
class CheckResult:
    """The result of one check of one plugin.

    Attributes:
        plugin: The plugin's kind and name, such as "Extractor mine".
        check: The name of the check, such as "deterministic".
        ok: Whether the plugin passed.
        detail: The reason for a failure. After a pass it is empty, or a measurement such as the plugin's speed.
    """

    plugin: str
    check: str
    ok: bool
    detail: str


def run(plugin: str, checks: Checks) -> Iterator[CheckResult]:
    try:
        for title, check in checks:
            yield attempt(plugin, title, check)
    except (Exception, SystemExit) as error:  # in what the remaining checks would share
        yield _failure(plugin, "can be tried", error)


def attempt(plugin: str, title: str, check: Callable[[], object]) -> CheckResult:
    try:
        with np.errstate(all="ignore"):
            detail = check()
    except (Exception, SystemExit) as error:
        return _failure(plugin, title, error)
    return CheckResult(plugin, title, True, detail if isinstance(detail, str) else "")


def passes(check: Callable[[], object]) -> bool:
    return attempt("", "", check).ok


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def close(one: Array, other: Array, tolerance: float = 1e-4) -> bool:
    """Return whether two arrays are equal to within `tolerance` × the largest magnitude in `other`."""
    one, other = np.asarray(one, np.float64), np.asarray(other, np.float64)
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=tolerance * np.abs(other).max(initial=0))


def speed(work: Callable[[], object], unit: str) -> str:
    rounds, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.05:
        work()
        rounds += 1
    return f"{1000 * elapsed / rounds:.2f} ms for {unit}"


def _failure(plugin: str, title: str, error: BaseException) -> CheckResult:
    return CheckResult(plugin, title, False, describe(error).removeprefix("AssertionError: "))


def awkward(size: int = DEFAULT_SIZE) -> dict[str, Array]:
    """Return an ordinary picture and some extreme ones by name, as uint8 RGB with long sides of at most `size`."""
    rng = np.random.default_rng(0)

    def noise(height: int, width: int, channels: int = 3) -> Array:
        shape = min(height, size), min(width, size), channels
        return rng.integers(256, size=shape, dtype=np.uint8).repeat(3 // channels, axis=2)

    flats = {"black": (0, 0, 0), "white": (255, 255, 255), "flat": (200, 30, 90)}
    pixels = {"ordinary": probe_pixels(size), "noisy": noise((2 * size + 1) // 3, size), "grey": noise(64, 48, 1)}
    pixels |= {"1×1": noise(1, 1), "very wide": noise(1, size), "very tall": noise(size, 2)}
    return pixels | {name: np.full((40, 56, 3), color, np.uint8)[:size, :size] for name, color in flats.items()}


def scene(seed: int) -> Array:
    """Return a 128×96 picture of coloured blocks on a smooth ground, which has both gradients and corners."""
    rng = np.random.default_rng(seed)
    pixels = cv2.resize(rng.integers(256, size=(3, 4, 3), dtype=np.uint8), (128, 96), interpolation=cv2.INTER_CUBIC)
    for top, left, height, width in rng.integers((0, 0, 4, 4), (90, 120, 24, 24), size=(4 + seed % 20, 4)):
        pixels[top : top + height, left : left + width] = rng.integers(256, size=3)
    return pixels
