"""What a plugin subclasses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from cbir_core.arrays import Array
from cbir_core.errors import UsageError, unknown
from cbir_core.plugin.parameters import REQUIRED, Range, parameters_of, spell

if TYPE_CHECKING:
    from cbir_core.images.picture import Picture
    from cbir_core.plugin.registry import Registry
    from cbir_core.search.query import Found, Query
    from cbir_core.search.view import View

Statistics = Mapping[str, Array]
Box = tuple[float, float, float, float]
"""Left, top, width and height, as shares of the picture."""
Palette = Sequence[tuple[tuple[int, int, int], float]]
"""sRGB colours with their shares, which sum to 1."""
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


class Plugin:
    """A named part whose annotated fields are its parameters."""

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    # These describe the plugin even where a subclass annotates them.
    _attributes: ClassVar[tuple[str, ...]] = ("name", "revision", "metric")

    def __init__(self, registry: Registry | None = None, /, **values: object) -> None:
        self._registry = registry
        parameters = parameters_of(type(self))
        for key in values:
            if key not in parameters:
                raise unknown(f"{self.name} parameter", key, parameters)
        for key, parameter in parameters.items():
            value = values.get(key, parameter.default)
            if value is REQUIRED:
                raise UsageError(f"'{self.name}' needs a value for '{key}': write {self.name}:{key}=VALUE.")
            setattr(self, key, parameter.parse(value))
        self.check()

    def check(self) -> None:
        """Raise `UsageError` if the parameters do not go together. It may fill in or normalise them."""

    def color_space(self, name: str) -> ColorSpace:
        """An installed colour space, for `check` to look at."""
        from cbir_core.plugin.registry import load_registry

        return (self._registry or load_registry()).color_space(name)

    @property
    def settings(self) -> dict[str, str]:
        """Every parameter, spelt out, so that a default which changes later changes no catalog."""
        return {key: spell(getattr(self, key)) for key in sorted(parameters_of(type(self)))}

    @property
    def spec(self) -> str:
        values = ",".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.name}:{values}" if values else self.name

    def __repr__(self) -> str:
        return f"<{self.spec}>"


@dataclass(frozen=True)
class Channel:
    """One plane of a colour space. A `category` plane holds whole numbers from 0 to `high`."""

    name: str
    low: float
    high: float
    role: Literal["hue", "saturation", "intensity", "category"] | None = None


class ColorSpace(Plugin):
    channels: ClassVar[tuple[Channel, ...]]

    def convert(self, picture: Picture) -> ArrayLike:
        """The picture as height × width × channels."""
        raise NotImplementedError

    def channel(self, role: str) -> int | None:
        """The position of the channel with this role, if there is one."""
        return next((at for at, channel in enumerate(self.channels) if channel.role == role), None)

    def intensity(self, picture: Picture) -> tuple[Array, Channel]:
        """The plane that stands for lightness."""
        at = self.channel("intensity")
        if at is None:
            raise UsageError(
                f"The colour space '{self.name}' has no intensity channel, which this extractor needs.\n"
                "Choose one that has, such as gray, hsv or lab."
            )
        return picture.to(self.name)[..., at], self.channels[at]

    def hueless(self, planes: Array) -> Array:
        """Where the hue means nothing: by default, where saturation is zero."""
        at = self.channel("saturation")
        return np.zeros(planes.shape[:2], bool) if at is None else planes[..., at] <= self.channels[at].low


class Extractor(Plugin):
    metric: str = "l2"
    """The metric of a feature that names none."""
    heavy: ClassVar[bool] = False
    """Run in the main process only, in batches: for a model that should be loaded once."""
    varies_with: ClassVar[tuple[str, ...]] = ("light", "pose")
    """Which retakes of a phone photo are worth extracting."""

    tiles: Annotated[int, Range(1, 4)] = 1

    def extract(self, picture: Picture) -> ArrayLike:
        """A vector whose length depends on the parameters alone."""
        raise NotImplementedError

    def extract_batch(self, pictures: Sequence[Picture]) -> ArrayLike:
        """One row a picture. Override it where a batch is faster."""
        return [np.ravel(self.extract(picture)) for picture in pictures]

    def boxes(self) -> list[Box]:
        """The parts that each get a vector: the whole, then overlapping grids up to tiles × tiles."""
        boxes = [WHOLE]
        for across in range(2, self.tiles + 1):
            side = 2 / (across + 1)
            starts = [step * side / 2 for step in range(across)]
            boxes += [(left, top, side, side) for top in starts for left in starts]
        return boxes

    def supplied_width(self) -> int | None:
        """For an extractor that reads no pictures: the length of the vectors that users supply."""
        return None

    def from_text(self, text: str) -> ArrayLike:
        """Optional: the vector of a picture that the words describe."""
        raise NotImplementedError

    def from_palette(self, palette: Palette) -> ArrayLike:
        """Optional: the vector of a picture in these colours."""
        raise NotImplementedError

    def to_palette(self, vector: Array) -> Palette:
        """Optional: the dominant colours that a vector records, largest first."""
        raise NotImplementedError

    def can(self, method: str) -> bool:
        """Whether the extractor has one of the optional methods."""
        return getattr(type(self), method) is not getattr(Extractor, method)


class Metric(Plugin):
    euclidean: ClassVar[bool] = False
    """The distance is the L2 norm between prepared vectors, which unlocks the fast paths."""

    def fit(self, vectors: Array) -> Statistics:
        """Arrays to store, learnt from a sample of one or more raw vectors."""
        return {}

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        """Raw rows as `distances` wants them. Besides its own, it gets min, max, mean and variance."""
        return vectors

    def distances(self, query: Array, vectors: Array) -> Array:
        """From one prepared vector to each prepared row."""
        difference = vectors - query
        return np.sqrt(np.vecdot(difference, difference))

    def center(self, vectors: Array, weights: Array) -> Array:
        """The prepared vector that stands for these rows. The weights sum to 1."""
        return weights @ vectors

    def typical_distance(self, vectors: Array) -> float:
        """A guess at the distance of unrelated images, for a catalog too small to measure it."""
        guess = float(np.mean([self.distances(row, np.zeros_like(row)[None])[0] for row in vectors[:8]]))
        return guess if guess > 0 else 1.0


class Strategy(Plugin):
    def search(self, query: Query, view: View) -> Found:
        """Allowed rows that include the `query.k` best. The core sorts, cuts and applies `within`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Preset:
    """A scheme with a name, as `cbir_schemes` returns it."""

    name: str
    spec: str
    description: str = ""
    strategy: str = "exact"


def summary(plugin: Any) -> str:
    """The one-line description of a plugin class or preset."""
    text = plugin.description if isinstance(plugin, Preset) else plugin.__doc__
    return (text or "").strip().partition("\n")[0]
