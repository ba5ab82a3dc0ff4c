"""Joins the answers of several catalogs.

Each catalog decides for itself whether a photo's parts win, and only one that holds the thing turns to its look-alikes.
A hit stays likely only if it stands clear of every catalog, but `match` names one that is likely in any.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cbir_core.duplicates.matches import Match, Matches
from cbir_core.errors import ImageError
from cbir_core.search.hits import Hit, Hits, closeness
from cbir_core.search.request import Request

_CLEAR = 0.75
"""A hit stays likely only if its distance is below this share of every other catalog's best."""
_COPY = 0.9
"""Another catalog's likely hit at so nearly the same distance is taken for another file of the thing."""


def _image_of(hit: Hit) -> object:
    """Return what tells a hit's image from others. A file is the same in every catalog, but a vector's name is not."""
    return (hit.path, hit.page) if isinstance(hit.path, Path) else (hit.catalog, hit.path)


def merged_hits(answers: Mapping[Path, Any], request: Request, labelled: bool) -> Hits | ImageError:
    """Return one query's `Hits` from all the catalogs, in the order that one catalog would give. A file comes once.

    If any catalog gave an `ImageError`, that is the answer. `labelled` makes each hit name its catalog.
    """
    for error in (each for each in answers.values() if isinstance(each, ImageError)):
        return error
    k, by_distance = request.most_hits, request.colors is not None

    def order(hit: Hit) -> tuple[int, float]:
        return 0 if by_distance and hit.match else closeness(hit.match), hit.distance

    for path, hits in answers.items() if labelled else ():
        for hit in hits:
            hit.catalog = path
    # Within a level a catalog's own order stands, since it goes by the strength of the evidence.
    lists, found = [hits[::-1] for hits in answers.values() if hits], dict[object, Hit]()
    while lists and len(found) != k:
        hit = min(lists, key=lambda each: order(each[-1])).pop()
        found.setdefault(_image_of(hit), hit)
        lists = [each for each in lists if each]
    merged = Hits(found.values())
    for hit in [hit for hit in merged if hit.likely]:
        rivals = [hits[0] for hits in answers.values() if hits and _image_of(hits[0]) != _image_of(hit)]
        rivals = [each for each in rivals if not (each.likely and hit.distance > _COPY * each.distance)]
        hit.likely = hit is merged[0] and all(hit.distance < _CLEAR * rival.distance for rival in rivals)
    merged.compared = sum(hits.compared for hits in answers.values())
    merged.uncovered = sum(hits.uncovered for hits in answers.values())
    merged.notes = [f"{path}: {note}" if labelled else note for path, hits in answers.items() for note in hits.notes]
    checked = [hits.confirmed is not None for hits in answers.values() if hits or hits.confirmed is not None]
    if any(hit.match for hit in merged) or (checked and all(checked)):  # "nothing" needs every catalog's word
        merged.confirmed = sum(hit.match is not None for hit in merged)
    return merged


def merged_matches(answers: Mapping[Path, Matches], labelled: bool) -> Matches:
    """Return each file's closest match. A file is new only if every catalog could say so."""
    best: dict[tuple[Path, int | None], Match] = {}
    for path, matches in answers.items():
        for each in matches:
            if (key := (each.query, each.query_page)) not in best or _rank(each) < _rank(best[key]):
                best[key] = each._replace(catalog=path if labelled and each.path else None)
    merged = Matches()
    merged.lookups = {path if labelled else None: matches.lookups[None] for path, matches in answers.items()}
    skipped = {each.path: each for matches in answers.values() for each in matches.skipped}
    # If one catalog holds a book whole, what the others say of its pages is of no interest.
    pieces = {key for key in best if key[1] and (key[0], None) in best}
    merged += [
        each for key, each in best.items() if key not in pieces and (each.match or str(each.query) not in skipped)
    ]
    answered = {str(each.query) for each in merged}
    merged.skipped = [each for name, each in skipped.items() if name not in answered]
    merged.ignored = max((matches.ignored for matches in answers.values()), default=0)
    return merged


def _rank(match: Match) -> tuple[int, bool, bool, bool]:
    return closeness(match.match), not match.likely, match.offline, match.better
