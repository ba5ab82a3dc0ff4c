"""Numbers as people write them, respelt as -1234.5. No digit is lost."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

from cbir_core.spreadsheets.grid import DoubtError

_CURRENCY = (
    r"(?:(?:US|AU?|CA?|NZ|HK|R)?\$|[£¥￥\u20a0-\u20bf]|EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK"
    r"|kr\.?|Fr\.|Rs\.?|zł|Kč)"
)
_AMOUNT = re.compile(
    rf"(?P<sign>[-−+(]?)\s*(?P<before>{_CURRENCY})?\s*(?P<inner>[-−(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]{0,40}[0-9])?)(?:[.,][-–])?"
    rf"(?P<close>\)?)\s*(?P<after>{_CURRENCY})?(?P<end>[-)]?)"
)
_PLAIN = re.compile(r"-?[0-9]+(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?")
_SCIENTIFIC = re.compile(r"-?[0-9](?:[.,][0-9]+)?[Ee][-+][0-9]{2}")
"""As programs write it. 12E5 is a code."""
_DIGITS = {
    mark: re.compile(
        rf"(0?|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{other}'’\s][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
        rf"(?:[{mark}]([0-9]+))?"
    )
    for mark, other in (".,", ",.")
}
_LONGEST_SHOWN = 11
"""Excel saves a number with more digits, such as a barcode, as it shows it: 5.01235E+12."""
_NEGATIVE = {"-", "−", "()"}


def respell_numbers(
    cells: Sequence[str], others: int, decimal: str | None, usual: Callable[[], bool]
) -> dict[str, str]:
    """Return the new spellings for a column's cells with digits, or none if most are not numbers.

    `others` more cells are known to be numbers. `usual` tells if the file's style speaks for a decimal point.

    Raises:
        DoubtError: A cell can be read in two ways or has lost its last digits, or the currencies are mixed.
    """
    odd = [cell for cell in cells if not _PLAIN.fullmatch(cell)]
    amounts = [amount for amount in map(_AMOUNT.fullmatch, odd) if amount]
    readings = {amount.string: found for amount in amounts if (found := _readings(amount))}
    powers = {cell: Decimal(cell.replace(",", ".")) for cell in filter(_SCIENTIFIC.fullmatch, odd)}
    if not (readings or powers) or 2 * (len(odd) - len(readings) - len(powers)) > len(cells) + others:
        return {}
    _require_one_currency([amount for amount in amounts if amount.string in readings])
    marks = {next(iter(found)) for found in readings.values() if len(found) == 1}
    marks |= {"." for cell in cells if "." in cell and _PLAIN.fullmatch(cell)}
    mark = marks.pop() if len(marks) == 1 else decimal
    respelt = {cell: f"{power:f}" for cell, power in powers.items()}
    for cell, power in powers.items():
        if power.adjusted() >= max(_LONGEST_SHOWN, len(power.as_tuple().digits)):
            raise DoubtError(cell, "has lost its last digits", "Format the column as a number and save it again")
    for cell, found in readings.items():
        if len({*found.values()}) == 1:
            respelt[cell] = next(iter(found.values()))
        elif mark:
            respelt[cell] = found[mark]
        elif found["."] != cell or not usual():
            cause = f"could be {found['.']} or {found[',']}"
            raise DoubtError(cell, cause, "Give --decimal point or --decimal comma")
    return respelt


def _readings(amount: re.Match[str]) -> dict[str, str]:
    """What it means with each decimal mark that fits."""
    sign = "".join(amount.group("sign", "inner", "close", "end"))
    # Without a fraction or a currency, (12), 12- and +44 123 are more likely notes, codes and telephone numbers.
    is_money = amount["before"] or amount["after"] or re.search("[.,]", amount["digits"])
    if sign not in {"", "+", *_NEGATIVE} or (not is_money and (sign == "+" or amount["close"] or amount["end"])):
        return {}
    minus = "-" if sign in _NEGATIVE else ""
    return {
        mark: minus + (re.sub(r"\D", "", found[1]) or "0") + (f".{found[2]}" if found[2] else "")
        for mark, pattern in _DIGITS.items()
        if (found := pattern.fullmatch(amount["digits"]))
    }


def _require_one_currency(amounts: Sequence[re.Match[str]]) -> None:
    signs = {"EUR": "€", "GBP": "£", "USD": "$", "US$": "$"}
    first = None
    for amount in amounts:
        if currency := amount["before"] or amount["after"]:
            currency = signs.get(currency, currency.rstrip("."))
            if currency != (first := first or currency):
                cause = f"is in another currency than the {first} above it"
                raise DoubtError(amount.string, cause, "Give the currency a column of its own")
