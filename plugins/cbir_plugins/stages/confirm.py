"""Says whether the catalog has the very thing that the query shows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cbir_core import Array, Dataset, FeatureInfo, Question, Reranker, Shortlist
from cbir_plugins.indexes.inverted.index import keypoint_feature
from cbir_plugins.verify.finder import Finder
from cbir_plugins.verify.fit import Fit
from cbir_plugins.verify.rule import SMALLEST_SIDE, Find, levels
from cbir_plugins.verify.scene import SIDE, Scene

_MOST_CHECKED = 120


class Effort(NamedTuple):
    misses: tuple[int, ...]
    """For each appearance, how many of the most voted images may fail before no more are checked."""
    look_alikes: int
    """How many are tried as whole pictures."""
    by_keypoints: int
    """How many of those are also tried by their keypoints."""


_THOROUGH, _BULK = Effort((16, 3, 3), 20, 3), Effort((2, 1), 6, 0)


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
        if max(picture.width, picture.height) < SMALLEST_SIDE:
            return None
        if not question.in_bulk:
            return Scene(picture)
        feature, mirrored = keypoint_feature(question.features) or "", picture.derive(picture.rgb[:, ::-1])
        return Scene(picture, [question.values(feature), np.asarray(question.extractor(feature).extract(mirrored))])

    def rerank(self, question: Question, shortlist: Shortlist, studied: Scene | None) -> None:
        data, eligible = shortlist.data, shortlist.eligible()
        feature = keypoint_feature(data.features) or ""
        if lacking := int(np.count_nonzero(data.covered & ~data.has(feature))):
            question.note(f"{lacking:,} images have no keypoints yet, and may go unconfirmed. Run `cbir sync`.")
        shortlist.judged = True
        if not studied:
            return
        settled = [image for image, known in shortlist.evidence.items() if known.get("match")]
        eligible[settled] = False
        effort = _BULK if question.in_bulk else _THOROUGH
        look_alikes = shortlist.images[eligible[shortlist.images]][: effort.look_alikes].tolist()
        if question.in_bulk and "pattern" in question.features and data.has("pattern").any():
            # With no negative points to go by, these are how other colourways turn up.
            alike = shortlist.nearest({"pattern": question.values("pattern")}, effort.look_alikes + 1)
            look_alikes += [image for image in alike.tolist() if eligible[image] and image not in look_alikes]
        fits = _Hunt(studied, data, feature, eligible, effort).run(look_alikes, enough=2 * max(len(shortlist), 20))
        finds = {image: Find(fit.evidence, fit.recoloring, fit.outline) for image, fit in fits.items()}
        found = levels(finds, is_held=bool(settled))
        left, top, width, height = question.frame
        scale = np.array([width / studied.picture.width, height / studied.picture.height])
        for image, level in found.items():
            outline = np.rint(fits[image].outline * scale + np.array([left, top]))
            shortlist.attach(image, match=level, outline=outline.astype(int).tolist())
        shortlist.promote(list(found))


class _Hunt:
    """Chooses the images that are looked for in a scene: its look-alikes, and those that its keypoints vote for."""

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
                    is_new, thumbnail = image not in self._thumbnails, self._thumbnail(image)
                    fit = self._finder.by_frame(thumbnail) if is_new else None
                    misses += not self._keep(image, fit or self._finder.by_keypoints(thumbnail, stored, appearance))
        for model in sorted(self._fits.values(), key=lambda fit: -fit.evidence.strength)[:2]:
            for image in self._thumbnails.keys() - self._fits.keys():
                self._keep(image, self._finder.like(self._thumbnails[image], model))
        return self._fits

    def _unindexed(self) -> list[int]:
        """Return the images that are in no index yet, as during a long `add`, unless they are too many to check."""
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
