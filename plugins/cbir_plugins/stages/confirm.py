"""Says whether the catalog has the very thing that the query shows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cbir_core import Array, Dataset, FeatureInfo, Question, Reranker, Shortlist
from cbir_plugins.indexes.inverted.index import keypoint_feature
from cbir_plugins.matching.finder import Finder
from cbir_plugins.matching.fit import Fit
from cbir_plugins.matching.scene import SIDE, SMALLEST_SIDE, Scene
from cbir_plugins.matching.verdict import levels

LEVELS = ("identical", "copy", "same", "colorway")
_MOST_CHECKED = 120


class Effort(NamedTuple):
    misses: tuple[int, ...]
    """For each appearance, how many of the most voted images may fail before no more are checked."""
    look_alikes: int
    """How many are tried as whole pictures."""
    by_keypoints: int
    """How many of those are also tried by their keypoints."""


_THOROUGH, _BULK = Effort((16, 3, 3), 20, 3), Effort((2,), 6, 0)


class Confirm(Reranker):
    """Puts first the images that are found in the query, by keypoints, geometry, pixels and colour."""

    name = "confirm"
    order = 90
    judges = True

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        return keypoint_feature(features) is not None

    def volunteers(self, question: Question) -> bool:
        wanted = question.has_picture and (question.asks_for("pattern") or not question.is_catalogued)
        return wanted and self.suits(question.features)

    def depth(self, wanted: int) -> int:
        return max(wanted, _THOROUGH.look_alikes)

    def study(self, question: Question) -> Scene | None:
        picture = question.picture(SIDE, or_thumbnail=True)
        stored = question.values(keypoint_feature(question.features) or "") if question.in_bulk else None
        return Scene(picture, stored) if max(picture.width, picture.height) >= SMALLEST_SIDE else None

    def rerank(self, question: Question, shortlist: Shortlist, studied: Scene | None) -> None:
        data, eligible = shortlist.data, shortlist.eligible()
        feature = keypoint_feature(data.features) or ""
        if lacking := int(np.count_nonzero(data.covered & ~data.has(feature))):
            question.note(f"{lacking:,} images have no keypoints yet, and may go unconfirmed. Run `cbir sync`.")
        left, top, width, height = question.frame
        whole = np.array([[0, 0], [width, 0], [width, height], [0, height]])
        found = {image: ("identical", whole) for image in question.twins() if eligible[image]}
        if studied:
            effort = _BULK if question.in_bulk else _THOROUGH
            eligible[list(found)] = not question.in_bulk  # in bulk, an image need not find itself
            look_alikes = shortlist.images[eligible[shortlist.images]][: effort.look_alikes].tolist()
            if question.in_bulk and "pattern" in question.features and data.has("pattern").any():
                # With no negative or mirrored points to go by, these are how other colourways turn up.
                alike = shortlist.nearest({"pattern": question.values("pattern")}, effort.look_alikes + 1)
                look_alikes += [image for image in alike.tolist() if eligible[image] and image not in look_alikes]
            fits = _Search(studied, data, feature, eligible, effort).run(
                look_alikes, enough=2 * max(len(shortlist), 20)
            )
            scale = np.array([width / studied.picture.width, height / studied.picture.height])
            for image, level in levels(studied, fits).items():
                if image not in found:
                    is_copy = fits[image].is_full_frame(studied) and question.is_copy_of(image)
                    found[image] = "copy" if is_copy else level, fits[image].outline(studied) * scale
        shortlist.judged = True
        for image, (level, outline) in found.items():
            shortlist.attach(image, match=level, outline=np.rint(outline + np.array([left, top])).astype(int).tolist())
        shortlist.promote(
            sorted(found, key=lambda image: LEVELS.index(found[image][0])), by_distance=question.palette is not None
        )


class _Search:
    def __init__(self, scene: Scene, data: Dataset, feature: str, eligible: Array, effort: Effort) -> None:
        self._scene, self._data, self._feature, self._eligible = scene, data, feature, eligible
        self._finder, self._effort = Finder(scene), effort
        self._fits: dict[int, Fit] = {}
        self._thumbnails: dict[int, Array] = {}

    def run(self, look_alikes: list[int], enough: int) -> dict[int, Fit]:
        for image in look_alikes:
            self._keep(image, self._finder.by_frame(self._thumbnail(image)))
        postings = self._data.index("inverted")
        for at, appearance in enumerate(self._scene.appearances):
            voted: list[int] = []
            if postings:
                images, votes = postings.votes(appearance.points.descriptors, appearance.points.frames, self._eligible)
                voted = images[np.argsort(-votes, kind="stable")[:_MOST_CHECKED]].tolist()
            extra = [] if at else [*look_alikes[: self._effort.by_keypoints], *self._unindexed()]
            misses = -len(extra)
            for image in dict.fromkeys([*extra, *voted]):
                if image not in self._fits and misses < self._effort.misses[at] and len(self._fits) < enough:
                    (stored,) = self._data.values(self._feature, np.array([image]))
                    misses += not self._keep(
                        image, self._finder.by_keypoints(self._thumbnail(image), stored, appearance)
                    )
        for model in sorted(self._fits.values(), key=lambda fit: -fit.strength)[:2]:
            for image in self._thumbnails.keys() - self._fits.keys():
                self._keep(image, self._finder.like(self._thumbnails[image], model))
        return self._fits

    def _unindexed(self) -> list[int]:
        """As during a long `add`. Among many, only the look-alikes can be checked."""
        images = self._data.backlog.joining
        return images[self._eligible[images]].tolist() if len(images) <= _MOST_CHECKED else []

    def _keep(self, image: int, fit: Fit | None) -> bool:
        if fit:
            self._fits[image] = fit
        return fit is not None

    def _thumbnail(self, image: int) -> Array:
        if image not in self._thumbnails:
            (self._thumbnails[image],) = self._data.thumbnails(np.array([image]))
        return self._thumbnails[image]
