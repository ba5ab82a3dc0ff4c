"""Dates as people write them, respelt as 2024-03-01 or 2024-03-01T10:00:00."""

import datetime
import re
from collections.abc import Sequence

from cbir_core.spreadsheets.grid import DoubtError

ORDERS = ("dmy", "mdy", "ymd")
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)}
_MONTH = "|".join(_MONTHS)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?"
    rf"(?P<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/.]\s?|\s|(?<=[0-9]{{4}}):)"
    rf"(?P<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:(?P=mark)|,?\s)(?P<c>[0-9]{{4}}|[0-9]{{1,2}})"
    r"(?:(?:T|,?\s+)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:\.[0-9]+)?)?"
    # A zone is dropped, as it is from the time that a picture was taken. 10:00-12:00 has no seconds, and is a span.
    r"\s?(?P<half>[ap]m)?(?:Z|(?(second)[-+]|\+)[0-9]{2}:?[0-9]{2})?)?",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9]{2}:[0-9]{2}:[0-9]{2})?")
_UNSET = re.compile(r"0000:00:00(?: 00:00:00)?")
"""What exiftool shows for a camera whose clock was never set."""
_CENTURY_ENDS = 30
"""As in Excel, 29 is 2029 and 30 is 1930."""


def respell_dates(cells: Sequence[str], others: int, order: str | None) -> dict[str, str]:
    """Return the new spellings for a column's cells with digits, or none if most are not dates.

    `others` more cells are known to be dates.

    Raises:
        DoubtError: A cell is no possible date, can be read in two ways, or has another order than the rest.
    """
    odd = [cell for cell in cells if not _PLAIN.fullmatch(cell)]
    unset = dict.fromkeys(filter(_UNSET.fullmatch, odd), "")
    odd = [cell for cell in odd if cell not in unset]
    dates = [date for date in map(_DATE.fullmatch, odd) if date and _is_shaped(date)]
    # 12-03-04 is as likely a code as a date, and is one if anything else in its column is.
    weak = [date for date in dates if _is_numeric(date) and len(date["a"] + date["c"]) < 5 and date["mark"] != "/"]
    readings = {date.string: _readings(date, order) for date in dates}
    unread = len(odd) - sum(map(bool, readings.values()))
    if 2 * unread > len(cells) + others or (weak and unread and not order):
        return {}
    if weak and not order:
        raise DoubtError(weak[0].string, "could be a date or a code", "Give --dates dmy, mdy or ymd")
    fitting = {order} if order in ORDERS[:2] else set(ORDERS)
    for cell, found in readings.items():
        if not found:
            raise DoubtError(cell, "is not a date", "Correct it")
        if "" not in found and not (fitting := fitting & found.keys()):
            cause = f"does not fit --dates {order}" if order else "has day and month in another order than a date above"
            raise DoubtError(cell, cause, "Write the dates alike")
    respelt = {}
    for cell, found in readings.items():
        respelt[cell], *rivals = sorted({found[each] for each in found if each in fitting or not each})
        if rivals:
            raise DoubtError(cell, f"could be {respelt[cell]} or {rivals[0]}", "Give --dates dmy or --dates mdy")
    return respelt | unset


def _is_numeric(date: re.Match[str]) -> bool:
    return (date["a"] + date["b"]).isdigit()


def _is_shaped(date: re.Match[str]) -> bool:
    """Whether it has a year, and more than spaces between its numbers."""
    return (len(date["a"]) == 4 or len(date["c"]) > 1) and not (_is_numeric(date) and date["mark"].isspace())


def _readings(date: re.Match[str], order: str | None) -> dict[str, str]:
    """What it means in each order that fits. The order is "" where the spelling leaves no choice."""
    a, b, c = date.group("a", "b", "c")
    if a.isalpha():
        parts = {"": (c, a, b)}
    elif len(a) == 4 or (order == "ymd" and len(c) < 4):
        parts = {"": (a, b, c)}
    elif b.isalpha():
        parts = {"": (c, b, a)}
    else:
        parts = {"dmy": (c, b, a), "mdy": (c, a, b)}
    return {each: text for each, ymd in parts.items() if (text := _spelt(date, *ymd))}


def _spelt(date: re.Match[str], year: str, month: str, day: str) -> str | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < _CENTURY_ENDS else 1900
    hour, minute, second = (int(part or 0) for part in date.group("hour", "minute", "second"))
    if date["half"]:
        hour = hour % 12 + 12 * (date["half"].lower() == "pm")
    try:
        number = _MONTHS.get(month.lower()) or int(month)
        moment = datetime.datetime(century + int(year), number, int(day), hour, minute, second)
    except ValueError:
        return None
    return moment.isoformat().removesuffix("T00:00:00") if moment.year >= 1000 else None
