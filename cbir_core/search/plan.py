"""What a request asks of a scheme: which stages run, which features count, and which images may be returned."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Images, State
from cbir_core.collection.roots import Places
from cbir_core.errors import CbirError, UsageError, unknown
from cbir_core.fields.conditions import select
from cbir_core.images.palettes import parse_colors
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.paths import listed
from cbir_core.plugin.dataset import FeatureInfo
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.registry import Registry, blame
from cbir_core.plugin.scheme import DEFAULT_PRESET, STAGE_KINDS, parse_scheme, stage_kind
from cbir_core.plugin.stages import Question, Reranker, Stage, Variant
from cbir_core.search.examples import Example
from cbir_core.search.request import Request
from cbir_core.search.verify import NoJudge

_COLORS_BESIDE_WORDS = 0.05


class Plan:
    """All that the queries of one request share. It is made inside a snapshot, and may outlast it."""

    def __init__(self, schemes: Schemes, request: Request, has_image: bool) -> None:
        request.check(has_image)
        name, has_words = request.scheme, request.text is not None
        data = request.yardstick.scheme_in(schemes, name) if request.yardstick else schemes.called(name, has_words)
        self.request, self.has_image, self.store, self.features = request, has_image, data.store, data.features
        self._schemes, self._name = schemes, data.name
        self._extractors: dict[str, Extractor] = {}
        self.named = _named_stages(data, request)
        """The stages that the user or the scheme asked for, by name."""
        self.variants = [stage for stage in self.named.values() if isinstance(stage, Variant)]
        self._rerankers = [stage for stage in self.named.values() if isinstance(stage, Reranker)]
        self._volunteers = data.store.derive(_volunteers, data.registry, (*self.named, *request.switches))
        self.weights, self.given = _weights(data, request, self.variants, has_image)
        """`given` are the features that colours or words describe."""
        self.blends = has_image and has_words
        """Whether the words are to change the image's vectors."""
        self.reweighted = self.weights != data.weights or bool(self.given)
        self.palette = None if request.colors is None else parse_colors(request.colors)
        marked = tuple([Example.of(data, each, self.weights) for each in (*request.like, *request.unlike)])
        self.likes, self.unlikes = marked[: len(request.like)], marked[len(request.like) :]
        self.notes = selection.notes if (selection := select(data.store, request.where)) else ()

    @property
    def data(self) -> SchemeData:
        """The scheme in the current snapshot."""
        return self._schemes[self._name]

    def rerankers(self, question: Question) -> list[Reranker]:
        """Return the re-rankers that were named and those that volunteer for this question, in their order."""
        chosen = self._rerankers
        try:
            for stage in self._volunteers:
                if stage.volunteers(question):
                    chosen = sorted([*chosen, stage], key=lambda each: each.order)
        except BaseException:
            with blame(stage.name):  # only now, since a batch comes here for every query
                raise
        return chosen

    def extractor(self, feature: str) -> Extractor:
        """Return the feature's extractor, once it is known to give the vectors that the catalog holds."""
        if feature not in self._extractors:
            with self.store:
                stored = self.data.stored[feature]
                if stored.is_supplied:
                    raise UsageError(
                        f"The feature '{feature}' holds vectors made elsewhere: search with a vector, or with an image "
                        "or name that has one."
                    )
                self._extractors[feature] = stored.runnable(self._schemes.registry)
        return self._extractors[feature]


def allowed_images(data: SchemeData, request: Request, unliked: Sequence[Example] = ()) -> Array | None:
    """Return a mask of the images that pass the request's filters and are not unliked, or None if all do."""
    folders = [] if request.under is None else listed(request.under)
    selection = select(data.store, request.where)
    if not folders and not unliked:
        return selection.mask if selection else None
    images = Images.of(data.store)
    allowed = np.full(len(images), not folders)
    for folder in folders:
        if not len(rows := images_under(images, folder)):
            raise UsageError(f"The catalog has no images under {Places(images.roots).names(folder)[0]}.")
        allowed[rows] = True
    for twins in images.with_digests({each.digest for each in unliked if each.digest}).values():
        allowed[twins] = False
    return allowed & selection.mask if selection else allowed


