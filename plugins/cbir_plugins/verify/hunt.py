"""Chooses the stored pictures that are looked for in a scene, and the views in which to look."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cbir_core import Array, Dataset
from cbir_plugins.verify import finder, rule
from cbir_plugins.verify.fit import Fit
from cbir_plugins.verify.points import Points
from cbir_plugins.verify.reference import Reference
from cbir_plugins.verify.scene import Appearance, Scene
from cbir_plugins.verify.slants import SLANTS, Slant

_MOST_CHECKED = 120
_MODELS = 2
"""The siblings of so many finds are looked for, each in a place of its own."""
_CHANCE_RANK = 20
"""The image at this rank, or the middle one of fewer, shows how many votes chance gives."""


class Effort(NamedTuple):
    """How hard to look. A count of misses says how many images of a list may fail before the rest are left."""

    look_alikes: int
    """How many are tried as whole pictures."""
    of_like_pattern: int
    """How many more are, by their pattern alone. As many are tried as the siblings of a find."""
    whole_misses: int
    """For each of those two lists."""
    by_keypoints: int
    """How many look-alikes are also tried by their keypoints, head-on and at each slant."""
    misses: tuple[int, ...]
    """Among the most voted images, for each of the scene's appearances."""
    voting_step: int
    """One in so many keypoints votes."""
    lead: float
    """Until something is found, an image is tried only if it has so many times the votes that chance gives."""
    slants: Sequence[Slant]
    slanted_misses: int
    sibling_misses: int


THOROUGH = Effort(
    look_alikes=20,
    of_like_pattern=16,
    whole_misses=20,
    by_keypoints=3,
    misses=(14, 3, 3),
    voting_step=1,
    lead=1,  # a lead of 1.6 lost one cover in fifteen among 200,000 images
    slants=SLANTS,
    slanted_misses=4,
    sibling_misses=3,
)
QUICK = Effort(
    look_alikes=6,
    of_like_pattern=7,
    whole_misses=2,
    by_keypoints=0,
    misses=(2, 1),
    voting_step=2,
    lead=2,
    slants=(),
    slanted_misses=0,
    sibling_misses=0,
)


class Hunt:
    """One search of a scene for the `eligible` images, which ends when it has `enough`, or all of them."""

    def __init__(self, scene: Scene, data: Dataset, feature: str, eligible: Array, effort: Effort, enough: int) -> None:
        self._scene, self._data, self._feature, self._eligible = scene, data, feature, eligible
        self._effort, self._enough, self._count = effort, enough, int(np.count_nonzero(eligible))
        self._fits: dict[int, Fit] = {}
        self._references: dict[int, Reference] = {}

    def run(self, look_alikes: list[int], of_like_pattern: Callable[[int | None], list[int]]) -> dict[int, Fit]:
        """Return the convincing fits by image. `of_like_pattern` gives the likeliest colourways of one or the scene."""
        effort, foremost = self._effort, look_alikes[: self._effort.by_keypoints]
        # Keypoints miss a colourway whose inks have changed their order of light and dark.
        for images in (look_alikes, of_like_pattern(None)):
            self._try_each(images, effort.whole_misses, lambda _: None, as_whole=True)
        appearances = self._scene.appearances()
        for at, misses in enumerate(effort.misses):
            if not self._is_done and (appearance := next(appearances, None)):
                self._look(appearance, [] if at else [*foremost, *self._unindexed()], misses, as_whole=True)
        for slant in effort.slants:
            if not (self._fits or self._is_done) and (straightened := self._scene.straightened(slant)):
                self._look(straightened, foremost, effort.slanted_misses)
        for image in self._models():
            self._gather_siblings(self._fits[image], of_like_pattern(image) if effort.sibling_misses else [])
        return self._fits

    @property
    def _is_done(self) -> bool:
        return len(self._fits) >= min(self._enough, self._count)

    def _look(self, appearance: Appearance, favorites: list[int], misses: int, as_whole: bool = False) -> None:
        self._try_each(
            itertools.chain(favorites, self._voted(appearance.points, misses)),
            misses + len(favorites),
            lambda reference: finder.by_keypoints(self._scene, reference, appearance),
            as_whole,
        )

    def _gather_siblings(self, model: Fit, of_like_pattern: list[int]) -> None:
        """Try other colourways where this one was found. The query's own may have had no votes."""
        misses = self._effort.sibling_misses
        self._meet(of_like_pattern)
        for image, reference in self._references.items():
            known = self._fits.get(image)
            if not (known and rule.is_settled_at(known, model)) and (fit := finder.like(model, reference)):
                self._fits[image] = rule.better(fit, known) if known else fit
        if misses:
            self._try_each(
                self._voted(model.reference.points, misses),
                misses,
                lambda reference: finder.like(model, reference) or finder.by_way_of(model, reference),
            )

    def _try_each(
        self, images: Iterable[int], misses: int, find: Callable[[Reference], Fit | None], as_whole: bool = False
    ) -> None:
        tried = set()
        for image in images:
            if misses <= 0 or self._is_done:
                break
            self._meet([image], as_whole)
            if self._eligible[image] and image not in self._fits and image not in tried:
                tried.add(image)
                if fit := find(self._references[image]):
                    self._fits[image] = fit
                else:
                    misses -= 1

    def _meet(self, images: Iterable[int], as_whole: bool = False) -> None:
        """Read those of the images that are new to this hunt, and perhaps try each as the whole scene."""
        for image in images:
            if image not in self._references and self._eligible[image]:
                one = np.array([image])
                (thumbnail,), (points,) = self._data.thumbnails(one), self._data.values(self._feature, one)
                self._references[image] = Reference(thumbnail, points)
                if as_whole and (fit := finder.by_frame(self._scene, self._references[image])):
                    self._fits[image] = fit

    def _voted(self, points: Points, misses: int) -> Iterator[int]:
        """Yield the images worth trying for these points, likeliest first. If all may miss, no vote is needed."""
        if self._count <= misses:
            yield from np.flatnonzero(self._eligible).tolist()
        elif not self._is_done and (postings := self._data.index("inverted")):
            points = points.pick(slice(None, None, self._effort.voting_step))
            images, votes = postings.votes(points.descriptors, points.frames, self._eligible)
            order = np.argsort(-votes, kind="stable")[:_MOST_CHECKED]
            for rank, at in enumerate(order.tolist()):
                has_lead = votes[at] >= self._effort.lead * votes[order[min(len(order) // 2, _CHANCE_RANK)]]
                # The first is always tried: if the query has many versions, none of them has a lead.
                if has_lead or self._fits or not rank:
                    yield int(images[at])

    def _unindexed(self) -> list[int]:
        """Return the images that are in no index yet, as during a long `add`, unless they are too many to check."""
        images = self._data.backlog.joining
        return images[self._eligible[images]].tolist() if len(images) <= _MOST_CHECKED else []

    def _models(self) -> list[int]:
        """Return the strongest finds, one for each place."""
        models: list[int] = []
        for image in sorted(self._fits, key=lambda image: -self._fits[image].evidence.strength):
            if not any(rule.in_one_place(self._fits[image], self._fits[other]) for other in models):
                models.append(image)
        return models[:_MODELS]
