"""Scheme specs: parts joined by `+`, each `NAME:key=value,…`. A part is a feature, an index or a stage."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cbir_core.errors import UsageError, unknown
from cbir_core.lazy import cached_property
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.parameters import Parameter, Range, parameters_of, spell
from cbir_core.plugin.registry import NAME, Registry, split_spec

WEIGHT = Parameter("weight", Annotated[float, Range(0, 1e12)], 1.0)
_RESERVED = ("name", "metric", "weight")
DEFAULT_PRESET, DEFAULT_STRATEGY = "default", "exact"
STAGE_KINDS = ("variants", "rerankers")


@dataclass(frozen=True)
class Feature:
    """An extractor, a metric and a weight. The specs are canonical, so equal features compare equal."""

    name: str
    extractor: str
    metric: str
    weight: float

    @property
    def spec(self) -> str:
        """The feature as one part of a scheme's spec, with every parameter, its name, its metric and its weight."""
        extractor, values = split_spec(self.extractor)
        metric, metric_values = split_spec(self.metric)
        values |= {"name": self.name, "metric": metric}
        values |= {f"metric.{key}": value for key, value in metric_values.items()}
        values["weight"] = spell(self.weight)
        return f"{extractor}:" + ",".join(f"{key}={value}" for key, value in values.items())


@dataclass(frozen=True)
class Scheme:
    """A scheme as plain data, so that it can be listed and kept while its plugins are not installed.

    Attributes:
        features: Its features, in the order of the spec.
        strategy: The spec of the strategy that its searches use by default.
        indexes: The specs of the indexes that it has besides the automatic ones.
        stages: The specs of the stages that run in every search.
    """

    features: tuple[Feature, ...]
    strategy: str = DEFAULT_STRATEGY
    indexes: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()

    @property
    def spec(self) -> str:
        """The specs of the features, the indexes and the stages, joined by `+`."""
        return "+".join([*(feature.spec for feature in self.features), *self.indexes, *self.stages])

    @cached_property
    def weights(self) -> dict[str, float]:
        """The weights of the features that count by default, by name. They sum to 1."""
        return self.weigh({feature.name: feature.weight for feature in self.features})

    def weigh(self, weights: dict[str, float]) -> dict[str, float]:
        """Return `weights` scaled to sum to 1, less those that are 0. Bad names or values raise `UsageError`."""
        names = [feature.name for feature in self.features]
        for name in weights.keys() - names:
            raise unknown("feature", name, names)
        parsed = {name: WEIGHT.parse(weights.get(name, 0)) for name in names}
        total = sum(parsed.values())
        if not total:
            raise UsageError("At least one feature needs a weight above 0.")
        return {name: weight / total for name, weight in parsed.items() if weight}

    def to_json(self) -> dict[str, Any]:
        """Return the record that a catalog stores for the scheme."""
        parts = {"indexes": list(self.indexes), "stages": list(self.stages)}
        return {"features": [asdict(feature) for feature in self.features], "strategy": self.strategy} | parts

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Scheme":
        """Return the scheme of a `record` that `to_json` made."""
        features = tuple(Feature(**feature) for feature in record["features"])
        return cls(features, record["strategy"], tuple(record["indexes"]), tuple(record["stages"]))


def stage_kind(registry: Registry, spec: str) -> str | None:
    """Return "variants" or "rerankers" for the stage that `spec` names, or None if `registry` has no such stage."""
    return next((kind for kind in STAGE_KINDS if spec.partition(":")[0].strip() in registry.entries[kind]), None)


def parse_scheme(text: str, registry: Registry) -> Scheme:
    """Return the scheme that `text`, a preset's name or a spec, stands for. A bad one raises `UsageError`."""
    text, strategy = text.strip(), DEFAULT_STRATEGY
    if text in registry.entries["schemes"]:
        preset = registry.entry("schemes", text).plugin
        text, strategy = preset.spec, preset.strategy
    elif not {":", "+"} & set(text) and text not in registry.entries["extractors"] and not registry.failed:
        raise unknown("scheme", text, {*registry.entries["schemes"], *registry.entries["extractors"]})
    features: dict[str, Feature] = {}
    indexes, stages = [], []
    for part in text.split("+"):
        is_feature = split_spec(part)[0] in registry.entries["extractors"]
        if not is_feature and split_spec(part)[0] in registry.entries["indexes"]:
            indexes.append(registry.make("indexes", part).spec)
        elif not is_feature and (kind := stage_kind(registry, part)):
            stages.append(registry.make(kind, part).spec)
        else:
            feature = _parse_feature(part, registry, taken=set(features))
            features[feature.name] = feature
    scheme = Scheme(tuple(features.values()), strategy, tuple(indexes), tuple(stages))
    grids = {tuple(Extractor.installed(registry, feature.extractor).boxes()) for feature in scheme.features}
    if sum(len(grid) > 1 for grid in grids) > 1:
        raise UsageError("The tiled features of a scheme must have the same tiles.")
    scheme.weights  # noqa: B018  # refuses weights that are all 0
    return scheme


def _parse_feature(text: str, registry: Registry, taken: set[str]) -> Feature:
    kind, values = split_spec(text)
    extractor_class: type[Extractor] = registry.entry("extractors", kind).plugin
    own = parameters_of(extractor_class)
    extractor = registry.make("extractors", _join(kind, {k: v for k, v in values.items() if k in own}))
    metric_name, metric_values = split_spec(values.get("metric", extractor.metric))
    theirs = parameters_of(registry.entry("metrics", metric_name).plugin)
    for key in values.keys() - own.keys() - set(_RESERVED):
        if key.removeprefix("metric.") not in theirs:
            raise unknown(f"{kind} parameter", key, [*own, *theirs, *_RESERVED])
        metric_values[key.removeprefix("metric.")] = values[key]
    name = values.get("name") or (f"{kind}-{len(taken) + 1}" if kind in taken else kind)
    if name in taken or not NAME.fullmatch(name):
        raise UsageError(f"The feature name '{name}' is taken, or is not letters, digits and hyphens.")
    metric = registry.make("metrics", _join(metric_name, metric_values))
    weight = WEIGHT.parse(values.get("weight", int(not extractor.ragged)))
    if extractor.ragged and (weight or extractor.tiles > 1):
        raise UsageError(f"'{kind}' has no fixed length, so it takes neither a weight nor tiles.")
    return Feature(name, extractor.spec, metric.spec, weight)


def _join(name: str, values: dict[str, str]) -> str:
    return f"{name}:" + ",".join(f"{key}={value}" for key, value in values.items())