def images_under(images: Images, folder: str) -> Array:
    """Return the rows of the images that are present in a folder, under any of its names."""
    rows = np.concatenate([images.under(name) for name in Places(images.roots).names(folder)])
    rows = images.books.with_later(rows)
    return rows[images.state[rows] == State.PRESENT]


def offered_stages(data: SchemeData) -> list[str]:
    stages = (stage for kind in STAGE_KINDS for stage in data.registry.plugins(kind))
    return [stage.name for stage in stages if _suits(stage, data.features)]


def judge_of(data: SchemeData) -> Reranker | None:
    """Return the re-ranker that gives levels of match under this scheme, if any suits it."""
    judges = (stage for stage in data.registry.plugins("rerankers") if stage.judges)
    return next((stage for stage in judges if _suits(stage, data.features)), None)


def require_judge(data: SchemeData) -> Reranker:
    if judge := judge_of(data):
        return judge
    judges = [stage for stage in data.registry.plugins("rerankers") if stage.judges]
    raise _lacking(data, "--match", lambda infos, _: any(_suits(stage, infos) for stage in judges))


def _volunteers(_: object, registry: Registry, decided: tuple[str, ...]) -> list[Reranker]:
    others = (each for each in registry.plugins("rerankers") if each.name not in decided)
    return [each for each in others if type(each).volunteers is not Reranker.volunteers]


def _suits(stage: Stage, features: Mapping[str, FeatureInfo]) -> bool:
    with blame(stage.name):
        return stage.suits(features)


def _named_stages(data: SchemeData, request: Request) -> dict[str, Stage]:
    registry = data.registry
    stages: dict[str, Stage] = {}
    for spec in [*request.switches, *data.scheme.stages, *request.stages]:
        if (kind := stage_kind(registry, spec)) is None:
            choices = [name for kind in STAGE_KINDS for name in registry.entries[kind]]
            raise unknown("search option or stage", spec.partition(":")[0], choices)
        stage = registry.make(kind, spec)
        if request.switches.get(stage.name, True):
            if not _suits(stage, data.features):
                raise _lacking(data, f"--{stage.name}", lambda infos, _, stage=stage: _suits(stage, infos))  # type: ignore[misc]
            stages[stage.name] = stage
    if request.verdict_only:
        judge = judge_of(data) or NoJudge()
        stages.setdefault(judge.name, judge)
    return dict(sorted(stages.items(), key=lambda item: item[1].order)) if stages else stages


def _weights(
    data: SchemeData, request: Request, variants: list[Variant], has_image: bool
) -> tuple[Mapping[str, float], list[str]]:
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
    if has_image and request.text is not None:  # a model's vector loses the picture's colours under the words
        colors = (name for name in data.capable("from_palette") if data.has(name).any())
        choices["--text"] = dict.fromkeys(colors, _COLORS_BESIDE_WORDS) | dict.fromkeys(given, 1)
    if has_image and request.colors is not None:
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
    """Return the error for an option that the scheme cannot serve. It names a preset that can."""
    presets = [name for name in data.registry.entries["schemes"] if _preset_is(able, name, data.registry)]
    if data.name in presets:
        return UsageError(f"The scheme '{data.name}' has no feature for {option} yet.\nRun `cbir scheme refresh`.")
    held = [name for name in presets if name in data.store.manifest["schemes"]]
    name = next(iter(held or sorted(presets, key=lambda name: name != DEFAULT_PRESET)), None)
    remedy = f"use --scheme {name}" if held else f"run `cbir scheme add {name}`"
    hint = f"; the '{name}' scheme has: {remedy}" if name else ""
    return UsageError(f"The scheme '{data.name}' has no feature for {option}{hint}.")


def _preset_is(able: Callable[[dict[str, FeatureInfo], list[Extractor]], Any], name: str, registry: Registry) -> bool:
    with contextlib.suppress(CbirError):
        features = parse_scheme(name, registry).features
        extractors = {each.name: Extractor.installed(registry, each.extractor) for each in features}
        infos = {name: FeatureInfo(each.name, 0, each.ragged) for name, each in extractors.items()}
        return bool(able(infos, list(extractors.values())))
    return False
