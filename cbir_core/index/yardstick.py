"""One catalog's statistics, lent to others so that all their distances compare.

A distance depends on its catalog's statistics. So each catalog chooses candidates by its own index, and
`Retriever.rescored` measures them again under the statistics of the catalog with the most images. Even under `exact` a
miss is thus possible, though unlikely. The candidates are ranked by their weighted distance, even if `reciprocal` chose
them.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from cbir_core.errors import UsageError
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.index.prepared import Preparer
from cbir_core.index.statistics import FeatureStatistics
from cbir_core.plugin.metric import Space


class Yardstick(NamedTuple):
    """The statistics of one scheme, by which other catalogs can measure their distances."""

    source: str
    """The catalog that it is from."""
    scheme: str
    fit: str | None
    weights: dict[str, float]
    """By the `recipe` of each feature that counts."""
    statistics: dict[tuple[str, str], FeatureStatistics]
    """By each feature's `identity` and metric."""

    @classmethod
    def of(cls, data: SchemeData) -> "Yardstick":
        statistics = {_key(data, name): data.prepared(name).statistics for name in data.comparable()}
        return cls(str(data.store.path), data.name, data.fit_id, _weights(data), statistics)

    def applied_to(self, data: SchemeData) -> SchemeData:
        """Return the scheme as it is when measured by these statistics."""
        return data if self.fit and self.fit == data.fit_id else cast(SchemeData, _UnderYardstick(data, self))

    def scheme_in(self, schemes: Schemes, name: str | None) -> SchemeData:
        """Return the scheme of that name, or else the first, that measures what this does."""
        held = [schemes.called(name)] if name else [schemes[each] for each in schemes.store.manifest["schemes"]]
        for data in held:
            if _weights(data) == self.weights:
                return data
        raise UsageError(
            f"It has no scheme like '{self.scheme}' of {self.source}.\n"
            "Name one that all have with --scheme, or add it with `cbir scheme add`."
        )


class _UnderYardstick:
    """A `Dataset` that measures by another catalog's statistics, and is otherwise the scheme that it wraps.

    A feature whose model was fitted on this collection keeps its own, since its distances are in units of their mean.
    """

    def __init__(self, own: SchemeData, yardstick: Yardstick) -> None:
        self._own, self._statistics, self._prepared = own, yardstick.statistics, dict[str, Preparer]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def prepared(self, feature: str) -> Preparer:
        if feature not in self._prepared:
            own, lent = self._own, self._statistics.get(_key(self._own, feature))
            rescaled = lent and Preparer(own.metric(feature), lent, own.stored[feature])
            self._prepared[feature] = rescaled or own.prepared(feature)
        return self._prepared[feature]

    @property
    def space(self) -> Space:
        return Space({name: self.prepared(name) for name in self.weights}, self.weights, self.tiles)

    def offering(self, kind: type) -> None:
        """Offer no clusters or bounds, since those hold under the scheme's own statistics only."""


def _key(data: SchemeData, feature: str) -> tuple[str, str]:
    return data.stored[feature].identity, _metrics(data)[feature]


def _weights(data: SchemeData) -> dict[str, float]:
    metrics = _metrics(data)
    return {f"{data.stored[name].recipe} {metrics[name]}": round(weight, 9) for name, weight in data.weights.items()}


def _metrics(data: SchemeData) -> Mapping[str, str]:
    return {feature.name: feature.metric for feature in data.scheme.features}
