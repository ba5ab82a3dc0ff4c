"""One catalog's statistics, lent to others so that all their distances compare."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cbir_core.errors import UsageError
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.index.prepared import Preparer
from cbir_core.index.statistics import FeatureStatistics


class Yardstick(NamedTuple):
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

    def scheme_in(self, schemes: Schemes, name: str | None) -> SchemeData:
        """The scheme of that name, or else the first, that measures what this does."""
        held = [schemes.called(name)] if name else [schemes[each] for each in schemes.store.manifest["schemes"]]
        for data in held:
            if _weights(data) == self.weights:
                return data
        raise UsageError(
            f"It has no scheme like '{self.scheme}' of {self.source}.\n"
            "Name one that all have with --scheme, or add it with `cbir scheme add`."
        )


class Rescaled(SchemeData):
    """A scheme under another catalog's statistics.

    A feature whose model was fitted on this collection keeps its own: its distances are in units of their mean too.
    """

    def __init__(self, own: SchemeData, yardstick: Yardstick) -> None:
        vars(self).update(vars(own), _prepared={})
        vars(self).pop("space", None)
        self._own, self._statistics = own, yardstick.statistics

    def prepared(self, feature: str) -> Any:
        if feature not in self._prepared:
            lent = self._statistics.get(_key(self, feature))
            rescaled: Any = lent and Preparer(self.metric(feature), lent, self.stored[feature])
            self._prepared[feature] = rescaled or self._own.prepared(feature)
        return self._prepared[feature]

    def index(self, name: str) -> Any:
        return self._own.index(name)

    def offering(self, kind: type) -> None:
        """Its clusters and bounds hold under its own statistics only."""


def _key(data: SchemeData, feature: str) -> tuple[str, str]:
    return data.stored[feature].identity, _metrics(data)[feature]


def _weights(data: SchemeData) -> dict[str, float]:
    metrics = _metrics(data)
    return {f"{data.stored[name].recipe} {metrics[name]}": round(weight, 9) for name, weight in data.weights.items()}


def _metrics(data: SchemeData) -> Mapping[str, str]:
    return {feature.name: feature.metric for feature in data.scheme.features}
