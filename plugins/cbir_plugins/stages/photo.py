"""Searches a photo by its parts, and marks a first hit that stands far clear as likely.

1. `cutouts.py` cuts any plain surround from the query, as it does from each stored picture.
2. `windows.py` chooses the parts: the whole, squares of several sizes with even detail, and trapezoids of floor.
3. `scoring.py` measures each image from its nearest window. It handicaps small or patchy windows, holds back hubs, and
   adds a share of the whole photo's distance.
4. `_parts_win` decides whether that ranking replaces the whole photo's, and `_stands_clear` whether its first hit is
   likely.
5. Once `confirm.py` has found a thing in the photo, `alike.py` turns to the look-alikes of that thing.

Parts are compared by features of weight 0. The look-alikes of catalogued images therefore stay as they are, and an
older catalog can gain the features without losing an image whose drive is away.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cbir_core import Array, Picture, Question, Reranker, Shortlist, overlap, sample
from cbir_plugins.cutouts import is_cut_out
from cbir_plugins.stages.scoring import Scorer, Scores, part_weights
from cbir_plugins.stages.windows import Window, evenness, shows_a_design, windows
from cbir_plugins.verify.rule import SMALLEST_SIDE

_DETAIL, _NEURAL_DETAIL = 800, 1200
_PLAIN_ANSWER = 0.25
"""If an image is as near as this to the whole query, no parts are tried."""
_CLEARLY_BETTER, _NEURAL_BETTER = 0.9, 0.75
"""The parts win if one has a hit that is so much nearer than any is to the whole. SigLIP's have less handicap."""
_MISLED = 0.7
"""A surround has misled the search if, without it, an image is nearer by this factor than the first hits are."""
_TYPICAL_HITS, _TYPICAL_IMAGES = 5, 20
_ALL_OVER = 0.78
"""Pictures are flat designs if half of them have this evenness."""
_GOOD_ANSWER, _SURELY_FLAT = 0.65, 0.9
"""A query that has no hit as near as the first may be cloth in folds, unless it has this evenness."""
_CLEAR, _NEURAL_CLEAR = 0.22, 0.8
"""Set so that nine in ten likely hits are right, when half of the queries show nothing that is held."""
_SAME_PART = 0.5
"""Two windows are one part if they share this much of the smaller."""


class Parts(NamedTuple):
    """A query's windows, with the whole first, what they show, and their (windows, width) raw vectors by feature."""

    windows: list[Window]
    pictures: list[Picture]
    vectors: Mapping[str, Array]
    is_cut_out: bool


def is_photo(question: Question) -> bool:
    """Say whether the query is a picture from outside the catalog that can be searched by its parts."""
    is_from_outside = question.has_picture and not (question.in_bulk or question.is_catalogued)
    return is_from_outside and not question.reweighted and bool(part_weights(question.features))


