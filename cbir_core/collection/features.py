"""Raw vectors, keyed by their extractor's spec, with a record of the code that made them."""

import enum
import itertools

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import CbirError, PluginError, StaleError
from cbir_core.extraction.vectors import Fingerprint, fingerprint, installed_revision
from cbir_core.plugin.base import Extractor
from cbir_core.plugin.registry import Registry
from cbir_core.store.column import Column
from cbir_core.store.store import Store


class Status(enum.IntEnum):
    ABSENT = 0
    DONE = 1
    FAILED = 2


class StoredFeature:
    """One extractor's vectors: images × tiles × width. Valid for one snapshot."""

    def __init__(self, store: Store, spec: str) -> None:
        self.spec, self.record = spec, store.manifest["features"][spec]
        self.group: str = self.record["group"]
        self._store = store

    @classmethod
    def create(cls, store: Store, registry: Registry, spec: str, made_by: Fingerprint) -> "StoredFeature":
        """With every image absent, in place of any vectors of that spec."""
        if spec in store.manifest["features"]:
            cls(store, spec).drop()
        taken = {record["group"] for record in store.manifest["features"].values()}
        group = next(name for number in itertools.count() if (name := f"features/{number}") not in taken)
        extractor: Extractor = registry.make("extractors", spec)
        store.manifest["features"][spec] = {
            "group": group,
            "revisions": made_by.revisions,
            "provider": registry.entry("extractors", extractor.name).provider,
            "boxes": [list(box) for box in extractor.boxes()],
            "width": len(made_by.probe),
        }
        store.put(f"{group}/probe", made_by.probe)
        store.add(f"{group}/vectors", np.float32, (len(extractor.boxes()), len(made_by.probe)))
        store.add(f"{group}/status", np.uint8, page_rows=8192).extend_to(len(store["images/state"]))
        return cls(store, spec)

    @property
    def vectors(self) -> Column:
        """It may be shorter than the table of images: rows past its end are absent."""
        return self._store[f"{self.group}/vectors"]

    @property
    def status(self) -> Column:
        return self._store[f"{self.group}/status"]

    @property
    def width(self) -> int:
        return self.record["width"]

    @property
    def tiles(self) -> int:
        return len(self.record["boxes"])

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.record["revisions"], self._store[f"{self.group}/probe"].whole().copy())

    def write(self, ids: Array, vectors: Array) -> None:
        if len(ids):
            self.vectors.extend_to(int(ids.max()) + 1)
            self.vectors[ids] = vectors.reshape(len(ids), self.tiles, self.width)
            self.status[ids] = Status.DONE

    def copy(self, sources: Array, targets: Array) -> None:
        status = self.status[sources]
        done = status == Status.DONE
        self.write(targets[done], self.vectors[sources[done]])
        self.status[targets] = status

    def drop(self) -> None:
        self._store.drop(f"{self.group}/")
        del self._store.manifest["features"][self.spec]

    def extractor(self, registry: Registry) -> Extractor:
        """The installed extractor, provided that its revisions are those of the stored vectors."""
        stored = self.record["revisions"]
        try:
            extractor: Extractor = registry.make("extractors", self.spec)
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
        if not stored.matches(fingerprint(self.extractor(registry), registry)):
            raise self._stale("the plugin now gives other values, though its revision is the same")
        return stored

    def _stale(self, why: str) -> StaleError:
        name = self.spec.partition(":")[0]
        return StaleError(f"The stored '{name}' vectors are stale: {why}.\nRun `cbir scheme refresh`.")


def stored_features(store: Store) -> list[StoredFeature]:
    return [StoredFeature(store, spec) for spec in store.manifest["features"]]
