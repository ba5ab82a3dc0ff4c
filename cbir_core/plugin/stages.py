"""The stages of a search that come before and after its strategy: query variants and re-rankers."""

from __future__ import annotations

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
    """One query, as the stages of its search see it. It is read-only, apart from `note`.

    A *description* is a dict of raw vectors by feature. An *image* is a position in the `Dataset`.

    Attributes:
        features: The `FeatureInfo` of every feature of the scheme.
        weights: The weights of the features that count in this search.
        reweighted: Whether an option chose those weights.
        palette: The colours that were asked for, or None.
        given: The features that colours or words describe.
        in_bulk: Whether every image of the catalog is being searched from.
        has_picture: Whether the query has a picture.
        is_catalogued: Whether the query is one of the catalog's own images.
        frame: The box that `picture` shows, in the upright original's pixels.
        liked: The descriptions of the query and of the liked examples.
        unliked: The descriptions of the examples that were marked as unlike it.
    """

    @property
    def features(self) -> Mapping[str, FeatureInfo]:
        """The `FeatureInfo` of every feature of the scheme by name, including those that have no weight."""

    @property
    def weights(self) -> Mapping[str, float]:
        """The weights of the features that count in this search. They sum to 1."""

    @property
    def reweighted(self) -> bool:
        """Whether an option such as `--weights`, `--pattern` or `--colors` has replaced the scheme's own weights."""

    @property
    def palette(self) -> Palette | None:
        """The colours that `--colors` asked for, as a list of ((red, green, blue), share), or None."""

    @property
    def given(self) -> Collection[str]:
        """The names of the features whose vectors come from colours or words."""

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
        """The left, top, width and height of what `picture` shows, in the upright original's pixels.

        It is the search's region, or else the whole image. Read it only if `has_picture`.
        """

    @property
    def liked(self) -> Sequence[Description]:
        """The description of the query, and then those of the images that were marked as like it."""

    @property
    def unliked(self) -> Sequence[Description]:
        """The descriptions of the images that were marked as unlike the query."""

    def twins(self) -> list[int]:
        """Return the images whose files have exactly the query's bytes. Call it only in `rerank`.

        There are none if the search is for a region of the query.
        """

    def is_copy_of(self, image: int) -> bool:
        """Return whether no difference can be seen between the query and `image`. Call it only in `rerank`.

        It may read the image's file. It is False if that is offline, for a region of the query, and when `in_bulk`.
        """

    def asks_for(self, stage: str) -> bool:
        """Return whether the user or the scheme named the stage that is called `stage`."""

    def declines(self, stage: str) -> bool:
        """Return whether the user switched off the stage that is called `stage`."""

    def picture(self, size: int | None = None, or_thumbnail: bool = False) -> Picture:
        """Return the query's picture, or its region if the search has one.

        Args:
            size: The longest side that is wanted, in pixels. By default it is the catalog's size.
            or_thumbnail: Whether a catalogued query's thumbnail will do if its file cannot be read. When `in_bulk`, the
                thumbnail is then returned without trying the file.

        Raises:
            ImageError: The file is offline, has changed or cannot be decoded, and no thumbnail stands in for it.
            UsageError: The query has no picture, which `has_picture` tells beforehand.
        """

    def extractor(self, feature: str) -> Extractor:
        """Return the extractor of `feature`, with its fitted model if it has one.

        Raises:
            UsageError: The feature holds vectors that were supplied, and not extracted.
            PluginError: The extractor is not installed.
            StaleError: It no longer gives the values that the catalog holds.
        """

    def describe(self, feature: str, pictures: Sequence[Picture], as_parts: bool = False) -> Array:
        """Return the (n, width) raw vectors of n other pictures. It can also raise the errors of `extractor`.

        Args:
            feature: The name of a feature that is not ragged.
            pictures: The pictures, which go to the extractor at the size that they have.
            as_parts: Whether to use the extractor's `extract_parts`, and not `extract_batch`.

        Raises:
            PluginError: The extractor failed, or returned values that are not valid.
        """

    def values(self, feature: str) -> Array:
        """Return the query's raw values of `feature`, whatever its weight: (width,), or (n, width) if it is ragged.

        Unless the search or the catalog already has them, they are extracted, with the errors of `picture` and
        `describe`.
        """

    def nearest(self, descriptions: Sequence[Description], within: float = math.inf) -> list[float]:
        """Return the distance from each description to the nearest image that this search may return.

        Args:
            descriptions: Descriptions that each have every feature in `weights`.
            within: The greatest distance of interest. A smaller one is quicker. A description with no image so near
                gets infinity.
        """

    def note(self, text: str) -> None:
        """Tell the user something about this search, in one line of `text`. It goes into `Hits.notes`."""