class Photo(Reranker):
    """Searches the parts of a photo too, and marks a first hit that stands far clear as likely."""

    name = "photo"
    label = "Search its parts"
    needs_picture = True
    order = 5

    def volunteers(self, question: Question) -> bool:
        return is_photo(question)

    def depth(self, wanted: int) -> int:
        return max(wanted, _TYPICAL_HITS)

    def study(self, question: Question) -> Parts:
        pictured = _weights(question).keys() - question.given
        is_neural = any(question.extractor(name).heavy for name in pictured)
        photo = question.picture(_NEURAL_DETAIL if is_neural else _DETAIL)
        found = windows(photo, few=is_neural)
        if not question.asks_for(self.name) and question.nearest(question.liked[:1], _PLAIN_ANSWER)[0] < _PLAIN_ANSWER:
            found = found[:1]
        pictures = [window.cut(photo) for window in found]
        vectors = {name: question.describe(name, pictures, as_parts=True) for name in pictured}
        vectors |= {name: np.tile(question.values(name), (len(found), 1)) for name in question.given}
        return Parts(found, pictures, vectors, is_cut_out(photo))

    def rerank(self, question: Question, shortlist: Shortlist, studied: Parts) -> None:
        scorer = Scorer(shortlist, _weights(question))
        if len(question.liked) > 1 or not len(scorer.rows):  # liked images have moved the search away from the photo
            return
        scores = scorer.scores(studied.vectors, np.array([window.handicap for window in studied.windows]))
        distances = scorer.refined(scores)
        first = int(distances.argmin())
        is_likely = (
            _weights(question) == part_weights(question.features)  # the margins hold for these features alone
            and min(question.frame[2:]) >= SMALLEST_SIDE
            and shows_a_design(studied.pictures[scores.parts[first]])
            and _stands_clear(*scorer.clearance(distances), scorer.is_neural)
        )
        is_wanted = question.asks_for(self.name) or (is_likely and first not in shortlist.rows[:1])
        if is_wanted or _parts_win(scorer, scores, studied, shortlist):
            shortlist.rank_by(distances)
            _attach_parts(question, shortlist, studied.windows, scores)
        if is_likely:
            shortlist.attach(first // shortlist.data.tiles, likely=True)


def _weights(question: Question) -> Mapping[str, float]:
    return question.weights if question.reweighted else part_weights(question.features) or question.weights


def _parts_win(scorer: Scorer, scores: Scores, studied: Parts, shortlist: Shortlist) -> bool:
    """Say whether the parts give a clearly better answer than the whole query does, as it is."""
    of_whole, usual = scorer.least(scores.from_first), scores.from_first[shortlist.rows[:_TYPICAL_HITS]]
    if scorer.least(scores.distances) < (_NEURAL_BETTER if scorer.is_neural else _CLEARLY_BETTER) * of_whole:
        return True
    if studied.is_cut_out and (not len(usual) or of_whole < _MISLED * usual.mean()):
        return True
    # Among flat designs, a query that is no flat design itself must be showing one in use. Among photos it need not.
    hits = _thumbnails(shortlist, scorer.nearest(scores.distances)[:_TYPICAL_HITS])
    is_answered = shortlist.distances[:1].min(initial=1) < _GOOD_ANSWER
    is_flat = studied.windows[0].evenness >= (_ALL_OVER if is_answered else _SURELY_FLAT)
    if is_flat and not (studied.is_cut_out or any(map(is_cut_out, hits))):
        return False
    return _are_designs(hits) or _are_designs(_thumbnails(shortlist, sample(scorer.rows, _TYPICAL_IMAGES)))


def _thumbnails(shortlist: Shortlist, rows: Array) -> list[Picture]:
    return [Picture(rgb) for rgb in shortlist.data.thumbnails(rows // shortlist.data.tiles)]


def _are_designs(pictures: list[Picture]) -> bool:
    return bool(np.median([evenness(each) for each in pictures]) > _ALL_OVER)


def _stands_clear(first: float, rival: float, is_neural: bool) -> bool:
    """Say whether a first hit is likely, given its distance and its rival's. A very near one needs less lead.

    SigLIP puts any room far from any swatch, so there the lead alone is enough.
    """
    return first**3 < _CLEAR * rival**2 or (is_neural and first < _NEURAL_CLEAR * rival)


def _attach_parts(question: Question, shortlist: Shortlist, found: list[Window], scores: Scores) -> None:
    """Tell each hit its part. Overlapping windows are one part, which has the outline of the best answered one."""
    left, top, width, height = question.frame
    answered: list[int] = scores.parts[shortlist.rows].tolist()
    parts: dict[int, list[list[int]] | None] = {at: None for at, window in enumerate(found) if window.size == 1}
    for at in dict.fromkeys(answered):
        corners = np.rint(found[at].corners * (width, height) + (left, top)).astype(int).tolist()
        same = (part for part in parts.values() if part and overlap(part, corners) > _SAME_PART)
        parts.setdefault(at, next(same, corners))
    for image, at in zip(shortlist.images.tolist(), answered, strict=True):
        shortlist.attach(image, part=parts[at])
