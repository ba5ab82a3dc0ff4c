"""One search from its request to its descriptions: the `Question` that stages get."""

import copy
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.features import Status
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.references import find_rows, is_reference
from cbir_core.errors import ImageError, UsageError
from cbir_core.extraction.values import checked, extract, extract_images
from cbir_core.fields.conditions import select
from cbir_core.images.copies import ImageFile, likely_turns, turn_as_copy
from cbir_core.images.decode import Region
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.lazy import cached_property
from cbir_core.plugin.dataset import FeatureInfo
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.picture import THUMBNAIL_SIZE, Picture
from cbir_core.plugin.registry import blame
from cbir_core.plugin.shortlist import Description
from cbir_core.plugin.stages import Reranker
from cbir_core.search.colors import parse_colors
from cbir_core.search.examples import Sample
from cbir_core.search.feedback import digest_of_words, recalled
from cbir_core.search.filters import allowed_images
from cbir_core.search.plan import Plan
from cbir_core.search.ranking import Searcher
from cbir_core.search.request import Request


class Ahead(NamedTuple):
    """A shortlist that a batch has found. It holds for as long as its snapshot's `data` is current."""

    data: SchemeData
    rows: Array
    distances: Array
    compared: int


class Inquiry:
    """Made inside a snapshot. Its methods take their own as they need one, so that decoding holds no lock."""

    def __init__(self, schemes: Schemes, request: Request) -> None:
        request.check()
        data = schemes.called(request.scheme)
        self.request, self.plan = request, Plan(data, request)
        self.features: Mapping[str, FeatureInfo] = data.features
        self.weights = self.plan.weights
        self._schemes, self._store, self._name = schemes, schemes.store, data.name
        self.in_bulk = request.in_bulk
        self.palette = None if request.colors is None else parse_colors(request.colors)
        self.given: Collection[str] = self.plan.given
        pictured = [name for name in self.weights if name not in self.given]
        self.likes = [Sample.of(data, example, self.weights) for example in request.like]
        self.unlikes = [Sample.of(data, example, self.weights) for example in request.unlike]
        if request.image is not None:
            self.query = Sample.of(data, request.image, pictured, request.region)
        elif digest := digest_of_words(request):
            self.query = Sample()
            self.query.digest = digest
        else:
            self.query = self.likes[0]
        self.others = [like for like in self.likes if like is not self.query]
        """The images that count as like the query, remembered ones included."""
        self.unwanted = list(self.unlikes)
        self.remembered = 0
        selection = select(data.store, request.where)
        self.notes: list[str] = list(selection.notes) if selection else []
        self._extractors: dict[str, Extractor] = {}
        self.ahead: Ahead | None = None

    @property
    def data(self) -> SchemeData:
        """Inside a snapshot."""
        return self._schemes.called(self._name)

    @property
    def is_described(self) -> bool:
        samples = self.query, *self.likes, *self.unlikes
        return not self.given and all(len(sample.vectors) >= len(self.weights) for sample in samples)

    def describe_examples(self) -> None:
        """Those that saved marks bring in too."""
        request = self.request
        for name in self.given:
            with self._store:
                extractor, width = self.data.stored[name].extractor(self._schemes.registry), self.features[name].width
            if self.palette is not None:
                call = functools.partial(extractor.from_palette, self.palette)
            else:
                call = functools.partial(extractor.from_text, request.text or "")
            self.query.vectors[name] = checked(extractor, call, 1, width)[0]
        for sample in (self.query, *self.likes, *self.unlikes):
            for name in (name for name in self.weights if name not in sample.vectors):
                size = self.extractor(name).picture_size
                sample.vectors[name] = self.describe(name, [sample.source.picture(size)])[0]
        if not request.yardstick:  # one catalog's marks would give it another query than the rest
            self._recall_marks()

    def _recall_marks(self) -> None:
        with self._store:
            for sample, is_liked in recalled(self.data, [self.query, *self.others], self.unlikes, self.weights):
                (self.others if is_liked else self.unwanted).append(sample)
                self.remembered += 1

    # Once the examples are described

    @cached_property
    def rerankers(self) -> list[Reranker]:
        return self.plan.rerankers(self)

    @property
    def depth(self) -> int | None:
        """How many candidates the re-rankers need. None for all that are within reach."""
        depth = self.request.most_hits
        for reranker in reversed(self.rerankers):
            depth = depth and reranker.depth(depth)
        return depth

    @property
    def has_marks(self) -> bool:
        return bool(self.others or self.unwanted)

    def without_marks(self) -> "Inquiry":
        """The same search, as if no image had been liked or unliked."""
        plain = copy.copy(self)
        plain.others, plain.unwanted, plain.remembered = [], [], 0
        vars(plain).pop("rerankers", None)
        return plain

    @property
    def is_batchable(self) -> bool:
        """Whether its candidates are simply the nearest to its vectors."""
        return not (self.has_marks or self.plan.variants) and self.request.within is None

    def varied(self) -> Sequence[Description]:
        descriptions: Sequence[Description] = [self.query.vectors]
        for variant in self.plan.variants:
            with blame(variant.name):
                descriptions = variant.vary(self, descriptions) or descriptions
        return descriptions

    def searcher(self, data: SchemeData) -> Searcher:
        allowed = allowed_images(data, self.request, [sample.digest for sample in self.unwanted])
        return Searcher(data, self.request.strategy, self.weights, [like.vectors for like in self.others], allowed)

    # What stages may use: see `Question`.

    @property
    def liked(self) -> list[Description]:
        return [sample.vectors for sample in (self.query, *self.others)]

    @property
    def unliked(self) -> list[Description]:
        return [sample.vectors for sample in self.unwanted]

    def asks_for(self, stage: str) -> bool:
        return stage in self.plan.named

    @property
    def has_picture(self) -> bool:
        return self.query.has_picture

    @cached_property
    def is_catalogued(self) -> bool:
        image = self.request.like[0] if self.request.image is None and self.likes else self.request.image
        if self.query.id is not None or self.query.is_borrowed:
            return True
        if not self.has_picture:
            return False
        with self._store:
            images = Images.of(self._store)
            return is_reference(image) and int(find_rows(images, [image])[0]) in self._same_bytes()

    @property
    def frame(self) -> Region:
        if self.request.region is not None:
            return self.request.region
        if self.query.id is None:
            return 0, 0, self.query.source.decoded.width, self.query.source.decoded.height
        with self._store:
            images = Images.of(self._store)
            width, height = images.get("size", images.rows_with([self.query.id]))[0].tolist()
        return 0, 0, width, height

    def twins(self) -> list[int]:
        return self._same_bytes() if self.request.region is None else []

    def is_copy_of(self, image: int) -> bool:
        images, rows = Images.of(self._store), np.array([image])
        if self.in_bulk or self.request.region is not None or images.root[image] == NO_ROOT:
            return False
        (width, height), (digest,) = images.get("size", rows)[0].tolist(), self.data.digests(rows)
        theirs = ImageFile(images.paths(rows)[0], (width, height), digest, self.data.registry)
        try:
            ours, thumbnail = self.query.original, self.picture(THUMBNAIL_SIZE).rgb
        except ImageError:
            return False
        turns = likely_turns((theirs.size, ours.size), images.thumbnails(rows)[0], thumbnail)
        return turn_as_copy(theirs, ours, turns) is not None

    def picture(self, size: int | None = None, or_thumbnail: bool = False) -> Picture:
        try:
            if not (or_thumbnail and self.in_bulk and self.query.id is not None):
                return self.query.source.picture(size)
        except ImageError:
            if not or_thumbnail or self.query.id is None:
                raise
        with self._store:
            (rgb,) = self.data.thumbnails(Images.of(self._store).rows_with([self.query.id or 0]))
        return Picture(rgb, self._schemes.registry)

    def extractor(self, feature: str) -> Extractor:
        if feature not in self._extractors:
            with self._store:
                stored = self.data.stored[feature]
                if stored.is_supplied:
                    raise UsageError(
                        f"The feature '{feature}' holds vectors made elsewhere: search with a vector, or with an image "
                        "or name that has one."
                    )
                self._extractors[feature] = stored.runnable(self._schemes.registry)
        return self._extractors[feature]

    def describe(self, feature: str, pictures: Sequence[Picture]) -> Array:
        return extract(self.extractor(feature), pictures, self.features[feature].width)

    def values(self, feature: str) -> Array:
        if feature in self.query.vectors:
            return self.query.vectors[feature]
        with self._store:
            stored = self.data.stored[feature]
            for row in self.twins():
                if stored.status[row] == Status.DONE:
                    return stored.read(np.array([row]))[0]
        extractor = self.extractor(feature)
        (values,) = extract_images(extractor, [[self.picture(extractor.picture_size)]], self.features[feature].width)
        return values if extractor.ragged else values[0]

    def nearest(self, descriptions: Sequence[Description]) -> list[float]:
        with self._store:
            return self.searcher(self.data).nearest(descriptions)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def _same_bytes(self) -> list[int]:
        images, digest = Images.of(self._store), self.query.digest
        rows = images.with_digests([digest]).get(digest, []) if digest else []
        return [row for row in rows if images.state[row] in (State.PRESENT, State.MISSING)]
