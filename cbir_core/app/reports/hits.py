"""A search's hits as a page, with the evidence for what was found. It names no folder above the catalog's roots."""

import contextlib
import os

from cbir_core import LEVELS, PREVIEW_SIZE, Catalog, Decoded, Hit, Hits, Picture, Region, read_pixels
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
    elif len(parts) == 1:
        found, others = ([cards[hit] for hit in hits if bool(standing(hit)) is wanted] for wanted in (True, False))
        body += _evidence(catalog, query, name, parts)
        body += [heading("Confirmed" if hits.confirmed else PROBABLY.capitalize()), grid(found)] if found else []
        body += [heading("Look-alikes"), grid(others)] if others else []
    else:
        body += _evidence(catalog, query, name, parts)
        names = places(parts, (query.width, query.height)) if query else ["a part"] * len(parts)
        for number, (part, place) in enumerate(zip(parts, names, strict=True), 1):
            first = part.hits[0]
            answer = LEVELS.get(first.match or "") or standing(first) or "look-alikes"
            body.append(heading(f"{number}. {place.capitalize()}: {answer}"))
            body += [_pair(catalog, query, part) if query else "", grid(cards[hit] for hit in part.hits)]
    write_page(path, f"{'Found in' if hits.confirmed else 'Look-alikes of'} {words or name}", body)


def _cards(catalog: Holdings, hits: Hits, shown: Shown) -> dict[Hit, str]:
    keys, cards = [hit.key for hit in hits], {}
    for rank, (hit, entry, fields) in enumerate(zip(hits, catalog.entries(keys), shown.captions(keys), strict=True), 1):
        facts = [f"#{rank}", standing(hit), f"distance {hit.distance:.3f}"]
        facts += [
            f"at {','.join(map(str, hit.box))}" if hit.box else "",
            f"in {hit.catalog.name}" if hit.catalog else "",
        ]
        note = " · ".join(filter(None, facts))
        cards[hit] = figure(catalog.thumbnail(hit.key), entry.name, note, _style(hit), hit.colors, fields)
    return cards


def _style(hit: Hit) -> str:
    return "confirmed" if hit.match else "likely" * hit.likely


def _evidence(catalog: Holdings, query: Decoded | None, name: str, parts: list[Part]) -> list[str]:
    """Return the query with its parts outlined. The pair of pictures of an only part stands beside it."""
    if query is None:
        return []
    is_alone = len(parts) == 1
    outlines = [
        Outline(part.corners, _style(part.hits[0]), "" if is_alone else str(number))
        for number, part in enumerate(parts, 1)
        if part.corners
    ]
    return [side_by_side(outlined(query, name, "query", outlines), _pair(catalog, query, parts[0]) if is_alone else "")]


def _pair(catalog: Holdings, query: Decoded, part: Part) -> str:
    """Return the straightened part beside the stored picture that was found in it, if one was."""
    hit, homography = part.hits[0], part.homography
    if homography is None or standing(hit) in ("", "identical"):
        return ""
    (entry,), agreement = catalog.entries([hit.key]), hit.evidence.get("agreement")
    stored = catalog.preview(hit.id, SIDE) if isinstance(catalog, Catalog) else catalog.thumbnail(hit.key)
    seen = straighten(query, homography, entry.width / entry.height if hit.match else 1).jpeg()
    note = "" if agreement is None else f"{agreement:.0%} of the detail agrees"
    return grid([figure(seen, "In the query, straightened", note), figure(stored, entry.name, standing(hit))], "two")
