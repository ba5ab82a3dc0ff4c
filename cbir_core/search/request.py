"""What a search is asked: its options, and the methods that take them."""

import itertools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from cbir_core.collection.references import Held, Reference
from cbir_core.errors import ImageError, UsageError
from cbir_core.fields.conditions import Where
from cbir_core.images.decode import Region
from cbir_core.index.yardstick import Yardstick
from cbir_core.paths import StrPath
from cbir_core.search.hits import Hits
from cbir_core.search.pixels import UntrustedFile

ExampleLike = Reference | Held | Image.Image | IO[bytes] | UntrustedFile | ArrayLike | Mapping[str, ArrayLike]
"""A path, a PIL image, an RGB array, an open file, a hit, an entry or an id, a vector's name, or a vector."""
Queries = Sequence[ExampleLike | None]
"""The queries of a request. A search by colours, words or likes alone has the single query None."""

Answer = TypeVar("Answer")

DEFAULT_K = 10
NO_PICTURE = "A region, and options that look at the picture, need a query image: not a vector, colours or words."


class Request(NamedTuple):
    """The options that all the queries of a search share. `Searchable.search` explains those up to `stages`."""

    k: int | None = None
    within: float | None = None
    scheme: str | None = None
    strategy: str | None = None
    weights: Mapping[str, float] | None = None
    like: Sequence[ExampleLike] = ()
    unlike: Sequence[ExampleLike] = ()
    remember: bool = False
    region: Region | None = None
    colors: str | None = None
    text: str | None = None
    under: StrPath | Sequence[StrPath] | None = None
    where: Where = None
    stages: Sequence[str] = ()
    switches: Mapping[str, bool] = {}
    """For a stage's name, True runs it, and False keeps it from running by itself."""
    verdict_only: bool = False
    """Verify the hits as far as the scheme allows, and leave remembered marks out of it."""
    in_bulk: bool = False
    """Every image is being searched from, so read no file and spare effort."""
    yardstick: Yardstick | None = None
    """Give the distances under these statistics of another catalog."""

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "Request":
        """Make a request from the `locals()` of a search method."""
        switches = {name: bool(arguments[name]) for name in _NAMED_SWITCHES if arguments[name] is not None}
        for name, value in arguments["switches"].items():
            switches |= {} if value is None else {name.replace("_", "-"): bool(value)}
        return Request(*_get_options(arguments), switches)  # type: ignore[call-arg]

    @property
    def most_hits(self) -> int | None:
        """The number of hits to return, or None for all that are `within` reach."""
        return self.k or (DEFAULT_K if self.within is None else None)

    def check(self, has_image: bool) -> None:
        """Raise `UsageError` if the options make no sense together."""
        if self.k is not None and not (isinstance(self.k, (int, np.integer)) and self.k >= 1):
            raise UsageError(f"k must be a whole number of at least 1, not {self.k}.")
        if self.within is not None and not 0 <= self.within <= math.inf:
            raise UsageError(f"The distance for --within must be 0 or more, not {self.within}.")
        if isinstance(self.like, (str, PurePath)) or isinstance(self.unlike, (str, PurePath)):
            raise UsageError("`like` and `unlike` take lists of images.")
        if self.text is not None and self.colors is not None:
            raise UsageError("--text cannot be combined with --colors: name the colours among the words.")
        if not has_image and self.colors is self.text is None and not len(self.like):
            raise UsageError("There is nothing to search for: give an image, --like, --colors or --text.")
        if not has_image and self.region is not None:
            raise UsageError(NO_PICTURE)
        if self.remember and not len(self.like) + len(self.unlike):
            raise UsageError("--remember needs marks to remember: give --like or --unlike.")
        if self.text is not None and not self.text.strip():
            raise UsageError("--text needs some words.")


_NAMED_SWITCHES = ("confirm", "photo", "pattern", "expand")
_get_options = operator.itemgetter(*Request._fields[: Request._fields.index("switches")])


