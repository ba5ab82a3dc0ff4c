"""Says whether the catalog has the very thing that the query shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbir_core import FeatureInfo, Question, Reranker, Shortlist
from cbir_plugins.indexes.inverted.index import keypoint_feature
from cbir_plugins.verify.fit import Fit
from cbir_plugins.verify.hunt import QUICK, THOROUGH, Hunt
from cbir_plugins.verify.rule import SMALLEST_SIDE
from cbir_plugins.verify.scene import SIDE, Scene, Sketch
from cbir_plugins.verify.verdicts import HELD, verdicts


class Confirm(Reranker):
    """Puts first the images that are found in the query, by keypoints, geometry, pixels and colour."""

    name = "confirm"
    order = 90
    judges = True

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        return keypoint_feature(features) is not None

    def volunteers(self, question: Question) -> bool:
        wanted = question.has_picture and (question.asks_for("pattern") or not question.is_catalogued)
        has_words = bool(question.given) and question.palette is None  # they ask for something other than the picture
        return wanted and not has_words and self.suits(question.features)

    def depth(self, wanted: int) -> int:
        return max(wanted, THOROUGH.look_alikes)

    def study(self, question: Question) -> Scene | None:
        picture = question.picture(SIDE, or_thumbnail=True)
        if max(picture.width, picture.height) < SMALLEST_SIDE:
            return None
        if not question.in_bulk:
            return Scene(picture)
        return Sketch(picture, question.values(keypoint_feature(question.features) or ""))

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
        effort = QUICK if question.in_bulk else THOROUGH._replace(slants=()) if question.declines("photo") else THOROUGH
        look_alikes = shortlist.images[eligible[shortlist.images]][: effort.look_alikes].tolist()
        has_patterns = "pattern" in question.features and data.has("pattern").any()

        def of_like_pattern(image: int | None) -> list[int]:
            """Return the images nearest in pattern to this one, or to the query."""
            if not has_patterns or (image is not None and not data.has("pattern")[image]):
                return []
            pattern = question.values("pattern") if image is None else data.values("pattern", np.array([image]))[0]
            return shortlist.nearest({"pattern": pattern}, effort.of_like_pattern).tolist()

        hunt = Hunt(studied, data, feature, eligible, effort, enough=2 * max(len(shortlist), 20))
        fits = hunt.run(look_alikes, of_like_pattern)
        found = verdicts(fits, is_held=bool(settled))
        for image in settled:
            shortlist.attach(image, design_group=HELD[0], colorway_group=HELD[1])
        for image, (level, design, colorway) in found.items():
            place = _place(fits[image], question.frame)
            shortlist.attach(image, match=level, **place, design_group=design, colorway_group=colorway)
        shortlist.promote(list(found))
        # Where the colour model cannot choose among colourways, the distance chooses better than its odds do.
        shortlist.promote([image for image in found if found[image].level == "design"], by_distance=True)


def _place(fit: Fit, frame: tuple[int, int, int, int]) -> dict[str, Any]:
    """Return where a fit lies in the upright query's pixels, and how much of it agrees, as JSON values."""
    left, top, width, height = frame
    across, down = width / fit.scene.picture.width, height / fit.scene.picture.height
    to_query = np.array([[across, 0, left + across / 2], [0, down, top + down / 2], [0, 0, 1]])
    homography = to_query @ fit.homography @ fit.reference.from_unit
    # Scaled by the depth of a point in view, so that the determinant's sign says whether it is mirrored.
    homography /= (fit.homography @ (*np.argwhere(fit.seen.visible).mean(axis=0)[::-1], 1))[2]
    return {
        "outline": np.rint(fit.outline * (across, down) + (left, top)).astype(int).tolist(),
        "homography": homography.round(6).tolist(),
        "agreement": round(fit.evidence.share, 3),
    }
