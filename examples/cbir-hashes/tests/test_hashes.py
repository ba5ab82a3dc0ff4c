import cv2
import numpy as np
import pytest
from cbir_hashes import DctHash, Hnsw, HnswSearch, SameHash

from cbir_core import Picture
from cbir_core.testing import assert_conforms


@pytest.mark.parametrize("plugin", [DctHash, SameHash, Hnsw, HnswSearch, "hashed"])
def test_conforms(plugin):
    assert_conforms(plugin)


def test_a_smaller_darker_copy_keeps_its_hash_and_another_picture_does_not():
    coarse = np.random.default_rng(0).integers(256, size=(2, 12, 12, 3), dtype=np.uint8)
    original, other = (Picture(each).resized(200) for each in coarse)
    copy = Picture(cv2.convertScaleAbs(original.resized(90).rgb, alpha=0.7))
    ours, near, far = map(DctHash().extract, (original, copy, other))
    assert np.bitwise_count(ours ^ near).sum() <= 4
    assert np.bitwise_count(ours ^ far).sum() >= 20
