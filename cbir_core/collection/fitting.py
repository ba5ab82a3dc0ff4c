"""Fits the models of the extractors that learn from the collection."""

import contextlib
import os
from collections.abc import Collection

import numpy as np

from cbir_core.arrays import Array, sample
from cbir_core.collection.features import StoredFeature, stored_features
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.schemes import discard_derived
from cbir_core.errors import PluginError, StaleError
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.fingerprint import fingerprint, fit_model
from cbir_core.extraction.pipeline import outcomes
from cbir_core.extraction.task import Job, Task
from cbir_core.observer import Observer
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store

_GROWTH = 2


def fit_models(
    store: Store, registry: Registry, new: Collection[str], executor: Executor, timeout: float, observer: Observer
) -> None:
    """Fit those that are due, on a sample of the catalog's files and the `new` ones. Their values become absent."""
    with store:
        wanting = [each for feature in stored_features(store) for each in _wanting(feature, registry)]
        if not wanting:
            return
        images, size = Images.of(store), store.manifest["size"]
        rows = images.having(State.PRESENT)
        known = images.paths(rows[images.root[rows] != NO_ROOT])
    for feature, extractor in wanting:
        fitted_on = feature.record.get("fitted_on", 0)
        if len(known) + len(new) < max(min(_GROWTH * fitted_on, extractor.fit_images), 1):
            continue
        reachable = list(filter(os.path.exists, known))
        if fitted_on and len(reachable) < len(known):
            continue  # the others would lose their values
        paths = sample(np.array(sorted({*reachable, *new}), object), extractor.fit_images)
        with store:
            before = StoredFeature(store, feature.spec).fingerprint()
        task = Task(registry, size, {feature.spec: before}, frozenset([feature.spec] * extractor.heavy), training=True)
        data: list[Array] = []
        with contextlib.closing(
            outcomes(task, [Job(path, (feature.spec,)) for path in paths], executor, timeout)
        ) as run:
            for done, outcome in enumerate(run, 1):
                data += outcome.vectors.values()
                observer.progress(f"Fitting '{extractor.name}'", done, len(paths))
        if data:
            made_by = fingerprint(extractor, registry, before.probe_size, fit_model(extractor, data))
            with store.transaction():
                discard_derived(store, feature.spec)
                StoredFeature.create(store, registry, feature.spec, made_by).record["fitted_on"] = len(paths)


def _wanting(feature: StoredFeature, registry: Registry) -> list[tuple[StoredFeature, Extractor]]:
    """A model that saw fewer images than it asks for is fitted again whenever the collection has doubled."""
    with contextlib.suppress(PluginError, StaleError):
        extractor = feature.extractor(registry)
        if extractor.can("fit") and feature.record.get("fitted_on", 0) < extractor.fit_images:
            feature.verified(registry)
            return [(feature, extractor)]
    return []
