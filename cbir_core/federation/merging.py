"""Joins the answers of several catalogs."""

from collections.abc import Mapping
from pathlib import Path

from cbir_core.duplicates.delivery import Match, Matches
from cbir_core.search.hits import LEVELS, Hit, Hits

_RANKS: dict[str | None, int] = {level: rank for rank, level in enumerate(LEVELS)}


def merged_hits(answers: Mapping[Path, Hits], k: int | None, labelled: bool, by_distance: bool) -> Hits:
    """Those that were confirmed, by level unless `by_distance`; then the look-alikes. A file comes once."""

    def order(hit: Hit) -> tuple[int, float]:
        return 0 if by_distance and hit.match else _RANKS.get(hit.match, len(_RANKS)), hit.distance

    for path, hits in answers.items() if labelled else ():
        for hit in hits:
            hit.catalog = path
    # Within a level a catalog's own order stands, since it goes by the strength of the evidence.
    lists, found = [hits[::-1] for hits in answers.values() if hits], dict[object, Hit]()
    while lists and len(found) != k:
        hit = min(lists, key=lambda each: order(each[-1])).pop()
        found.setdefault(hit.path if isinstance(hit.path, Path) else (hit.catalog, hit.path), hit)
        lists = [each for each in lists if each]
    merged = Hits(found.values())
    merged.compared = sum(hits.compared for hits in answers.values())
    merged.uncovered = sum(hits.uncovered for hits in answers.values())
    merged.notes = [f"{path}: {note}" if labelled else note for path, hits in answers.items() for note in hits.notes]
    if any(hits.confirmed is not None for hits in answers.values()):
        merged.confirmed = sum(hit.match is not None for hit in merged)
    return merged


def merged_matches(answers: Mapping[Path, Matches], labelled: bool) -> Matches:
    """Each file's closest match. It is new only if every catalog could say so."""
    best: dict[Path, Match] = {}
    for path, matches in answers.items():
        for each in matches:
            if each.query not in best or _rank(each) < _rank(best[each.query]):
                best[each.query] = each._replace(catalog=path if labelled and each.match else None)
    merged = Matches()
    skipped = {each.path: each for matches in answers.values() for each in matches.skipped}
    merged += [each for each in best.values() if each.match or str(each.query) not in skipped]
    answered = {str(each.query) for each in merged}
    merged.skipped = [each for name, each in skipped.items() if name not in answered]
    merged.ignored = max((matches.ignored for matches in answers.values()), default=0)
    return merged


def _rank(match: Match) -> tuple[int, bool, bool]:
    return _RANKS.get(match.match, len(_RANKS)), match.offline, match.better
