"""What has become of each file that a scan found, and saving all of that which needs no extraction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import NEW, Images, State
from cbir_core.images.files import Stamp
from cbir_core.images.formats import DecoderId
from cbir_core.store.store import Store

_COPIES_PER_COMMIT = 10_000


@dataclass
class Changes:
    found: dict[str, Stamp]
    seen: list[int] = field(default_factory=list)
    """The rows of all the images whose files were found, wherever."""
    intact: dict[str, int] = field(default_factory=dict)
    """Files that have their row's stamp."""
    confirmed: dict[str, int] = field(default_factory=dict)
    """Files that hold their row's content: touched, moved, or back after being missing."""
    moved: dict[str, int] = field(default_factory=dict)
    displaced: list[int] = field(default_factory=list)
    """Rows whose path another picture has taken."""
    copied: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Source and target. The target is NEW, or the image whose file now has the source's content."""
    kept_out: set[str] = field(default_factory=set)
    """Those of the confirmed and copied files that are removed pictures."""
    pardoned: list[int] = field(default_factory=list)
    """Removals to forget."""
    kept_out_folders: set[str] = field(default_factory=set)
    unknown: dict[str, int] = field(default_factory=dict)
    """To be extracted, each for its row or as NEW."""
    disputed: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For an unknown file, where its bytes are now, and that path's row. Only a look tells a backup from a move."""
    rewritten: set[str] = field(default_factory=set)
    """Those of the unknown files that were removed: only a look tells a retouched picture from another."""
    reread: set[str] = field(default_factory=set)
    """Those of the unknown files that are as they were, but whose decoder is not."""
    renewed: dict[int, DecoderId] = field(default_factory=dict)
    """Rows that their decoder's new revision would give the same pixels."""
    retried: list[int] = field(default_factory=list)
    """Rows on which plugins get another try."""

    def apply(self, store: Store) -> None:
        with store.transaction():
            images = Images.of(store)
            images.set(_rows(set(self.pardoned) - set(self.seen)), state=State.FORGOTTEN)
            images.place(_rows(self.moved.values()), list(self.moved))
            images.displace(_rows(self.displaced))
            self._settle(images, self.confirmed)
            images.set(_rows(self.renewed), decoder=list(self.renewed.values()))
            for folder in sorted(self.kept_out_folders):
                images.roots.keep_out(folder)
            images.save_roots()
            for feature in stored_features(store) if self.retried else ():
                rows = _rows(self.retried)
                feature.status.update(rows[feature.status[rows] == Status.FAILED], Status.ABSENT)
        fresh = [path for path, (_, target) in self.copied.items() if target == NEW]
        # Overwriting comes last and all at once, since what it overwrites may be another's source.
        overwriting = [path for path, (_, target) in self.copied.items() if target != NEW]
        for paths in [*(fresh[block] for block in blocks(len(fresh), _COPIES_PER_COMMIT)), overwriting]:
            if paths:
                with store.transaction():
                    self.copy(store, {path: self.copied[path] for path in paths})

    def _settle(self, images: Images, files: dict[str, int]) -> None:
        states = [State.REMOVED if path in self.kept_out else State.PRESENT for path in files]
        images.set(_rows(files.values()), state=states, stamp=[self.found[path] for path in files])

    def copy(self, store: Store, copied: Mapping[str, tuple[int, int]]) -> None:
        """Inside a transaction."""
        images, paths = Images.of(store), list(copied)
        sources, targets = np.array([*copied.values()]).T
        new = targets == NEW
        targets[new] = images.new_rows(int(new.sum()))
        images.place(targets[new], [path for path, is_new in zip(paths, new, strict=True) if is_new])
        images.set(targets, **{name: images.get(name, sources) for name in ("sha256", "version", "size", "decoder")})
        images.books.set_counts(targets, images.books.counts(sources))
        images.blobs("thumbnail").copy(sources, targets)
        for feature in stored_features(store):
            feature.copy(sources, targets)
        self._settle(images, dict(zip(paths, targets.tolist(), strict=True)))


def _rows(rows: Iterable[int]) -> Array:
    return np.fromiter(rows, int)
