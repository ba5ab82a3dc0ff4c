"""One query on its way through a search. Stages see it as their `Question`."""

import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array, unit_rows
from cbir_core.collection.features import Status
from cbir_core.collection.images import LIVING, Images
from cbir_core.collection.references import find_rows
from cbir_core.collection.schemes import describe_gains, preset_gains
from cbir_core.errors import ImageError
from cbir_core.extraction.values import checked, extract, extract_images
from cbir_core.images.copies import Comparable
from cbir_core.images.decode import Region
from cbir_core.lazy import cached_property
from cbir_core.plugin.dataset import FeatureInfo
from cbir_core.plugin.extractor import Extractor, Palette
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.registry import blame
from cbir_core.plugin.shortlist import Description
from cbir_core.plugin.stages import Reranker
from cbir_core.search.examples import Example
from cbir_core.search.feedback import recalled
from cbir_core.search.hits import NO_RANKING
from cbir_core.search.plan import Plan, allowed_images
from cbir_core.search.retrieval import Retriever
from cbir_core.search.verify import whole_matches

_WORDS_WEIGHT = 6.0
"""Of words against the image that they change. A collection's images differ far less in how well they fit words."""


class Search:
    """The state of one query: its examples, its descriptions, its stages, and in the end its `ranking`.

    The engine calls `extract`, `choose_stages` and `study`, in that order. Each method takes a snapshot only when it
    needs one, so that decoding holds no lock.
    """

    error: ImageError | None = None
    rerankers: Sequence[Reranker] = ()
    studies: Sequence[Any] = ()
    """What each re-ranker has found out about the query."""
    unmarked: "Search | None" = None
    """The same search without its marks. Marks order the look-alikes, but this one gives the verdict.

    A mark moves the query and hides images, and neither may change whether the catalog has the picture.
    """
    ranking = NO_RANKING
    remembered = 0

    def __init__(self, plan: Plan, query: Example) -> None:
        self.plan, self.query, self.notes = plan, query, plan.notes
        self.likes = plan.likes[1:] if plan.likes and plan.likes[0] is query else plan.likes
        self.unlikes = plan.unlikes
        self.descriptions: Sequence[Description] = [query.vectors]

    @property
    def is_described(self) -> bool:
        """Whether every example has all its vectors, so that `extract` has nothing to do."""
        count = len(self.plan.weights)
        marked = self.likes + self.unlikes
        lacks = len(self.query.vectors) < count or (marked and any(len(each.vectors) < count for each in marked))
        return not (lacks or self.plan.blends)

    def extract(self) -> None:
        for example, name in itertools.product((self.query, *self.likes, *self.unlikes), self.weights):
            if name in example.vectors:
                continue
            if example is self.query and name in self.given and not self.plan.blends:
                example.vectors[name] = self._from_words(name)
            else:
                picture = example.source.picture(self.extractor(name).picture_size)
                example.vectors[name] = self.describe(name, [picture])[0]
        for name in self.given if self.plan.blends else ():
            image, words = (unit_rows(each) for each in (self.query.vectors[name], self._from_words(name)))
            self.query.vectors[name] = image + _WORDS_WEIGHT * words

    def choose_stages(self) -> None:
        """Bring in the remembered marks, and choose the re-rankers."""
        plan = self.plan
        # Among several catalogs, one catalog's marks would give it another query than the rest.
        if (self.query.digest or self.likes) and not (plan.request.yardstick or plan.request.verdict_only):
            with plan.store:
                likes, unlikes = recalled(plan.data, [self.query, *self.likes], self.unlikes, self.weights)
            self.likes, self.unlikes = (*self.likes, *likes), (*self.unlikes, *unlikes)
            self.remembered = len(likes) + len(unlikes)
        if self.query.has_picture and not self.is_catalogued:
            with plan.store:
                if gains := plan.store.derive(preset_gains, plan.data.registry, plan.data.name):
                    self.note(describe_gains(plan.data.name, gains))
        self.rerankers = plan.rerankers(self)
        if (self.likes or self.unlikes) and any(each.judges for each in self.rerankers):
            self.unmarked = unmarked = copy.copy(self)
            unmarked.likes, unmarked.unlikes, unmarked.notes, unmarked.unmarked = (), (), (), None
            unmarked.rerankers = plan.rerankers(unmarked)
            self.rerankers = [each for each in self.rerankers if not each.judges]

    def study(self) -> None:
        """Let the variants change the descriptions, and each re-ranker study the query. Both may be slow."""
        for variant in self.plan.variants:
            with blame(variant.name):
                self.descriptions = variant.vary(self, self.descriptions) or self.descriptions
        for reranker in self.rerankers:
            with blame(reranker.name):
                self.studies = [*self.studies, reranker.study(self)]
        if self.unmarked:
            self.unmarked.study()

    def depth(self, wanted: int | None) -> int | None:
        """Return how many candidates the re-rankers need in order to pass on `wanted`. None stands for all."""
        for reranker in reversed(self.rerankers):
            with blame(reranker.name):
                wanted = wanted and reranker.depth(wanted)
        return wanted

    @property
    def left_out(self) -> tuple[Example, ...]:
        """The images that are no hits. Words beside an image ask for something other than that image."""
        return (*self.unlikes, self.query) if self.plan.blends else self.unlikes

    def retriever(self) -> Retriever:
        """Return a retriever for the current snapshot, which serves every search with this plan and these marks."""
        data, request = self.plan.data, self.plan.request
        likes, allowed = [each.vectors for each in self.likes], allowed_images(data, request, self.left_out)
        return Retriever(data, request.strategy, self.plan.weights, likes, allowed)

    def original(self) -> Comparable | None:
        """Return the whole query for comparing with files, or None where that is not to be done or cannot be."""
        if self.has_picture and not self.in_bulk and self.plan.request.region is None:
            with contextlib.suppress(ImageError):
                return self.query.original
        return None

    # The rest is what `Question` describes.

    @property
    def features(self) -> Mapping[str, FeatureInfo]:
        return self.plan.features

    @property
    def weights(self) -> Mapping[str, float]:
        return self.plan.weights

    @property
    def reweighted(self) -> bool:
        return self.plan.reweighted

    @property
    def palette(self) -> Palette | None:
        return self.plan.palette

    @property
    def given(self) -> Collection[str]:
        return self.plan.given

    @property
    def in_bulk(self) -> bool:
        return self.plan.request.in_bulk

    @property
    def liked(self) -> list[Description]:
        return [self.query.vectors, *[each.vectors for each in self.likes]] if self.likes else [self.query.vectors]

    @property
    def unliked(self) -> list[Description]:
        return [each.vectors for each in self.unlikes] if self.unlikes else []

    def asks_for(self, stage: str) -> bool:
        return stage in self.plan.named

    def declines(self, stage: str) -> bool:
        return not self.plan.request.switches.get(stage, True)

    @property
    def has_picture(self) -> bool:
        return self.query.has_picture

    @cached_property
    def is_catalogued(self) -> bool:
        if self.query.id is not None or self.query.is_borrowed:
            return True
        if self.query.reference is None:
            return False
        with self.plan.store as store:
            return int(find_rows(Images.of(store), [self.query.reference])[0]) in self._same_bytes()

    @property
    def frame(self) -> Region:
        if self.plan.request.region is not None:
            return self.plan.request.region
        if self.query.id is None:
            return 0, 0, self.query.source.decoded.width, self.query.source.decoded.height
        with self.plan.store as store:
            images = Images.of(store)
            width, height = images.get("size", images.rows_with([self.query.id]))[0].tolist()
        return 0, 0, width, height

    def twins(self) -> list[int]:
        return self._same_bytes() if self.plan.request.region is None else []

    def is_copy_of(self, image: int) -> bool:
        found = whole_matches(self.plan.data, [image], self, original) if (original := self.original()) else {}
        return image in found and found[image][0] == "copy"

    def picture(self, size: int | None = None, or_thumbnail: bool = False) -> Picture:
        try:
            if not (or_thumbnail and self.in_bulk and self.query.id is not None):
                return self.query.source.picture(size)
        except ImageError:
            if not or_thumbnail or self.query.id is None:
                raise
        with self.plan.store as store:
            (rgb,) = self.plan.data.thumbnails(Images.of(store).rows_with([self.query.id or 0]))
            return Picture(rgb, self.plan.data.registry)

    def extractor(self, feature: str) -> Extractor:
        return self.plan.extractor(feature)

    def describe(self, feature: str, pictures: Sequence[Picture], as_parts: bool = False) -> Array:
        return extract(self.extractor(feature), pictures, self.features[feature].width, as_parts)

    def values(self, feature: str) -> Array:
        if feature in self.query.vectors:
            return self.query.vectors[feature]
        with self.plan.store:
            stored = self.plan.data.stored[feature]
            for row in self.twins():
                if stored.status[row] == Status.DONE:
                    return stored.read(np.array([row]))[0]
        extractor = self.extractor(feature)
        (values,) = extract_images(extractor, [[self.picture(extractor.picture_size)]], self.features[feature].width)
        return values if extractor.ragged else values[0]

    def nearest(self, descriptions: Sequence[Description], within: float = math.inf) -> list[float]:
        with self.plan.store:
            rankings = self.retriever().retrieve([[each] for each in descriptions], 1, within)
        return [float(each.distances.min(initial=np.inf)) for each in rankings]

    def note(self, text: str) -> None:
        self.notes = (*self.notes, text)

    def _from_words(self, feature: str) -> Array:
        with self.plan.store:
            extractor = self.plan.data.stored[feature].extractor(self.plan.data.registry)
        if self.palette is not None:
            call = functools.partial(extractor.from_palette, self.palette)
        else:
            call = functools.partial(extractor.from_text, self.plan.request.text or "")
        return checked(extractor, call, 1, self.features[feature].width)[0]

    def _same_bytes(self) -> list[int]:
        images, digest = Images.of(self.plan.store), self.query.digest
        rows = images.with_digests([digest]).get(digest, []) if digest else []
        return [row for row in rows if images.state[row] in LIVING]
