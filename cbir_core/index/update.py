"""Keeps a scheme's statistics and indexes in step with its features: a little at a time, or all anew."""

import contextlib
import graphlib
import json
import os
from collections.abc import Mapping

import numpy as np

from cbir_core.arrays import NO_ROWS
from cbir_core.collection.schemes import discard_derived
from cbir_core.errors import CbirError, PluginError, UsageError, unknown
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.index.statistics import fit_statistics
from cbir_core.observer import Observer
from cbir_core.plugin.dataset import Backlog
from cbir_core.plugin.index import Index
from cbir_core.plugin.parameters import parameters_of, spell
from cbir_core.plugin.registry import blame, split_spec
from cbir_core.store.manifest import FitRecord

_SMALL_CATALOG, _REFIT_SHARE, _LARGE_REFIT_SHARE = 50_000, 0.5, 3
"""Refit once such a share of the fitted images has changed, so that a refit costs a constant for each change."""
_ROWS_A_CHANGE = 500
"""About what an update reads for each change. Past the size of the catalog, one pass over it is cheaper."""


def update(schemes: Schemes, name: str, observer: Observer) -> int:
    """Inside a transaction, catch up with the features. Returns how many images were relocated."""
    data = schemes[name]
    fit, changes = data.record.get("fit"), sum(map(len, data.backlog))
    unfitted = any(not data.is_fitted(feature) for feature in data.comparable())
    if fit is None or unfitted or _is_outgrown(fit, changes, data.count):
        if fit or data.count:
            refit(schemes, name, observer)
        return 0
    fit["changes"] += changes
    if changes * _ROWS_A_CHANGE > data.count:
        data.load_vectors(data.weights, spill=True)
    return _update_indexes(data, data.backlog, observer)


def _is_outgrown(fit: FitRecord, changes: int, count: int) -> bool:
    """A large catalog's statistics have settled, and its tree keeps its shape by splitting."""
    share = _LARGE_REFIT_SHARE if min(fit["images"], count) >= _SMALL_CATALOG else _REFIT_SHARE
    return fit["changes"] + changes > share * fit["images"]


def refit(schemes: Schemes, name: str, observer: Observer) -> None:
    """Inside a transaction, fit the statistics and build every index from the stored values."""
    discard_derived(schemes.store, only=name)
    data = schemes[name]
    if not data.count:
        return
    observer.progress(f"Indexing '{name}'", 0, data.count)
    revisions = {feature: data.metric(feature).revision for feature in data.comparable()}
    for feature in revisions:
        statistics = fit_statistics(data.stored[feature], data.metric(feature), np.flatnonzero(data.has(feature)))
        statistics.save(data.store, f"{data.group}/statistics/{feature}")
    data.record["fit"] = {"id": os.urandom(8).hex(), "metrics": revisions, "images": data.count, "changes": 0}
    data.store.add(f"{data.group}/version", np.uint32, page_rows=8192)
    _update_indexes(data, Backlog(NO_ROWS, np.flatnonzero(data.covered)), observer)


def configure(data: SchemeData, options: Mapping[str, object]) -> None:
    """Give each option to the indexes that have such a parameter. Their others go back to what the scheme says."""
    indexes = _wanted(data, as_declared=True)
    known = {key for index in indexes for key in parameters_of(type(index))}
    for key in options.keys() - known:
        raise unknown("index option", key, known)
    for index in indexes:
        values = index.settings | {key: spell(options[key]) for key in options.keys() & index.settings.keys()}
        spec = Index.installed(data.registry, f"{index.name}:" + ",".join(map("=".join, values.items()))).spec
        data.record["indexes"][index.name] = {"spec": spec, "revision": None, "notes": {}}


def _wanted(data: SchemeData, as_declared: bool = False) -> list[Index]:
    """The installed indexes of this scheme, each after those that it follows."""
    specs = {index.name: index.spec for index in data.registry.plugins("indexes") if index.automatic}
    specs |= {split_spec(spec)[0]: spec for spec in data.scheme.indexes}
    if not as_declared:
        specs |= {name: record["spec"] for name, record in data.record["indexes"].items() if name in specs}
    indexes = {}
    for name, spec in specs.items():
        with contextlib.suppress(CbirError):  # it is built when its plugin returns
            indexes[name] = Index.installed(data.registry, spec)
    order = graphlib.TopologicalSorter({name: index.follows for name, index in indexes.items()}).static_order()
    return [indexes[name] for name in order if name in indexes]


def _update_indexes(data: SchemeData, change: Backlog, observer: Observer) -> int:
    changed, relocated = any(map(len, change)), 0
    current: set[str] = set()
    rebuilt: set[str] = set()
    for index in _wanted(data):
        stale = not data.built(index.name) or not rebuilt.isdisjoint(index.follows)
        try:
            with blame(index.name):
                if not current.issuperset(index.follows) or not index.suits(data):
                    continue
                if stale or (changed and type(index).update is Index.update):
                    rebuilt.add(index.name)
                    _build(data, index, observer)
                elif changed:
                    relocated += index.update(data, data.storage(index.name, lambda _: None), change) or 0
                json.dumps(data.record["indexes"][index.name], allow_nan=False)
            current.add(index.name)
        except (PluginError, UsageError) as error:
            refused = isinstance(error, UsageError)
            observer.notice(f"The plugin '{index.name}' failed: {error}" if refused else str(error))
            _unbuild(data, index.name, keep_notes=False)
        data.close_indexes()
    if changed:
        for name in data.record["indexes"].keys() - current:
            _unbuild(data, name)
        held = data.store[f"{data.group}/version"]
        held.extend_to(len(data.covered))
        held[change.leaving] = 0
        held[change.joining] = data.versions()[change.joining]
    return relocated


def _build(data: SchemeData, index: Index, observer: Observer) -> None:
    record = data.record["indexes"].setdefault(index.name, {"spec": index.spec, "revision": None, "notes": {}})
    _unbuild(data, index.name)
    data.load_vectors(data.weights, spill=True)

    def progress(share: float) -> None:
        observer.progress(f"Building the {index.name} of '{data.name}'", round(share * data.count), data.count)

    index.build(data, data.storage(index.name, progress), np.flatnonzero(data.covered))
    progress(1)
    record["revision"] = index.revision


def _unbuild(data: SchemeData, name: str, keep_notes: bool = True) -> None:
    data.store.drop(f"{data.group}/{name}/")
    if record := data.record["indexes"].get(name):
        record["revision"], record["notes"] = None, record["notes"] if keep_notes else {}
