"""Dates as metadata spells them, turned into ISO 8601. Each is the clock's own time, without its zone."""

import datetime
import re

_NUMERIC = re.compile(
    r"(\d{4})(?:[-:/.](\d\d?)(?:[-:/.](\d\d?)(?:[T ]+(\d\d?)[:.](\d\d)(?:[:.](\d\d))?)?)?)?(?!\d)", re.ASCII
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?: ?([ap])m\b)?", re.ASCII)
_DAY_AND_YEAR = re.compile(r"\D*(\d\d?)\D+(\d{4}|\d\d)\b", re.ASCII)
_LENGTHS = (4, 7, 10, 10, 16, 19)
_CENTURY_ENDS = 70


def iso_date(text: str) -> str:
    """Return as many of its parts as make a real date. Cameras write zeros or blanks for what they do not know."""
    match = _NUMERIC.match(text)
    parts = [int(part) for part in match.groups() if part] if match else _worded(text.lower())
    for known in range(len(parts), 0, -1):
        year, month, day, hour, minute, second = parts[:known] + [1, 1, 1, 0, 0, 0][known:]
        try:
            return datetime.datetime(year, month, day, hour, minute, second).isoformat()[: _LENGTHS[known - 1]]
        except ValueError:
            continue
    return ""


def _worded(text: str) -> list[int]:
    """Read RFC 1123's "Tue, 13 Feb 2007 06:34:38 GMT", which PNG asks for, and C's "Tue Feb 13 06:34:38 2007"."""
    month, numbers = _MONTH.search(text), _DAY_AND_YEAR.match(_TIME.sub(" ", text, count=1))
    if not month or not numbers:
        return []
    day, year = map(int, numbers.groups())
    year += 0 if len(numbers[2]) == 4 else 2000 if year <= _CENTURY_ENDS else 1900
    clock: list[int] = []
    if time := _TIME.search(text):
        clock = [int(part) for part in time.group(1, 2, 3) if part]
        if time[4]:
            clock[0] = clock[0] % 12 + 12 * (time[4] == "p")
    return [year, _MONTHS.index(month[1]) + 1, day, *clock]
