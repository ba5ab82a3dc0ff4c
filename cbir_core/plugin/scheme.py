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
        extractor, values = split_spec(self.extractor)
        metric, metric_values = split_spec(self.metric)
        values |= {"name": self.name, "metric": metric}
        values |= {f"metric.{key}": value for key, value in metric_values.items()}
        values["weight"] = spell(self.weight)
        return f"{extractor}:" + ",".join(f"{key}={value}" for key, value in values.items())


@dataclass(frozen=True)
class Scheme:
    """Plain data: a scheme can be listed and kept while its plugins are away."""

    features: tuple[Feature, ...]
    strategy: str = DEFAULT_STRATEGY
    indexes: tuple[str, ...] = ()
    """Besides the automatic ones."""
    stages: tuple[str, ...] = ()
    """Those that every search runs."""

    @property
    def spec(self) -> str:
        return "+".join([*(feature.spec for feature in self.features), *self.indexes, *self.stages])

    @cached_property
    def weights(self) -> dict[str, float]:
        """The features that count by default, with weights that sum to 1."""
        return self.weigh({feature.name: feature.weight for feature in self.features})

    def weigh(self, weights: dict[str, float]) -> dict[str, float]:
        """Check and normalise weights. A feature that is not named gets none."""
        names = [feature.name for feature in self.features]
        for name in weights.keys() - names:
            raise unknown("feature", name, names)
        parsed = {name: WEIGHT.parse(weights.get(name, 0)) for name in names}
        total = sum(parsed.values())
        if not total:
            raise UsageError("At least one feature needs a weight above 0.")
        return {name: weight / total for name, weight in parsed.items() if weight}

    def to_json(self) -> dict[str, Any]:
        parts = {"indexes": list(self.indexes), "stages": list(self.stages)}
        return {"features": [asdict(feature) for feature in self.features], "strategy": self.strategy} | parts

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Scheme":
        features = tuple(Feature(**feature) for feature in record["features"])
        return cls(features, record["strategy"], tuple(record["indexes"]), tuple(record["stages"]))


def stage_kind(registry: Registry, spec: str) -> str | None:
    return next((kind for kind in STAGE_KINDS if spec.partition(":")[0].strip() in registry.entries[kind]), None)


def parse_scheme(text: str, registry: Registry) -> Scheme:
    """A preset's name or a spec as a scheme."""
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