class Stage(Plugin):
    """The base class of `Variant` and `Reranker`, the steps of a search that come before and after its strategy.

    A search names a stage with `--stage SPEC`, `stages=[spec]` or `NAME=True`. A scheme that names one as a further
    part runs it in every search, and a re-ranker may also run because it `volunteers`. `NAME=False` switches either
    off. Several threads may be inside a stage at once, so keep a search's state in local variables.

    An `ImageError` from `vary`, `study` or `rerank` fails only that query. Any other exception from them fails the
    whole search, as a `PluginError` unless it is already a `CbirError`.

    Attributes:
        name: The name that searches and schemes use.
        revision: A number to raise whenever its results would change. Saved verdicts on duplicates are then discarded.
        order: Stages with a lower order run first, though every variant runs before any re-ranker. By default 50.
        label: The words on the stage's switch in the web page, which by default are its name. A re-ranker that defines
            `volunteers` gets a switch only if it has a label.
        needs_picture: Set this to have the web page offer the switch only when the query is an image.
    """

    order: ClassVar[int] = 50
    label: ClassVar[str] = ""
    needs_picture: ClassVar[bool] = False

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        """Return whether the stage can work with a scheme that has these `features`, which are by name.

        A search that names the stage under a scheme that it does not suit raises `UsageError`.
        """
        return True


class Variant(Stage):
    """A stage that changes what is searched for. A subclass sets `name`, and defines `vary`, `weigh` or both.

    `Stage` says how a search names it, and what happens if it raises.

    Attributes:
        name: The name that searches and schemes use.
        revision: A number to raise whenever its results would change. Saved verdicts on duplicates are then discarded.
        order: Variants with a lower order run first. By default 50.
        label: The words on its switch in the web page, which by default are its name.
        needs_picture: Set this to have the web page offer the switch only when the query is an image.
    """

    _kind = "variants"

    def weigh(self, features: Mapping[str, FeatureInfo]) -> Mapping[str, float] | None:
        """Return weights by feature to use in place of the scheme's, or None to keep those, as by default.

        `features` are all those of the scheme. The weights need not sum to 1, and a feature that is left out gets none.
        The search raises `UsageError` if they are all 0, if one is for an unknown or a ragged feature, or if
        `--weights` or another variant chooses the weights too.
        """
        return None

    def vary(self, question: Question, descriptions: Sequence[Description]) -> Sequence[Description]:
        """Change the descriptions that are searched for. It runs outside the catalog's lock, so it may be slow.

        Args:
            question: The query.
            descriptions: The query's own description, or what earlier variants made of it. Each is a dict of raw
                (width,) vectors by feature. A matrix in place of a vector holds alternatives, of which the nearest
                counts.

        Returns:
            The descriptions to search with in place of these, each with every feature in `question.weights`. An image
            counts at its distance from the nearest of them. An empty result leaves the descriptions as they were.
        """
        return descriptions


class Reranker(Stage):
    """A stage that reorders the best candidates, and may say what it found. A subclass needs `name` and `rerank`.

    For each query the core calls `study`, retrieves as many candidates as `depth` asks for, and calls `rerank`. `Stage`
    says how a search names it, and what happens if it raises.

    Attributes:
        name: The name that searches and schemes use.
        revision: A number to raise whenever its results would change. Saved verdicts on duplicates are then discarded.
        order: Re-rankers with a lower order run first. By default 50.
        label: The words on its switch in the web page, which by default are its name. A re-ranker that defines
            `volunteers` gets a switch only if it has a label.
        needs_picture: Set this to have the web page offer the switch only when the query is an image.
        judges: Set this if it attaches a `match` to hits and sets `shortlist.judged`. The commands `match` and
            `duplicates` use the first such stage that suits the scheme. Before `rerank`, the core attaches the `match`
            of identical files and copies, which cannot be overruled. If those fill the hits, `rerank` is not called.
            Afterwards the core promotes every image that has a `match`, by its level.
        relative: Set this if the factor by which it scales a candidate depends on the other candidates. In a search of
            several catalogs it then only reorders each one's hits, and its changes to the distances are undone.
    """

    _kind = "rerankers"
    judges: ClassVar[bool] = False
    relative: ClassVar[bool] = False

    def volunteers(self, question: Question) -> bool:
        """Return whether the stage should run for `question` although nobody named it. By default it does not.

        The core does not check `suits` for a volunteer, so call `self.suits(question.features)` here if it matters.
        """
        return False

    def depth(self, wanted: int) -> int:
        """Return how many candidates it needs in order to pass on `wanted` hits. It must be at least `wanted`."""
        return wanted

    def study(self, question: Question) -> Any:
        """Do any slow work on `question` alone, outside the catalog's lock. `rerank` gets the result as `studied`."""

    def rerank(self, question: Question, shortlist: Shortlist, studied: Any) -> None:
        """Change the shortlist in place. It runs inside the catalog's lock, so leave what you can to `study`.

        Args:
            question: The query.
            shortlist: The candidates, of which there may be none. Afterwards the core drops those beyond the search's
                `within`, and the first k are the hits.
            studied: What `study` returned for this query, which by default is None.
        """
        raise NotImplementedError
