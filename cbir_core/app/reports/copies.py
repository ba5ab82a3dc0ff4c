"""Duplicates, and a delivery's matches, as words, tables and pages."""

import contextlib
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from cbir_core import LEVELS, Catalog, Duplicate, Match, Matches, thumbnail_of, with_page
from cbir_core.app.reports.fields import Holdings, Shown
from cbir_core.app.reports.hits import PROBABLY
from cbir_core.app.reports.page import figure, grid, heading, paragraph, write_page
from cbir_core.app.reports.tables import write_table
from cbir_core.errors import ImageError
from cbir_core.outputs import Kind
from cbir_core.paths import with_slash
from cbir_core.text import short_names

MATCHES = Kind("a table of matches that cbir wrote", "query,match,path,problem".encode("utf-8-sig"))


def facts(member: Duplicate) -> tuple[str, str, int, str]:
    return member.match or "best", f"{member.width}×{member.height}", member.bytes, member.modified[:10]


def remark(member: Duplicate) -> str:
    if member.same_file_as:
        return f"  (one file with {os.path.basename(member.same_file_as)})"
    if member.reason:
        return f"  (stays: {member.reason})"
    return "  (can go)" if member.replaced_by else "" if member.reachable else "  (cannot be reached now)"


def delivered(match: Match) -> str:
    return with_page(match.query, match.query_page)


def held(match: Match) -> str:
    return with_page(match.path or "", match.page)


def summary(found: Matches) -> str:
    return (", ".join(f"{number:,} {level}" for level, number in found.counts.items() if number) or "No images") + "."


def write_duplicates(path: str, catalog: Catalog, groups: Sequence[Sequence[Duplicate]], shown: Shown) -> None:
    roots = short_names(member.root for group in groups for member in group)

    def card(member: Duplicate) -> str:
        level, pixels, size, date = facts(member)
        note = f"{level} · {pixels} · {size:,} bytes · {date} · in {roots[member.root]}{remark(member)}"
        style, (fields,) = "" if member.match else "confirmed", shown.captions([member.id])
        return figure(catalog.thumbnail(member.id), member.name, note, style, fields=fields)

    parts = [heading(f"Group {number}") + grid(map(card, group)) for number, group in enumerate(groups, 1)]
    write_page(path, "Duplicates", parts or [paragraph("None found.")])


def write_match_table(path: str, found: Matches, shown: Shown) -> None:
    cells = shown.cells(each.key for each in found)
    names = [*shown.names, *["catalog"] * any(each.catalog for each in found)]
    rows = [
        (delivered(each), each.verdict, held(each), None, *[*own, each.catalog][: len(names)], each.note)
        for each, own in zip(found, cells, strict=True)
    ]
    problems = [(name, None, None, why, *[None] * len(names), None) for name, why in found.skipped]
    write_table(path, MATCHES, ("query", "match", "path", "problem", *names, "note"), [*rows, *problems])


def pair(delivered: str, catalog: Holdings, key: object, note: str, shown: Shown) -> str:
    """Return the figure of a delivered file beside that of the image which we hold."""
    (entry,), (fields,) = catalog.entries([key]), shown.captions([key])
    return f'<div class="pair">{delivered}{figure(catalog.thumbnail(key), entry.label, note, fields=fields)}</div>'


def write_matches(path: str, catalog: Holdings, found: Matches, shown: Shown) -> None:
    """Names are relative, because people pass the page on."""
    queries = [*(str(each.query) for each in found), *(each.path for each in found.skipped)]
    shared = itertools.takewhile(
        lambda parts: len(set(parts)) == 1, zip(*(Path(p).parent.parts for p in queries), strict=False)
    )
    start = len(with_slash(os.path.join("", *(parts[0] for parts in shared))))

    def card(each: Match) -> str:
        jpeg = b""
        with contextlib.suppress(ImageError):
            jpeg = thumbnail_of(delivered(each), catalog.registry)
        theirs = figure(jpeg, delivered(each)[start:], " · ".join(filter(None, ["delivered", each.note])))
        if each.key is None:
            return theirs
        note = f"{f'{PROBABLY}, ' * each.likely}held{f' in {each.catalog.name}' if each.catalog else ''}"
        return pair(theirs, catalog, each.key, note, shown)

    parts = [paragraph(summary(found))]
    for level in (*LEVELS, "likely", "new"):
        if figures := [card(each) for each in found if each.verdict == level]:
            parts += [heading(f"{level}: {len(figures):,}"), grid(figures, "" if level == "new" else "pairs")]
    parts += [heading("Could not be read")] * bool(found.skipped)
    write_page(path, "A delivery", [*parts, *(paragraph(f"{name[start:]}: {why}") for name, why in found.skipped)])
