"""Results as a notebook shows them, and as records for a data frame."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, SupportsIndex, TypeVar, overload

from cbir_core.text import for_html

Item = TypeVar("Item")
Record = dict[str, Any]

_MOST_IN_REPR = 10


class Listing(list[Item]):
    """A list that shows its first items as pictures in a notebook. So does a slice of it."""

    _most_shown = 48

    def records(self) -> list[Record]:
        """Return a flat dict for each item, with its image's fields, for `pandas.DataFrame` or `polars.DataFrame`.

        All the dicts have the same keys. A value is a number, a bool, a text or None, and a list is joined with
        semicolons. A field whose name clashes with one of the item's own keys gets the prefix `field_`.
        """
        return aligned(list(self._rows()))

    def _rows(self) -> Iterable[Record]:
        raise NotImplementedError

    def _html_of(self, item: Item) -> str:
        raise NotImplementedError

    def _caption(self) -> str:
        return ""

    def _with(self, items: list[Item]) -> Self:
        return type(self)(items)

    @overload
    def __getitem__(self, at: SupportsIndex) -> Item: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: SupportsIndex | slice) -> Item | Self:
        return self._with(list.__getitem__(self, at)) if isinstance(at, slice) else list.__getitem__(self, at)

    def __repr__(self) -> str:
        more = [f"… {len(self) - _MOST_IN_REPR:,} more"] * (len(self) > _MOST_IN_REPR)
        return f"{type(self).__name__}([{', '.join([*map(repr, self[:_MOST_IN_REPR]), *more])}])"

    def _repr_html_(self) -> str:
        cut = f"The first {self._most_shown} of {len(self):,}." * (len(self) > self._most_shown)
        words = " ".join(filter(None, [self._caption(), cut])) or "None." * (not self)
        return paragraph(words) * bool(words) + row(map(self._html_of, self[: self._most_shown]))


def aligned(records: Sequence[Record]) -> list[Record]:
    """Give each record every key that any has, with None for what it lacks."""
    blank = dict.fromkeys(key for record in records for key in record)
    return [blank | record for record in records]


def flat(own: Mapping[str, Any], fields: Mapping[str, Any] | None = None) -> Record:
    """Return a record. A field that has another value under the name of one of `own` gets the prefix `field_`."""
    record = {name: _scalar(value) for name, value in own.items()}
    for name, value in (fields or {}).items():
        record[f"field_{name}" if name in own and own[name] != value else name] = _scalar(value)
    return record


def _scalar(value: object) -> object:
    if isinstance(value, list):
        return "; ".join(value)
    return value if isinstance(value, int | float | None) else str(value)


def card(jpeg: bytes, name: str, note: str = "") -> str:
    """Return a thumbnail with its captions. The styles are inline, since a style sheet would restyle the notebook."""
    fit = "width:140px;height:140px;object-fit:contain;background:#8882;border-radius:6px"
    picture = f'<img alt="" style="{fit}" src="{embedded(jpeg)}"><br>' if jpeg else ""
    words = f'{for_html(name)}<br><span style="opacity:.7">{for_html(note)}</span>'
    return f'<div style="width:140px;font-size:12px;line-height:1.3;overflow-wrap:anywhere">{picture}{words}</div>'


def row(parts: Iterable[str], boxed: bool = False) -> str:
    frame = ";border:1px solid #8884;border-radius:8px;padding:8px" * boxed
    return f'<div style="display:flex;flex-wrap:wrap;gap:10px{frame}">{"".join(parts)}</div>'


def paragraph(text: str) -> str:
    return f"<p>{for_html(text)}</p>"


def embedded(data: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else for_html(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    return "<table>" + line("th", header) + "".join(line("td", row) for row in rows) + "</table>"