class Searchable(ABC):
    """The search methods of one catalog, and of several. All of them lead to `answer`."""

    @abstractmethod
    def answer(self, request: Request, queries: Queries) -> Iterator[Hits | ImageError]:
        """Yield the hits of each query in order, or the error for a query that cannot be read."""

    def search(
        self, image: ExampleLike | None = None, k: int | None = None, *,
        within: float | None = None, scheme: str | None = None, strategy: str | None = None,
        weights: Mapping[str, float] | None = None, like: Sequence[ExampleLike] = (),
        unlike: Sequence[ExampleLike] = (), remember: bool = False, region: Region | None = None,
        colors: str | None = None, text: str | None = None, under: StrPath | Sequence[StrPath] | None = None,
        where: Where = None, stages: Sequence[str] = (), confirm: bool | None = None, photo: bool | None = None,
        pattern: bool | None = None, expand: bool | None = None, **switches: bool | None,
    ) -> Hits:  # fmt: skip
        """Return the `k` images nearest to `image`, with those that were confirmed to show it first.

        Parameters
        ----------
        k, within : The most hits, and the largest distance. `k` is 10 unless `within` is given.
        scheme, strategy, weights : The scheme's name, a strategy's spec, and a weight for each feature's name.
        like, unlike, remember : Images to move towards and away from, and whether to save these marks.
        region : Left, top, width and height of the part of `image` to search with, in its upright pixels.
        colors, text : Colours such as "navy:70,gold:30", or words, to search by. Words may also go with an image.
        under, where : Folders and conditions on fields, which every hit must meet.
        stages : The specs of query variants and re-rankers to run.
        confirm, photo, pattern, expand, **switches : True runs the stage of that name, and False keeps it from running.
        """
        (hits,) = self.answer(Request.of(locals()), [image])
        return or_raise(hits)

    def search_many(
        self, images: Iterable[ExampleLike], k: int | None = None, *,
        within: float | None = None, scheme: str | None = None, strategy: str | None = None,
        weights: Mapping[str, float] | None = None, like: Sequence[ExampleLike] = (),
        unlike: Sequence[ExampleLike] = (), remember: bool = False, region: Region | None = None,
        colors: str | None = None, text: str | None = None, under: StrPath | Sequence[StrPath] | None = None,
        where: Where = None, stages: Sequence[str] = (), confirm: bool | None = None, photo: bool | None = None,
        pattern: bool | None = None, expand: bool | None = None, **switches: bool | None,
    ) -> list[Hits]:  # fmt: skip
        """Return what `search` gives for each image. A list, a tuple or a matrix is searched in batches."""
        return list(map(or_raise, self._answer_all(Request.of(locals()), images)))

    def search_each(
        self, images: Iterable[ExampleLike], k: int | None = None, *,
        within: float | None = None, scheme: str | None = None, strategy: str | None = None,
        weights: Mapping[str, float] | None = None, like: Sequence[ExampleLike] = (),
        unlike: Sequence[ExampleLike] = (), remember: bool = False, region: Region | None = None,
        colors: str | None = None, text: str | None = None, under: StrPath | Sequence[StrPath] | None = None,
        where: Where = None, stages: Sequence[str] = (), confirm: bool | None = None, photo: bool | None = None,
        pattern: bool | None = None, expand: bool | None = None, **switches: bool | None,
    ) -> Iterator[Hits | ImageError]:  # fmt: skip
        """Yield what `search_many` returns. A query that cannot be read gives its error, and the others go on."""
        return self._answer_all(Request.of(locals()), images)

    def _answer_all(self, request: Request, images: Iterable[Any]) -> Iterator[Hits | ImageError]:
        # A generator may close or reuse what it last gave, so its queries cannot wait for each other.
        batches: Iterable[Any] = [images] if isinstance(images, list | tuple | np.ndarray) else zip(images)
        return itertools.chain.from_iterable(self.answer(request, batch) for batch in batches)


def or_raise(answer: Answer | ImageError) -> Answer:
    if isinstance(answer, ImageError):
        raise answer
    return answer
