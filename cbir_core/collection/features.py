"""Each extractor's stored values, keyed by its spec, with a record of the code that made them."""

import enum
import itertools
from collections.abc import Sequence

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import TABLE
from cbir_core.errors import CbirError, PluginError, StaleError
from cbir_core.extraction.fingerprint import Fingerprint, FittedModel, installed_revision, runnable
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.registry import Registry
from cbir_core.store.column import Column
from cbir_core.store.ragged import Ragged
from cbir_core.store.store import Store


class Status(enum.IntEnum):
    ABSENT = 0
    DONE = 1
    FAILED = 2


class StoredFeature:
    """For each image a matrix: (tiles, width), or (any number, width) if `ragged`. Valid for one snapshot."""

    def __init__(self, store: Store, spec: str) -> None:
        self.spec, self.record = spec, store.manifest["features"][spec]
        self.group, self.width, self.ragged = self.record["group"], self.record["width"], self.record["ragged"]
        self.tiles = len(self.record["boxes"])
        self._store = store

    @classmethod
    def create(cls, store: Store, registry: Registry, spec: str, made_by: Fingerprint) -> "StoredFeature":
        """With every image absent, in place of any values of that spec."""
        if spec in store.manifest["features"]:
            cls(store, spec).drop()
        taken = {record["group"] for record in store.manifest["features"].values()}
        group = next(name for number in itertools.count() if (name := f"features/{number}") not in taken)
        extractor = Extractor.installed(registry, spec)
        store.manifest["features"][spec] = {
            "group": group,
            "revisions": made_by.revisions,
            "probe_size": made_by.probe_size,
            "provider": registry.entry("extractors", extractor.name).provider,
            "boxes": [list(box) for box in extractor.boxes()],
            "width": made_by.width,
            "ragged": extractor.ragged,
            "supplied": bool(extractor.supplied_width()),
        }
        if extractor.ragged:
            Ragged.create(store, group, TABLE, made_by.probe.dtype, (made_by.width,))
        else:
            store.add(f"{group}/vectors", made_by.probe.dtype, (len(extractor.boxes()), made_by.width))
        store.add(f"{group}/status", np.uint8, page_rows=8192, table=TABLE)
        feature = cls(store, spec)
        feature.save_fingerprint(made_by)
        return feature

    @property
    def vectors(self) -> Column:
        """Unless it is ragged. It may be shorter than the table of images: rows past its end are absent."""
        return self._store[f"{self.group}/vectors"]

    @property
    def status(self) -> Column:
        return self._store[f"{self.group}/status"]

    @property
    def is_supplied(self) -> bool:
        """Whether its vectors come from the user, and not from pictures."""
        return self.record["supplied"]

    @property
    def recipe(self) -> str:
        """Its spec and revisions."""
        return f"{self.spec} {sorted(self.record['revisions'].items())}"

    @property
    def identity(self) -> str:
        """Equal in two catalogs if their vectors mean the same: the recipe, and the model if one was fitted."""
        model = self._store.names(f"{self.group}/model/")
        return " ".join([self.recipe, *(self._store[name].checksums.tobytes().hex() for name in model)])

    def read(self, rows: Array) -> list[Array]:
        """The whole images' vectors, or their matrices if ragged. Empty where an image lacks them."""
        done = self.status[rows] == Status.DONE.value
        found = iter(
            Ragged(self._store, self.group).arrays(rows[done]) if self.ragged else self.vectors[rows[done]][:, 0]
        )
        nothing = np.empty((0, self.width) if self.ragged else 0, self._store[f"{self.group}/probe"].dtype)
        return [next(found) if is_done else nothing for is_done in done.tolist()]

    def write(self, rows: Array, matrices: Sequence[Array] | Array) -> None:
        if not len(rows):
            return
        if self.ragged:
            Ragged(self._store, self.group).put_arrays(rows, list(matrices))
        else:
            self.vectors.extend_to(int(rows.max()) + 1)
            for block in blocks(len(rows), 256 * self.vectors.page_rows):  # so that the cache can put them aside
                self.vectors[rows[block]] = np.asarray(matrices[block]).reshape(-1, self.tiles, self.width)
        self.status[rows] = Status.DONE

    def copy(self, sources: Array, targets: Array) -> None:
        status = self.status[sources]
        if self.ragged:
            Ragged(self._store, self.group).copy(sources, targets)
        else:
            self.write(targets[status == Status.DONE], self.vectors[sources[status == Status.DONE]])
        self.status[targets] = status

    def drop(self) -> None:
        self._store.drop(f"{self.group}/")
        del self._store.manifest["features"][self.spec]

    def fingerprint(self) -> Fingerprint:
        prefix = f"{self.group}/model/"
        arrays = {name.removeprefix(prefix): self._store[name].whole().copy() for name in self._store.names(prefix)}
        probe = self._store[f"{self.group}/probe"].whole().copy()
        model = FittedModel(arrays) if arrays else None
        return Fingerprint(self.record["revisions"], self.record["probe_size"], probe, model)

    def save_fingerprint(self, made_by: Fingerprint) -> None:
        self.record["probe_size"] = made_by.probe_size
        self._store.put(f"{self.group}/probe", made_by.probe)
        for name, array in (made_by.model or {}).items():
            self._store.put(f"{self.group}/model/{name}", array)

    def extractor(self, registry: Registry) -> Extractor:
        """The installed extractor, provided that its revisions are those of the stored values."""
        stored = self.record["revisions"]
        try:
            extractor = Extractor.installed(registry, self.spec)
            installed = {part: installed_revision(part, extractor, registry) for part in stored}
        except PluginError:
            raise
        except CbirError as error:
            cause = str(error).partition("\n")[0].partition(" Did you mean")[0]
            raise PluginError(
                f"The feature '{self.spec}' needs a plugin from {self.record['provider']}. {cause}\n"
                "Install it or pass --plugin FILE; `cbir plugins list` shows what loads. Its vectors are safe."
            ) from error
        for part, revision in installed.items():
            if revision != stored[part]:
                raise self._stale(f"its {part} is now at revision {revision}, not {stored[part]}")
        return extractor

    def verified(self, registry: Registry) -> Fingerprint:
        """The stored fingerprint, provided that the installed extractor still gives it."""
        stored = self.fingerprint()
        if not stored.holds_for(self.extractor(registry), registry):
            raise self._stale("the plugin now gives other values, though its revision is the same")
        return stored

    def runnable(self, registry: Registry) -> Extractor:
        """The installed extractor, verified, with its model."""
        return runnable(self.extractor(registry), registry, self.verified(registry).model)

    def _stale(self, why: str) -> StaleError:
        name = self.spec.partition(":")[0]
        return StaleError(f"The stored '{name}' vectors are stale: {why}.\nRun `cbir scheme refresh`.")


def stored_features(store: Store) -> list[StoredFeature]:
    return [StoredFeature(store, spec) for spec in store.manifest["features"]]
