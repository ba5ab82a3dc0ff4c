"""Users' text and paths, made short and harmless for wherever they go."""

import html
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

# Control characters, direction overrides, and the stand-ins for bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(_spelt, text)


def _spelt(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code < 0x100 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def for_html(value: object) -> str:
    return html.escape(printable(str(value)))


def for_spreadsheet(text: str) -> str:
    """A leading apostrophe keeps a cell from being run as a formula, also if it is split at semicolons."""
    return re.sub(r'(^|;)(?=[\s"]*[=+\-@])', r"\1'", printable(text))


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """For each path its last part, and as many before it as tell it from the others: acme/Images and zeta/Images."""
    parts = {path: PurePath(path).parts for path in paths}
    sharing = Counter(own[start:] for own in parts.values() for start in range(len(own)))

    def ending(own: tuple[str, ...]) -> tuple[str, ...]:
        return next((own[start:] for start in reversed(range(len(own))) if sharing[own[start:]] == 1), own)

    return {path: PurePath(*ending(own)).as_posix() for path, own in parts.items()}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
