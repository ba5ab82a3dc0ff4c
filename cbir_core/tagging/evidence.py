"""Measures how well each image fits each value of a field. These are pure functions of arrays.

Throughout, there are n images and k values.
"""

from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array, sample, unit_rows

_RIDGE = 0.12
_STRANGERS = 6.0
"""The untagged images together count as so many examples of no value."""
_OTHERS_OF_A_LIST = 0.2, 10.0
"""In a list, another value's example counts as this much of a counter-example, and all as so many at most."""
_SEEDS = 6.0
"""The images that a word fits best together count as so many examples at most."""
_SEED_LEVEL = 0.6
"""A seed's fit is at least this share of the way from the mean fit to the best."""
_WORD_WORTH = 2
"""A value's words say as much as so many examples."""
_MOST_SEEDS = 200
_SAMPLE = 4000


class Lesson(NamedTuple):
    """What there is to learn from."""

    vectors: Array
    """(n, d) summaries of the images."""
    examples: list[Array]
    """For each value, the images that have it."""
    refusals: list[Array]
    """For each value, the images that must not have it."""
    tagged: Array
    """The images that have any value, even one that is not among the k."""
    is_list: bool
    """Whether an image may have several values. That it lacks one then says little."""
    words: Array | None
    """(n, w): each image's cosine with each of the first w values as words, less that with words that say nothing."""


class Evidence(NamedTuple):
    """For some pairs of an image and a value. Each is an array with one number a pair."""

    score: Array
    """By ridge regression: about 1 for the value's examples, and 0 for other images."""
    rival: Array
    """The image's best score for another value, or 0."""
    likeness: Array
    """Its cosine with the centre of the examples."""
    typical_score: Array
    """The mean score of an example that is left out of the regression."""
    typical_likeness: Array
    """The mean cosine of an example with the centre of the others."""
    overlap: Array
    """How far untagged images' scores spread around 0."""
    scarcity: Array
    """1 / √(1 + the number of examples)."""
    words: Array
    """The image's fit to the value's words. It means nothing for a value that has none."""
    warning: Array
    """How much more it is like an image that was refused the value than like the examples, or 0."""


class Model:
    """One linear score for each value. Words count by way of *seeds*: the images that they fit best are examples."""

    def __init__(self, lesson: Lesson) -> None:
        vectors, count = lesson.vectors, len(lesson.examples)
        self._lesson, trust = lesson, np.zeros(count, np.float32)
        members = [(rows, np.ones(len(rows))) for rows in lesson.examples]
        if lesson.words is not None:
            spoken = lesson.words.shape[1]
            trust[:spoken] = _trust(lesson.words, lesson.examples[:spoken])
            # Some words fit every picture better than others do.
            members[:spoken] = _with_seeds(lesson, lesson.words - lesson.words.mean(axis=0) / 2, trust)
        weights = np.zeros(len(vectors), np.float32)
        weights[lesson.tagged] = 1
        for rows, own in members:
            weights[rows] = np.maximum(weights[rows], own)
        known, others = np.flatnonzero(weights), vectors[sample(np.arange(len(vectors)), _SAMPLE)]
        each, most = _OTHERS_OF_A_LIST
        share = min(each, most / max(weights.sum(), 1)) if lesson.is_list else 1
        shared = share * _gram(vectors[known], weights[known]) + _gram(others, _STRANGERS / len(others))
        shared, fits = shared + _RIDGE * np.eye(len(shared)), []
        self._refused = {at: vectors[sample(rows, _SAMPLE)] for at, rows in enumerate(lesson.refusals) if len(rows)}
        for at, (rows, own) in enumerate(members):
            gram = shared + _gram(vectors[rows], (1 - share) * own) + _gram(self._refused.get(at, vectors[:0]), 1)
            fits.append(_fit(vectors[rows], own, np.linalg.inv(gram)))
        self._axes, self._centers, self._typical_score, self._typical_likeness = (
            np.array(each, np.float32) for each in zip(*fits, strict=True)
        )
        self._overlap = np.median(np.abs(others @ self._axes.T), axis=0)
        self._scarcity = np.array([1 + len(rows) for rows in lesson.examples]) ** -0.5
        self.word_shares = trust * np.array([_WORD_WORTH / (_WORD_WORTH + len(rows)) for rows in lesson.examples])
        """For each value, how far its confidence is to rest on its words, from 0 to 1."""

    def evidence(self, rows: Array, most: int) -> tuple[Array, Array, Evidence]:
        """Pair each of these images with its `most` best values, but for those that it has or was refused.

        Returns:
            The pairs' images, values and evidence.
        """
        vectors, words = self._lesson.vectors[rows], self._lesson.words
        scores = vectors @ self._axes.T
        for value, decided in enumerate(map(np.append, self._lesson.examples, self._lesson.refusals)):
            scores[np.isin(rows, decided, kind="table"), value] = -np.inf
        most = min(most, scores.shape[1])
        images, values = np.arange(len(rows)).repeat(most), np.argpartition(-scores, most - 1)[:, :most].ravel()
        is_open = np.isfinite(scores[images, values])
        images, values = images[is_open], values[is_open]
        likeness, nearest = (vectors @ self._centers.T)[images, values], np.full(len(values), -1.0)
        for value, refused in self._refused.items():
            pairs = np.flatnonzero(values == value)
            nearest[pairs] = (vectors[images[pairs]] @ refused.T).max(axis=1)
        evidence = Evidence(
            score=scores[images, values],
            rival=_rivals(scores, images, values),
            likeness=likeness,
            typical_score=self._typical_score[values],
            typical_likeness=self._typical_likeness[values],
            overlap=self._overlap[values],
            scarcity=self._scarcity[values],
            words=np.zeros(len(values)) if words is None else words[rows[images], values.clip(max=len(words.T) - 1)],
            warning=np.maximum(nearest - np.maximum(likeness, 0), 0),
        )
        return rows[images], values, evidence


