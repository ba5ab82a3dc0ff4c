"""A re-ranker that reads a feature of any weight, and says what it found."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np

from cbir_core import Array, FeatureInfo, Question, Range, Reranker, Shortlist
from cbir_hashes.dct_hash import DctHash


class SameHash(Reranker):
    """Puts first the candidates whose hash is nearly the query's. Each hit says in `hash_bits` how many bits differ."""

    name = "same-hash"

    bits: Annotated[int, Range(0, 64)] = 10
    candidates: Annotated[int, Range(1)] = 100

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        return DctHash.name in features

    def depth(self, wanted: int) -> int:
        return max(wanted, self.candidates)

    def study(self, question: Question) -> Array:
        return question.values(DctHash.name)

    def rerank(self, question: Question, shortlist: Shortlist, studied: Array) -> None:
        hashes = zip(shortlist.images.tolist(), shortlist.values(DctHash.name), strict=True)
        differing = {image: int(np.bitwise_count(theirs ^ studied).sum()) for image, theirs in hashes if len(theirs)}
        for image, bits in differing.items():
            shortlist.attach(image, hash_bits=bits)
        shortlist.promote(
            sorted((image for image in differing if differing[image] <= self.bits), key=differing.__getitem__)
        )
