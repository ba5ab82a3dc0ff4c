"""Says whether the catalog has the very thing that the query shows."""

from collections.abc import Mapping

import numpy as np

from cbir_core import Array, Dataset, FeatureInfo, Question, Reranker, Shortlist
from cbir_plugins.indexes.inverted.index import keypoint_feature
from cbir_plugins.matching.finder import Finder
from cbir_plugins.matching.fit import Fit
from cbir_plugins.matching.scene import SIDE, SMALLEST_SIDE, Scene
from cbir_plugins.matching.verdict import levels

_CHECKED = (16, 3, 3)
"""How many of the most voted images are checked for each appearance, beyond those that are confirmed."""
_MOST_CHECKED = 120
_LOOK_ALIKES, _LOOK_ALIKES_BY_KEYPOINTS = 20, 3


class Confirm(Reranker):
    """Puts first the images that are found in the query, by keypoints, geometry, pixels and colour."""

    name = "confirm"
    order = 90

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        return keypoint_feature(features) is not None

    def volunteers(self, question: Question) -> bool:
        wanted = question.has_picture and (question.asks_for("pattern") or not question.is_catalogued)
        return wanted and self.suits(question.features)

    def depth(self, wanted: int) -> int:
        return max(wanted, _LOOK_ALIKES)

    def study(self, question: Question) -> Scene | None:
        picture = question.picture(SIDE, or_thumbnail=True)
        return Scene(picture) if max(picture.width, picture.height) >= SMALLEST_SIDE else None

    def rerank(self, question: Question, shortlist: Shortlist, studied: Scene | None) -> None:
        data, eligible = shortlist.data, shortlist.eligible()
        feature = keypoint_feature(data.features) or ""
        if lacking := int(np.count_nonzero(data.covered & ~data.has(feature))):
            question.note(f"{lacking:,} images have no keypoints yet, and may go unconfirmed. Run `cbir sync`.")
        left, top, width, height = question.frame
        whole = np.array([[0, 0], [width, 0], [width, height], [0, height]])
        found = {image: ("identical", whole) for image in question.twins() if eligible[image]}
        if studied:
            search = _Search(studied, data, feature, eligible, enough=max(len(shortlist), _LOOK_ALIKES))
            fits = search.run(shortlist.images[:_LOOK_ALIKES].tolist())
            scale = np.array([width / studied.picture.width, height / studied.picture.height])
            for image, level in levels(studied, fits).items():
                found.setdefault(image, (level, fits[image].outline(studied) * scale))
        shortlist.judged = True
        for image, (level, outline) in found.items():
            shortlist.attach(image, match=level, outline=np.rint(outline + np.array([left, top])).astype(int).tolist())
        shortlist.promote(list(found), by_distance=question.palette is not None)


class _Search:
    def __init__(self, scene: Scene, data: Dataset, feature: str, eligible: Array, enough: int) -> None:
        self._scene, self._data, self._feature, self._eligible = scene, data, feature, eligible
        self._finder, self._enough = Finder(scene), enough
        self._fits: dict[int, Fit] = {}
        self._thumbnails: dict[int, Array] = {}

    def run(self, look_alikes: list[int]) -> dict[int, Fit]:
        for image in look_alikes:
            self._keep(image, self._finder.by_frame(self._thumbnail(image)))
        postings = self._data.index("inverted")
        for at, appearance in enumerate(self._scene.appearances):
            voted: list[int] = []
            if postings:
                images, votes = postings.votes(appearance.points.descriptors, appearance.points.frames, self._eligible)
                voted = images[np.argsort(-votes, kind="stable")[:_MOST_CHECKED]].tolist()
            extra = [] if at else [*look_alikes[:_LOOK_ALIKES_BY_KEYPOINTS], *self._unindexed()]
            misses = -len(extra)
            for image in dict.fromkeys([*extra, *voted]):
                if image not in self._fits and misses < _CHECKED[at] and len(self._fits) < 2 * self._enough:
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
