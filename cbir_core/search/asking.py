"""From a request and its samples to the one query that strategies answer."""

import functools

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Images, State
from cbir_core.collection.paths import listed
from cbir_core.collection.places import Places
from cbir_core.errors import UsageError
from cbir_core.extraction.vectors import checked
from cbir_core.index.index import Index
from cbir_core.plugin.registry import blame
from cbir_core.search.examples import Sample
from cbir_core.search.hits import capable
from cbir_core.search.request import Request
from cbir_core.search.syntax import parse_colors


def weights_for(index: Index, request: Request) -> dict[str, float]:
    scheme = index.scheme
    if request.weights is not None:
        # Naming only what to leave out, as in color=0, keeps the rest.
        return scheme.weigh(({} if any(request.weights.values()) else scheme.weights) | dict(request.weights))
    if request.pattern:
        option, names = "--pattern", {"pattern"} & index.features.keys()
    elif request.colors is not None:
        option, names = "--colors", set(capable(index, "from_palette"))
    elif request.text is not None:
        option, names = "--text", set(capable(index, "from_text"))
    else:
        return scheme.weights
    if not names:
        able = "siglip" if option == "--text" else "default"
        raise UsageError(f"The scheme '{index.name}' has no feature for {option}; the '{able}' scheme has.")
    return scheme.weigh({name: scheme.weights.get(name, 1) for name in names})


def described(index: Index, request: Request, weights: dict[str, float]) -> list[Sample]:
    """The sample for a palette or for words, if the request has either."""
    if request.colors is None and request.text is None:
        return []
    vectors = {}
    for name in weights:
        feature = index.features[name]
        extractor = feature.extractor(index.registry)
        if request.colors is not None:
            call = functools.partial(extractor.from_palette, parse_colors(request.colors))
        else:
            call = functools.partial(extractor.from_text, request.text or "")
        vectors[name] = checked(extractor, call, 1, feature.width)[0]
    return [Sample(vectors)]


def stacked(index: Index, name: str, samples: list[Sample]) -> Array:
    return index.prepared(name).prepare(np.vstack([sample.vectors[name] for sample in samples]))


def centered(index: Index, name: str, liked: list[Sample]) -> Array:
    """The metric's centre of the liked samples: one for each alternative of the first."""
    prepared, first = index.prepared(name), liked[0].vectors[name]
    if len(liked) == 1:
        return prepared.prepare(first[None])[0] if first.ndim == 1 else prepared.prepare(first)
    others, shares = stacked(index, name, liked[1:]), np.full(len(liked), 1 / len(liked), np.float32)
    with blame(prepared.metric.name):
        centers = [
            prepared.metric.center(np.vstack([each, others]), shares) for each in stacked(index, name, liked[:1])
        ]
    return np.array(centers if first.ndim == 2 else centers[0], np.float32)


def allowed_images(index: Index, request: Request, unliked: list[Sample]) -> Array | None:
    folders = [] if request.under is None else listed(request.under)
    if not folders and not unliked:
        return None
    images = Images.of(index.store)
    allowed, places = np.full(len(images), not folders), Places(images.roots)
    for folder in folders:
        names = places.names(folder)
        rows = np.concatenate([images.under(name) for name in names])
        if not (images.state[rows] == State.PRESENT).any():
            raise UsageError(f"The catalog has no images under {names[0]}.")
        allowed[rows] = True
    for twins in images.with_digests({sample.digest for sample in unliked if sample.digest}).values():
        allowed[twins] = False
    return allowed
