"""Builds the inverted file, and keeps it in step."""

from collections.abc import Iterator, Mapping

import numpy as np

from cbir_core import Array, Backlog, Dataset, FeatureInfo, Index, Storage, blocks, sample
from cbir_plugins.indexes.inverted.postings import ANGLE_BITS, Postings
from cbir_plugins.indexes.inverted.vocabulary import Vocabulary
from cbir_plugins.matching.points import DESCRIPTOR_BYTES, angles

_TRAINING_IMAGES, _TRAINING_POINTS = 1000, 24_000
_LARGEST_VOCABULARY = 2048
_BLOCK_IMAGES = 256


def keypoint_feature(features: Mapping[str, FeatureInfo]) -> str | None:
    return next((name for name, feature in features.items() if feature.extractor == "keypoints"), None)


class InvertedFile(Index):
    """For each visual word, the keypoints that have it.

    Additions wait unsorted, and removed images are left out at query time, until the scheme's next refit.
    """

    name = "inverted"
    automatic = True

    def suits(self, data: Dataset) -> bool:
        return keypoint_feature(data.features) is not None

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        training = _rows(data, sample(images, _TRAINING_IMAGES))
        expected = sum(map(len, training)) * len(images) / len(training)
        descriptors = sample(np.concatenate(training), _TRAINING_POINTS)[:, :DESCRIPTOR_BYTES]
        # K³ ∝ n: ten times the points make each list about twice as long.
        size = int(np.clip(2.7 * expected ** (1 / 3), 1, _LARGEST_VOCABULARY))
        vocabulary = Vocabulary.fit(descriptors if len(descriptors) else np.zeros((1, DESCRIPTOR_BYTES), "u1"), size)
        for name, array in vocabulary._asdict().items():
            storage.put(name, array)
        parts = []
        for block in blocks(len(images), _BLOCK_IMAGES):
            parts.append(_postings(data, vocabulary, images[block]))
            storage.progress(0.9 * block.stop / len(images))
        words, signatures, entries = map(np.concatenate, zip(*parts, strict=True))
        del parts
        order = words.argsort()
        page_rows = int(np.clip(len(words) // 64, 512, 16_384))
        storage.add("starts", np.int64, page_rows=page_rows).append(
            np.r_[0, np.bincount(words, minlength=vocabulary.words).cumsum()]
        )
        for name, values in (("signatures", signatures), ("entries", entries)):
            storage.add(name, values.dtype, page_rows=page_rows).append(values[order])
        for name, values in (("words", words), ("signatures", signatures), ("entries", entries)):
            storage.add(f"recent/{name}", values.dtype, page_rows=min(page_rows, 4096))

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> None:
        vocabulary = self.open(data, storage).vocabulary
        for block in blocks(len(change.joining), _BLOCK_IMAGES):
            postings = _postings(data, vocabulary, change.joining[block])
            for name, values in zip(("words", "signatures", "entries"), postings, strict=True):
                storage[f"recent/{name}"].append(values)

    def open(self, data: Dataset, storage: Storage) -> Postings:
        return Postings(storage)

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterator[str]:
        current = np.setdiff1d(images, data.backlog.leaving)
        owners = np.concatenate([storage[name].whole() for name in ("entries", "recent/entries")]) >> ANGLE_BITS
        held = np.bincount(owners, minlength=len(data.covered))
        for block in blocks(len(current), _BLOCK_IMAGES):
            if (held[current[block]] < [*map(len, _rows(data, current[block]))]).any():
                yield "lacks some images' keypoints"
                return


def _rows(data: Dataset, images: Array) -> list[Array]:
    return data.values(keypoint_feature(data.features) or "", images)


def _postings(data: Dataset, vocabulary: Vocabulary, images: Array) -> tuple[Array, Array, Array]:
    """For each keypoint its word, its signature, and an entry: its image's position, then five bits of its angle."""
    matrices = _rows(data, images)
    rows = np.concatenate(matrices)
    owners = images.astype(np.uint32).repeat([*map(len, matrices)])
    return *vocabulary.encode(rows[:, :DESCRIPTOR_BYTES]), owners << ANGLE_BITS | angles(rows) >> 8 - ANGLE_BITS
