"""What a request asks of a scheme: which stages run, and which features count."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from cbir_core.errors import CbirError, UsageError, unknown
from cbir_core.index.dataset import SchemeData
from cbir_core.plugin.dataset import FeatureInfo
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.registry import Registry, blame
from cbir_core.plugin.scheme import DEFAULT_PRESET, STAGE_KINDS, parse_scheme, stage_kind
from cbir_core.plugin.stages import Question, Reranker, Stage, Variant
from cbir_core.search.request import Request


class Plan:
    def __init__(self, data: SchemeData, request: Request) -> None:
        self._data, self._switches = data, request.switches
        self.named = _named_stages(data, request) if request.switches or request.stages or data.scheme.stages else {}
        """The stages that the user or the scheme asked for."""
        self.variants = [stage for stage in self.named.values() if isinstance(stage, Variant)]
        self.weights, self.given = _weights(data, request, self.variants)
        """`given` are the features that colours or words describe."""

    def rerankers(self, question: Question) -> list[Reranker]:
        chosen = [stage for stage in self.named.values() if isinstance(stage, Reranker)]
        for stage in self._data.registry.plugins("rerankers"):
            if stage.name not in self.named and stage.name not in self._switches:
                with blame(stage.name):
                    if stage.volunteers(question):
                        chosen.append(stage)
        return sorted(chosen, key=lambda stage: stage.order)


def offered_stages(data: SchemeData) -> list[str]:
    stages = (stage for kind in STAGE_KINDS for stage in data.registry.plugins(kind))
    return [stage.name for stage in stages if _suits(stage, data.features)]


def judge_of(data: SchemeData) -> Reranker | None:
    """The re-ranker that gives levels of match under this scheme."""
    judges = (stage for stage in data.registry.plugins("rerankers") if stage.judges)
    return next((stage for stage in judges if _suits(stage, data.features)), None)


def require_judge(data: SchemeData) -> Reranker:
    if judge := judge_of(data):
        return judge
    judges = [stage for stage in data.registry.plugins("rerankers") if stage.judges]
    raise _lacking(data, "--match", lambda infos, _: any(_suits(stage, infos) for stage in judges))


def _suits(stage: Stage, features: Mapping[str, FeatureInfo]) -> bool:
    with blame(stage.name):
        return stage.suits(features)


def _named_stages(data: SchemeData, request: Request) -> dict[str, Stage]:
    registry, stages = data.registry, {}
    for spec in [*request.switches, *data.scheme.stages, *request.stages]:
        if (kind := stage_kind(registry, spec)) is None:
            choices = [name for kind in STAGE_KINDS for name in registry.entries[kind]]
            raise unknown("search option or stage", spec.partition(":")[0], choices)
        stage: Stage = registry.make(kind, spec)
        if request.switches.get(stage.name, True):
            if not _suits(stage, data.features):
                raise _lacking(data, f"--{stage.name}", lambda infos, _, stage=stage: _suits(stage, infos))  # type: ignore[misc]
            stages[stage.name] = stage
    return dict(sorted(stages.items(), key=lambda item: item[1].order))


def _weights(data: SchemeData, request: Request, variants: list[Variant]) -> tuple[Mapping[str, float], list[str]]:
    choices: dict[str, Mapping[str, float]] = {}
    for variant in variants:
        with blame(variant.name):
            if (weights := variant.weigh(data.features)) is not None:
                choices[f"--{variant.name}"] = weights
    if request.weights is not None:
        # Naming only what to leave out, as in color=0, keeps the rest.
        choices["--weights"] = {**({} if any(request.weights.values()) else data.weights), **request.weights}
    for option, method, text in (("--colors", "from_palette", request.colors), ("--text", "from_text", request.text)):
        if text is not None:
            choices[option] = {name: data.weights.get(name, 1) for name in data.capable(method)}
            if not choices[option]:
                raise _lacking(data, option, lambda _, extractors, m=method: any(each.can(m) for each in extractors))  # type: ignore[misc]
    if not choices:
        return data.weights, []
    given = [*choices.get("--colors", ()), *choices.get("--text", ())]
    if request.image is not None and request.colors is not None:
        # The picture then supplies some features, and the colours the others.
        halves = [data.scheme.weigh(dict(choices.pop(option))) for option in [*choices][-2:] if option != "--weights"]
        if len(halves) < 2 or halves[0].keys() & halves[1].keys():
            raise UsageError("An image and --colors cannot be combined, except with --pattern.")
        choices["--colors"] = halves[0] | halves[1]
    if len(choices) > 1:
        raise UsageError(f"{' and '.join(choices)} each choose the features: give one of them.")
    weights = data.scheme.weigh(dict(*choices.values()))
    for name in (name for name in weights if data.features[name].ragged):
        raise UsageError(f"The feature '{name}' has no distance, so it cannot be given a weight.")
    return weights, given


def _lacking(
    data: SchemeData, option: str, able: Callable[[dict[str, FeatureInfo], list[Extractor]], Any]
) -> UsageError:
    """The error for an option that the scheme cannot serve, with a preset that can."""
    presets = [name for name in data.registry.entries["schemes"] if _preset_is(able, name, data.registry)]
    if data.name in presets:
        return UsageError(f"The scheme '{data.name}' has no feature for {option} yet.\nRun `cbir scheme refresh`.")
    hint = f"; the '{DEFAULT_PRESET if DEFAULT_PRESET in presets else presets[0]}' scheme has" if presets else ""
    return UsageError(f"The scheme '{data.name}' has no feature for {option}{hint}.")


def _preset_is(able: Callable[[dict[str, FeatureInfo], list[Extractor]], Any], name: str, registry: Registry) -> bool:
    with contextlib.suppress(CbirError):
        features = parse_scheme(name, registry).features
        extractors = {each.name: Extractor.installed(registry, each.extractor) for each in features}
        infos = {name: FeatureInfo(each.name, 0, each.ragged) for name, each in extractors.items()}
        return bool(able(infos, list(extractors.values())))
    return False
