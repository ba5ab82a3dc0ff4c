"""Texts as numbers and dates. NaN stands for a text that is neither."""

import math
import re

_CURRENCY = "[$¢£¤¥₠-⃀]?"
_NUMBER = re.compile(
    rf"([-+]?){_CURRENCY}\s*(?:(\d+\.?\d*|\.\d+)|(\d+),(\d\d?)|(\d{{1,3}}(?:,\d{{3}})+\.\d+))\s*{_CURRENCY}", re.ASCII
)
_DATE = re.compile(r"\d{4}(?:-(?:0[1-9]|1[0-2])(?:-(?:0[1-9]|[12]\d|3[01])(?:[Tt ]\d\d:\d\d(?::\d\d)?)?)?)?", re.ASCII)
_SEPARATORS = str.maketrans("", "", "-Tt :")
_EARLIEST, _LATEST = "00000101000000", "99999999999999"
_MOST_DIGITS = 15


def number(text: str) -> float:
    """12.5, £12.50 and 12,50 are one number. 1,250 could be either of two, and so is none."""
    if not (found := _NUMBER.fullmatch(text)):
        return math.nan
    sign, plain, whole, cents, grouped = found.groups()
    return float(sign + (plain or (f"{whole}.{cents}" if whole else grouped.replace(",", ""))))


def is_code(text: str) -> bool:
    """Whether it has digits that a number would lose, as 00007 and long barcodes do."""
    return (text[:1] == "0" and text[1:2].isdigit()) or len(text) > _MOST_DIGITS


def instant(text: str, fill: str = _EARLIEST) -> float:
    """The start of an ISO 8601 year, month, day or time, as the number YYYYMMDDhhmmss."""
    if not _DATE.fullmatch(text):
        return math.nan
    digits = text.translate(_SEPARATORS)
    return float(digits + fill[len(digits) :])


def period(text: str) -> tuple[float, float]:
    """Bounds on the instants that lie in it."""
    return instant(text), instant(text, _LATEST)
