"""What a check is, and how it is run."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import describe

Checks = Iterator[tuple[str, Callable[[], object]]]
"""Named functions that raise if the plugin fails, and may return a line worth knowing. Each is run as it is yielded."""


@dataclass(frozen=True)
class CheckResult:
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
    """Equal to within this share of the largest magnitude."""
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