def _gram(vectors: Array, weights: Array | float) -> Array:
    return (vectors.T * weights) @ vectors


def _fit(vectors: Array, weights: Array, inverse: Array) -> tuple[Array, Array, float, float]:
    """Return a value's regression axis and centre, and the mean score and likeness of an example that is left out."""
    total, mass = weights @ vectors, weights.sum() or 1
    axis = inverse @ total
    leverage = weights * np.vecdot(vectors @ inverse, vectors)
    scores = (vectors @ axis - leverage) / (1 - leverage)
    likeness = np.vecdot(vectors, unit_rows(total - weights[:, None] * vectors))
    return axis, unit_rows(total), weights @ scores / mass, weights @ likeness / mass


def _rivals(table: Array, images: Array, values: Array) -> Array:
    """Return for each cell the largest other one in its row, or 0 if that is more."""
    top = np.partition(np.pad(table, ((0, 0), (0, 2))), -2)[images, -2:]
    return np.where(table[images, values] < top[:, 1], top[:, 1], top[:, 0])


def _trust(words: Array, examples: list[Array]) -> Array:
    """Believe a value's words as far as its examples fit them better than other images do. A code fits nothing."""
    mean, deviation = words.mean(axis=0), words.std(axis=0) + 1e-9
    leads = [
        (words[rows, at].mean() - mean[at]) / deviation[at] if len(rows) else np.inf for at, rows in enumerate(examples)
    ]
    return np.clip(np.array(leads, np.float32) - 0.5, 0, 1)


def _with_seeds(lesson: Lesson, fits: Array, trust: Array) -> list[tuple[Array, Array]]:
    """Return each value's examples followed by its seeds, and their weights."""
    members, best = [], fits.max(axis=1)
    for own, examples, refused, believed in zip(fits.T, lesson.examples, lesson.refusals, trust, strict=False):
        mean = own.mean()
        free = np.setdiff1d(
            np.flatnonzero(own >= best), np.append(examples if lesson.is_list else lesson.tagged, refused)
        )
        free = free[np.argsort(-own[free], kind="stable")] if believed else free[:0]
        # The very best may be a freak, so the level is set by the third.
        top = own[free[:3]].min(initial=np.inf)
        seeds = sample(free[own[free] >= min(top, mean + _SEED_LEVEL * (top - mean))], _MOST_SEEDS)
        weight = believed * min(1, _SEEDS / max(len(seeds), 1))
        members.append((np.append(examples, seeds), np.append(np.ones(len(examples)), np.full(len(seeds), weight))))
    return members
