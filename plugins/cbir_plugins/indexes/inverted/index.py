"""Builds the inverted file, and keeps it in step."""

from collections.abc import Iterator, Mapping

import numpy as np

from cbir_core import Array, Backlog, Dataset, FeatureInfo, Index, Storage, blocks, sample
from cbir_plugins.indexes.inverted.postings import ANGLE_BITS, NAMES, Postings, merge_recent, sorted_by_word
from cbir_plugins.indexes.inverted.vocabulary import Vocabulary
from cbir_plugins.verify.points import DESCRIPTOR_BYTES, angles

_TRAINING_IMAGES, _TRAINING_POINTS = 1000, 24_000
_LARGEST_VOCABULARY = 2048
_BLOCK_IMAGES = 256
_FEW_POSTINGS, _MOST_WAITING, _WAITING_SHARE = 1_000_000, 10_000_000, 0.1


def keypoint_feature(features: Mapping[str, FeatureInfo]) -> str | None:
    return next((name for name, feature in features.items() if feature.extractor == "keypoints"), None)


class InvertedFile(Index):
    """For each visual word, the keypoints that have it.

    Additions wait unsorted until they are a tenth of the whole. Removed images are left out at query time until it is
    built anew: at the scheme's next refit, or once it has grown by half.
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

        def parts() -> Iterator[list[Array]]:
            for block in blocks(len(images), _BLOCK_IMAGES):
                yield _postings(data, vocabulary, images[block])
                storage.progress(0.9 * block.stop / len(images))

        page_rows, counts = int(np.clip(expected // 64, 512, 16_384)), np.zeros(vocabulary.words, np.int64)
        for at, part in enumerate(sorted_by_word(parts(), vocabulary.words, storage)):
            counts += np.bincount(part[0], minlength=vocabulary.words)
            for name, values in zip(NAMES[1:], part[1:], strict=True):
                (storage[name] if at else storage.add(name, values.dtype, page_rows=page_rows)).append(values)
        storage.notes["fitted"] = int(counts.sum())
        storage.add("starts", np.int64, page_rows=page_rows).append(np.r_[0, counts.cumsum()])
        for name, values in zip(NAMES, part, strict=True):
            storage.add(f"recent/{name}", values.dtype, page_rows=min(page_rows, 4096))

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> None:
        held = len(storage["entries"]) + len(storage["recent/words"])
        expected = held * (1 + len(change.joining) / np.count_nonzero(data.covered))
        fitted = storage.notes.setdefault("fitted", len(storage["entries"]))
        if expected > fitted + max(fitted / 2, _FEW_POSTINGS):
            return self.build(data, storage, np.flatnonzero(data.covered))
        vocabulary = self.open(data, storage).vocabulary
        for block in blocks(len(change.joining), _BLOCK_IMAGES):
            for name, values in zip(NAMES, _postings(data, vocabulary, change.joining[block]), strict=True):
                storage[f"recent/{name}"].append(values)
            if len(storage["recent/words"]) > np.clip(held * _WAITING_SHARE, _FEW_POSTINGS, _MOST_WAITING):
                merge_recent(storage)
        return None

    def open(self, data: Dataset, storage: Storage) -> Postings:
        return Postings(storage)

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterator[str]:
        current = np.setdiff1d(images, data.backlog.leaving)
        held = np.zeros(len(data.covered), np.int64)
        for entries in (storage["entries"], storage["recent/entries"]):
            for block in blocks(len(entries), 1 << 22):
                held += np.bincount(entries[block] >> ANGLE_BITS, minlength=len(held))
        for block in blocks(len(current), _BLOCK_IMAGES):
            if (held[current[block]] < [*map(len, _rows(data, current[block]))]).any():
                yield "lacks some images' keypoints"
                return


def _rows(data: Dataset, images: Array) -> list[Array]:
    return data.values(keypoint_feature(data.features) or "", images)


def _postings(data: Dataset, vocabulary: Vocabulary, images: Array) -> list[Array]:
    """For each keypoint its word, its signature, and an entry: its image's position, then five bits of its angle."""
    matrices = _rows(data, images)
    rows = np.concatenate(matrices)
    owners = images.astype(np.uint32).repeat([*map(len, matrices)])
    return [*vocabulary.encode(rows[:, :DESCRIPTOR_BYTES]), owners << ANGLE_BITS | angles(rows) >> 8 - ANGLE_BITS]
