"""The stages of a search that come before and after its strategy: query variants and re-rankers."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from cbir_core.arrays import Array
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.dataset import FeatureInfo
from cbir_core.plugin.extractor import Extractor, Palette
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.shortlist import Description, Shortlist


class Question(Protocol):
    """One query, as the stages of its search see it."""

    @property
    def features(self) -> Mapping[str, FeatureInfo]:
        """All of the scheme's features, by name."""

    @property
    def weights(self) -> Mapping[str, float]:
        """The weights of the features that count in this search. They sum to 1."""

    @property
    def reweighted(self) -> bool:
        """Whether an option such as `--weights`, `--pattern` or `--colors` has replaced the scheme's own weights."""

    @property
    def palette(self) -> Palette | None:
        """The colours that `--colors` asked for, or None."""

    @property
    def given(self) -> Collection[str]:
        """The features whose vectors come from colours or words, and not from the picture."""

    @property
    def in_bulk(self) -> bool:
        """Whether every image of the catalog is being searched from. A stage should then read no file, and be quick."""

    @property
    def has_picture(self) -> bool:
        """Whether there is a query image. There is none in a search by a vector, colours or words."""

    @property
    def is_catalogued(self) -> bool:
        """Whether the query is an image of the catalog, named by its id or by its own path while it is unchanged."""

    @property
    def frame(self) -> tuple[int, int, int, int]:
        """The left, top, width and height of what `picture` shows, in the upright query's pixels."""

    @property
    def liked(self) -> Sequence[Description]:
        """The description of the query, and then those of the images that were marked as like it."""

    @property
    def unliked(self) -> Sequence[Description]:
        """The descriptions of the images that were marked as unlike the query."""

    def twins(self) -> list[int]:
        """Return the images that have the query's very bytes, as positions in the `Dataset`. Call it in `rerank`."""

    def is_copy_of(self, image: int) -> bool:
        """Say whether the query and this image differ nowhere visibly. It may read the file. Call it in `rerank`."""

    def asks_for(self, stage: str) -> bool:
        """Say whether the user or the scheme named this stage."""

    def declines(self, stage: str) -> bool:
        """Say whether the user switched this stage off."""

    def picture(self, size: int | None = None, or_thumbnail: bool = False) -> Picture:
        """Return the query image, or its region, with a long side of at most `size`, by default the catalog's.

        If a catalogued query's file is offline or has changed, this raises `ImageError`, or with `or_thumbnail`
        returns its thumbnail.
        """

    def extractor(self, feature: str) -> Extractor:
        """Return the extractor of one of the scheme's features."""

    def describe(self, feature: str, pictures: Sequence[Picture], as_parts: bool = False) -> Array:
        """Return a feature's (n, width) raw vectors for these pictures, or with `as_parts` those of `extract_parts`."""

    def values(self, feature: str) -> Array:
        """Return the query's raw values of any feature. They are extracted unless the catalog has them."""

    def nearest(self, descriptions: Sequence[Description], within: float = math.inf) -> list[float]:
        """Return the distance from each description to the nearest image that this search may return.

        It is infinite if there is none `within` reach. A short reach makes this quicker.
        """

    def note(self, text: str) -> None:
        """Tell the user something about this search. The text goes into `Hits.notes`."""


class Stage(Plugin):
    """A step before or after the strategy.

    It runs if the user or the scheme names it, or if a re-ranker `volunteers`, unless the user switches it off.
    """

    order: ClassVar[int] = 50
    """Stages with a lower order run first."""
    label: ClassVar[str] = ""
    """The words on its switch in the web page. By default they are its name."""
    needs_picture: ClassVar[bool] = False
    """Set this to have the web page offer the stage only when the query is an image."""

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        """Say whether the stage can work with a scheme that has these features."""
        return True


class Variant(Stage):
    """A stage that changes what is searched for."""

    _kind = "variants"

    def weigh(self, features: Mapping[str, FeatureInfo]) -> Mapping[str, float] | None:
        """Return weights to use in place of the scheme's, or None to keep those."""
        return None

    def vary(self, question: Question, descriptions: Sequence[Description]) -> Sequence[Description]:
        """Return descriptions to search with in place of these. An image counts at its distance from the nearest.

        This runs outside the catalog's lock, so it may be slow.
        """
        return descriptions


class Reranker(Stage):
    """A stage that reorders the best candidates, and may say what it found out about them."""

    _kind = "rerankers"
    judges: ClassVar[bool] = False
    """Set this if it attaches a `match` to hits. `match` and `duplicates` use the first such stage that suits.

    Identical files and copies already have their `match` in `shortlist.evidence` when it is called, and keep it.
    """
    relative: ClassVar[bool] = False
    """Set this if a candidate's factor depends on the others. Among several catalogs it then only reorders."""

    def volunteers(self, question: Question) -> bool:
        """Say whether the stage should run for this query although nobody named it."""
        return False

    def depth(self, wanted: int) -> int:
        """Return how many candidates it needs in order to pass on `wanted` hits."""
        return wanted

    def study(self, question: Question) -> Any:
        """Do slow work on the query alone, outside the catalog's lock. `rerank` gets the result as `studied`."""

    def rerank(self, question: Question, shortlist: Shortlist, studied: Any) -> None:
        """Change the shortlist, which may be empty. This runs inside the catalog's lock."""
        raise NotImplementedError
