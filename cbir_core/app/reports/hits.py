"""A search's hits as a page, with the evidence for what was found. It names no folder above the catalog's roots."""

import contextlib
import os
from collections.abc import Iterator

from cbir_core import PREVIEW_SIZE, Catalog, Decoded, Hit, Hits, Picture, Region, read_pixels
from cbir_core.app.reports.fields import Holdings, Shown
from cbir_core.app.reports.page import Outline, figure, grid, heading, outlined, paragraph, side_by_side, write_page
from cbir_core.app.reports.parts import Part, parts_of, places
from cbir_core.app.straightening import SIDE, straighten
from cbir_core.errors import ImageError

PROBABLY = "probably this one"
_SMALL_QUERY = 320


def standing(hit: Hit) -> str:
    """Return a hit's level of match, or that it is likely. A look-alike has no standing."""
    return hit.match or PROBABLY * hit.likely


def write_hits(
    path: str, catalog: Holdings, hits: Hits, image: str | None, region: Region | None, words: str | None, shown: Shown
) -> None:
    name, parts, cards = os.path.basename(image or ""), parts_of(hits), _cards(catalog, hits, shown)
    has_evidence = any(standing(hit) or hit.part for hit in hits)
    query = None
    if image:
        with contextlib.suppress(ImageError):  # a stored name, or an image on a drive that is offline
            size, crop = (PREVIEW_SIZE, None) if has_evidence else (_SMALL_QUERY, region)
            query = read_pixels(image, size, crop, catalog.registry)[0]
    body = [paragraph(text) for text in (hits.verdict if hits else "No image matches.", *hits.notes) if text]
    if not has_evidence:
        small = [figure(Picture(query.rgb).jpeg(_SMALL_QUERY), name, "query", "query")] if query else []
        body.append(grid([*small, *cards.values()]))
    else:
        body += [side_by_side(_outlined_parts(query, name, parts), _pair(catalog, query, parts[0]))] if query else []
        body += _by_part(catalog, query, parts, cards) if len(parts) > 1 else _by_standing(hits, cards)
    write_page(path, f"{'Found in' if hits.confirmed else 'Look-alikes of'} {words or name}", body)


def _cards(catalog: Holdings, hits: Hits, shown: Shown) -> dict[Hit, str]:
    keys, cards = [hit.key for hit in hits], {}
    for rank, (hit, entry, fields) in enumerate(zip(hits, catalog.entries(keys), shown.captions(keys), strict=True), 1):
        box = f"at {','.join(map(str, hit.box))}" if hit.box else ""
        holder = f"in {hit.catalog.name}" if hit.catalog else ""
        note = " · ".join(filter(None, [f"#{rank}", standing(hit), f"distance {hit.distance:.3f}", box, holder]))
        cards[hit] = figure(catalog.thumbnail(hit.key), entry.label, note, _style(hit), hit.colors, fields)
    return cards


def _style(hit: Hit) -> str:
    return "confirmed" if hit.match else "likely" * hit.likely


def _by_standing(hits: Hits, cards: dict[Hit, str]) -> Iterator[str]:
    for style, title in (("confirmed", "Confirmed"), ("likely", PROBABLY.capitalize()), ("", "Look-alikes")):
        if chosen := [cards[hit] for hit in hits if _style(hit) == style]:
            yield heading(title) + grid(chosen)


def _by_part(catalog: Holdings, query: Decoded | None, parts: list[Part], cards: dict[Hit, str]) -> Iterator[str]:
    """Yield a section for each part, in which the part itself stands before its hits."""
    names = places(parts, (query.width, query.height)) if query else ["a part"] * len(parts)
    for part, place in zip(parts, names, strict=True):
        seen = _close_up(catalog, query, part) if query else ""
        title = f"{part.number}. {place.capitalize()}" if part.number else "The whole picture"
        yield heading(title) + grid([seen, *(cards[hit] for hit in part.hits)])


def _outlined_parts(query: Decoded, name: str, parts: list[Part]) -> str:
    outlines = [
        Outline(part.corners, _style(part.hits[0]), str(part.number) if len(parts) > 1 else "")
        for part in parts
        if part.corners
    ]
    return outlined(query, name, "query", outlines)


def _pair(catalog: Holdings, query: Decoded, part: Part) -> str:
    """Return the straightened part beside the stored picture, if one was found there that is not the very same file."""
    hit = part.hits[0]
    if part.homography is None or standing(hit) in ("", "identical"):
        return ""
    stored = catalog.preview(hit.id, SIDE) if isinstance(catalog, Catalog) else catalog.thumbnail(hit.key)
    ours = figure(stored, catalog.entries([hit.key])[0].label, standing(hit))
    return grid([_close_up(catalog, query, part), ours], "two")


def _close_up(catalog: Holdings, query: Decoded, part: Part) -> str:
    """Return the part head-on. If its first hit was confirmed, it has that picture's shape."""
    if (homography := part.homography) is None:
        return ""
    hit = part.hits[0]
    (entry,), agreement = catalog.entries([hit.key]), hit.evidence.get("agreement")
    seen = straighten(query, homography, entry.width / entry.height if hit.match else 1)
    return figure(
        seen.jpeg(), "This part of the query", "" if agreement is None else f"{agreement:.0%} of the detail agrees"
    )
