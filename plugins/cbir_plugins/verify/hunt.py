"""Chooses the stored pictures that are looked for in a scene, and the views in which to look."""

from collections.abc import Callable, Iterable, Sequence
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


class Effort(NamedTuple):
    """How hard to look. A count of misses says how many of the most voted images may fail before the rest are left."""

    look_alikes: int
    """How many are tried as whole pictures."""
    of_like_pattern: int
    """How many more are, by their pattern alone. As many are tried as the siblings of a find."""
    by_keypoints: int
    """How many look-alikes are also tried by their keypoints, head-on and at each slant."""
    misses: tuple[int, ...]
    """For each of the scene's appearances."""
    slants: Sequence[Slant]
    slanted_misses: int
    sibling_misses: int


THOROUGH = Effort(
    look_alikes=20,
    of_like_pattern=16,
    by_keypoints=3,
    misses=(14, 3, 3),
    slants=SLANTS,
    slanted_misses=4,
    sibling_misses=3,
)
QUICK = Effort(
    look_alikes=6, of_like_pattern=7, by_keypoints=0, misses=(2, 1), slants=(), slanted_misses=0, sibling_misses=0
)


class Hunt:
    """One search of a scene for the `eligible` images, which ends when it has `enough`."""

    def __init__(self, scene: Scene, data: Dataset, feature: str, eligible: Array, effort: Effort, enough: int) -> None:
        self._scene, self._data, self._feature, self._eligible = scene, data, feature, eligible
        self._effort, self._enough = effort, enough
        self._fits: dict[int, Fit] = {}
        self._references: dict[int, Reference] = {}

    def run(self, look_alikes: list[int], of_like_pattern: Callable[[int], list[int]]) -> dict[int, Fit]:
        """Return the convincing fits by image. `of_like_pattern` gives an image's likeliest colourways."""
        effort, foremost = self._effort, look_alikes[: self._effort.by_keypoints]
        self._meet(look_alikes, as_whole=True)
        for at, appearance in enumerate(self._scene.appearances):
            self._look(appearance, [] if at else [*foremost, *self._unindexed()], effort.misses[at], as_whole=True)
        for slant in effort.slants:
            if not self._fits and (straightened := self._scene.straightened(slant)):
                self._look(straightened, foremost, effort.slanted_misses)
        for image in self._models():
            self._gather_siblings(self._fits[image], of_like_pattern(image) if effort.sibling_misses else [])
        return self._fits

    def _look(self, appearance: Appearance, favorites: list[int], misses: int, as_whole: bool = False) -> None:
        self._try_each(
            [*favorites, *self._voted(appearance.points)],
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
                self._voted(model.reference.points),
                misses,
                lambda reference: finder.like(model, reference) or finder.by_way_of(model, reference),
            )

    def _try_each(
        self, images: Iterable[int], misses: int, find: Callable[[Reference], Fit | None], as_whole: bool = False
    ) -> None:
        for image in dict.fromkeys(images):
            if misses <= 0 or len(self._fits) >= self._enough:
                break
            self._meet([image], as_whole)
            if self._eligible[image] and image not in self._fits:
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

    def _voted(self, points: Points) -> list[int]:
        if not (postings := self._data.index("inverted")):
            return []
        images, votes = postings.votes(points.descriptors, points.frames, self._eligible)
        return images[np.argsort(-votes, kind="stable")[:_MOST_CHECKED]].tolist()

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
