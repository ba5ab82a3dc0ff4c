"""What a search is asked: its options, and the methods that take them."""

from __future__ import annotations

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
    """The options that all the queries of a search share, as `Catalog.answer` takes them.

    The attributes from `k` to `stages` are the parameters of `Catalog.search` with the same names.

    Attributes:
        switches: For a stage's name, True to run it, or False to keep it from running by itself.
        verdict_only: Verify the hits as far as the scheme allows, and ignore remembered marks. `match` sets it.
        in_bulk: Read no image file and verify with less effort, because every image is being used as a query.
        yardstick: Another catalog's statistics, from `Catalog.yardstick`, under which to compute the distances.
    """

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
    verdict_only: bool = False
    in_bulk: bool = False
    yardstick: Yardstick | None = None

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> Request:
        """Return the request for `arguments`, which are the `locals()` of a method with the parameters of `search`."""
        switches = {name: bool(arguments[name]) for name in _NAMED_SWITCHES if arguments[name] is not None}
        for name, value in arguments["switches"].items():
            switches |= {} if value is None else {name.replace("_", "-"): bool(value)}
        return Request(*_get_options(arguments), switches)  # type: ignore[call-arg]

    @property
    def most_hits(self) -> int | None:
        """The number of hits to return, or None for all those up to the distance `within`."""
        return self.k or (DEFAULT_K if self.within is None else None)

    def check(self, has_image: bool) -> None:
        """Check that the options make sense together. `has_image` says whether the search has a query image or vector.

        Raises:
            UsageError: If an option is out of range, two exclude each other, or there is nothing to search for.
        """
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
        """Search for each of the `queries` with the options in `request`.

        Returns:
            An iterator that gives for each query its `Hits`, or the `ImageError` that kept it from being read.
        """

    def search(
        self, image: ExampleLike | None = None, k: int | None = None, *,
        within: float | None = None, scheme: str | None = None, strategy: str | None = None,
        weights: Mapping[str, float] | None = None, like: Sequence[ExampleLike] = (),
        unlike: Sequence[ExampleLike] = (), remember: bool = False, region: Region | None = None,
        colors: str | None = None, text: str | None = None, under: StrPath | Sequence[StrPath] | None = None,
        where: Where = None, stages: Sequence[str] = (), confirm: bool | None = None, photo: bool | None = None,
        pattern: bool | None = None, expand: bool | None = None, **switches: bool | None,
    ) -> Hits:  # fmt: skip
        """Find the images that are most like a query.

        A distance of 0 is identical, and about 1 is unrelated. If the scheme allows, a query that is not in the catalog
        is also searched by its parts, and the hits that are confirmed to show the same thing come first.

        Args:
            image: The query: a path, an open binary file, a PIL image, a (height, width, 3) uint8 RGB array, a `Hit`,
                an `Entry`, an id, the name of a stored vector, a (dim,) vector, or a dict of vectors by feature name.
                It may be left out if `like`, `colors` or `text` is given.
            k: The most hits to return. The default is 10, or no limit if `within` is given.
            within: The largest distance of a hit.
            scheme: The name or spec of one of the catalog's schemes. The default is the first, or with `text` the first
                that takes words.
            strategy: The spec of a search strategy, such as "exact" or "wide". The default is the scheme's own.
            weights: A weight for each feature's name, such as {"color": 3, "texture": 1}. A feature that is not named
                gets no weight, unless all the given weights are 0.
            like: A list of examples to move the search towards, each in any form that `image` takes.
            unlike: A list of examples to move the search away from. They are left out of the look-alikes.
            remember: Save `like` and `unlike`, which must be images of the catalog, for later searches from this query
                or from a liked image.
            region: The part of `image` to search with, as (left, top, width, height) in its upright pixels.
            colors: Up to eight colours to search by, with optional shares, such as "navy:70,#c9a227:30" or the result
                of `colors_in(photo)`. They can go with an `image` only if `pattern` is true.
            text: Words to search by, alone or with an `image`. This needs a scheme that takes words, such as "best".
            under: A folder, or a list of folders, that every hit must lie in.
            where: A condition on fields, such as "price<40", or a list of them, which every hit must meet. `Catalog`
                describes them. Filters apply before ranking, so there are still `k` hits if enough images pass.
            stages: The specs of further query variants and re-rankers to run.
            confirm: Whether to verify which hits show the same thing as the query. By default this is done for a query
                from outside the catalog, and with `pattern`, if the scheme has keypoints.
            photo: True ranks by the parts of the query, and False searches only with the whole. By default the search
                decides.
            pattern: True finds the same design in any colours.
            expand: True re-ranks the hits by diffusion among the query's neighbours.
            **switches: Any other stage by its name, with underscores for hyphens. True runs it, and False keeps it from
                running.

        Returns:
            The `Hits`, a list of `Hit`. The confirmed ones come first, and then the look-alikes, nearest first.

        Raises:
            ImageError: If the query or an example cannot be read.
            UsageError: If an option is unknown, out of range or more than the scheme can serve, two options exclude
                each other, a vector has the wrong shape, or there are no images in a folder of `under`.
            StaleError: If a plugin has changed since the stored vectors were extracted. Call `Catalog.refresh`.
            CbirError: If the query is an image of the catalog for which the scheme has no vectors yet.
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
        """Return a list with the `Hits` of each query in `images`, the same hits that single searches would give.

        If `images` is a list, a tuple or an (n, dim) matrix of vectors, the queries are searched in batches, which is
        faster. The other arguments are those of `search`, and so are the errors.
        """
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
        """Return an iterator over the `Hits` of each query in `images`, which searches as it is consumed.

        A query that cannot be read gives its `ImageError` in place of hits, and the others go on. Any other error is
        raised during the iteration. The arguments are those of `search_many`.
        """
        return self._answer_all(Request.of(locals()), images)

    def _answer_all(self, request: Request, images: Iterable[Any]) -> Iterator[Hits | ImageError]:
        # A generator may close or reuse what it last gave, so its queries cannot wait for each other.
        batches: Iterable[Any] = [images] if isinstance(images, list | tuple | np.ndarray) else zip(images)
        return itertools.chain.from_iterable(self.answer(request, batch) for batch in batches)


def or_raise(answer: Answer | ImageError) -> Answer:
    """Return `answer`, or raise it if it is an `ImageError`."""
    if isinstance(answer, ImageError):
        raise answer
    return answer
