"""The stages of a search that come before and after its strategy: query variants and re-rankers."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from cbir_core.arrays import Array
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.dataset import FeatureInfo
from cbir_core.plugin.extractor import Extractor, Palette
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.shortlist import Description, Shortlist


class Question(Protocol):
    """One search, as its stages see it."""

    features: Mapping[str, FeatureInfo]
    """All of the scheme's."""
    weights: Mapping[str, float]
    """Of the features that count in this search."""

    palette: Palette | None
    """The colours that were asked for."""
    given: Collection[str]
    """The features that colours or words describe, and not the picture."""

    in_bulk: bool
    """Whether every image of the catalog is being searched from, so that no file should be read and effort spared."""

    def is_copy_of(self, image: int) -> bool:
        """Whether the query and this image differ nowhere visibly. It may read the file. Ask only in `rerank`."""

    @property
    def has_picture(self) -> bool: ...

    @property
    def is_catalogued(self) -> bool:
        """Whether the query is an image of the catalog: by its id, or by its own path while it is unchanged."""

    @property
    def frame(self) -> tuple[int, int, int, int]:
        """Left, top, width and height of what `picture` shows, in the upright query's pixels."""

    def twins(self) -> list[int]:
        """The images that have the query's very bytes, as positions for the `Dataset`. Ask only in `rerank`."""

    @property
    def liked(self) -> Sequence[Description]:
        """The query, then what was marked as like it."""

    @property
    def unliked(self) -> Sequence[Description]: ...

    def asks_for(self, stage: str) -> bool:
        """Whether the user or the scheme named this stage."""

    def picture(self, size: int | None = None, or_thumbnail: bool = False) -> Picture:
        """The query image, or its region, with a long side of at most `size`: by default the catalog's.

        `or_thumbnail` settles for that of a catalogued query whose file is offline or has changed.
        """

    def extractor(self, feature: str) -> Extractor: ...

    def describe(self, feature: str, pictures: Sequence[Picture]) -> Array:
        """(n, width): the raw vectors of these pictures."""

    def values(self, feature: str) -> Array:
        """The query's own values of any feature: those stored for it, or else extracted."""

    def nearest(self, descriptions: Sequence[Description]) -> list[float]:
        """For each, the distance of its nearest image."""

    def note(self, text: str) -> None:
        """Tell the user something about this search."""


class Stage(Plugin):
    """It runs when the user or the scheme names it, or a re-ranker `volunteers`, unless the user switches it off."""

    order: ClassVar[int] = 50
    """Lower ones run first."""
    label: ClassVar[str] = ""
    """For its switch in the web page. By default, its name."""
    needs_picture: ClassVar[bool] = False
    """The web page then offers it only for a query that is an image."""

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        """Whether it can work with a scheme of these features."""
        return True


class Variant(Stage):
    """Changes what is searched for."""

    _kind = "variants"

    def weigh(self, features: Mapping[str, FeatureInfo]) -> Mapping[str, float] | None:
        """Weights in place of the scheme's."""
        return None

    def vary(self, question: Question, descriptions: Sequence[Description]) -> Sequence[Description]:
        """Descriptions to search with in place of these. An image counts at its distance from the nearest.

        It runs outside the catalog's lock, and so may be slow.
        """
        return descriptions


class Reranker(Stage):
    """Has second thoughts about the best candidates."""

    _kind = "rerankers"
    judges: ClassVar[bool] = False
    """It attaches each hit's `match`, and so is what `cbir match` and `duplicates --match` use."""
    relative: ClassVar[bool] = False
    """How it scales a candidate depends on the others. Among several catalogs, it only reorders each one's hits."""

    def volunteers(self, question: Question) -> bool:
        return False

    def depth(self, wanted: int) -> int:
        """How many candidates it needs in order to pass on `wanted`."""
        return wanted

    def study(self, question: Question) -> Any:
        """Slow work on the query alone, done outside the catalog's lock. `rerank` gets the result."""

    def rerank(self, question: Question, shortlist: Shortlist, studied: Any) -> None:
        raise NotImplementedError
