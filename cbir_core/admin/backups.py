"""Dated backups in a folder, and what a portable one leaves out."""

import datetime
import os
import re
from pathlib import Path

import numpy as np

from cbir_core.admin.activity import Activity
from cbir_core.collection.absences import Outages
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.marks import save_marks, saved_marks
from cbir_core.errors import CbirError, UsageError, describe
from cbir_core.paths import forward, with_slash
from cbir_core.store.store import Store


class Rotation:
    """One catalog's backups in a folder. Their names tell them from those of another catalog of the same name."""

    def __init__(self, catalog: Path, folder: str, keep: int | None, portable: bool) -> None:
        if keep is not None and keep < 1:
            raise UsageError("--keep must be at least 1.")
        if not os.path.isdir(folder) and (os.path.lexists(folder) or folder.lower().endswith(".h5")):
            raise UsageError(f"With --keep, name a folder for the backups, and not the file {folder}.")
        try:
            Path(folder).mkdir(exist_ok=True)
        except OSError as error:
            raise CbirError(f"Cannot make the folder {folder}: {describe(error)}.") from error
        self._folder, self._keep = Path(os.path.realpath(folder)), keep
        self._start = f"{catalog.stem}-{Activity(catalog).key[:6]}{'-portable' * portable}-"

    def fresh_name(self) -> Path:
        return self._folder / f"{self._start}{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S-%f}.h5"

    def drop_oldest(self, newest: Path) -> None:
        """The newest stays even if the clock has been put back."""
        ours = re.compile(re.escape(self._start) + r"\d{8}-\d{6}-\d{6}\.h5")
        earlier = sorted(
            (each for each in self._folder.iterdir() if ours.fullmatch(each.name) and each != newest), reverse=True
        )
        for each in earlier[self._keep - 1 :] if self._keep else ():
            each.unlink()


def anonymize(store: Store) -> None:
    """Before compacting a copy to hand over: drop all trace of the images that it does not show."""
    images = Images.of(store)
    present = images.having(State.PRESENT)
    present, outages = present[images.root[present] != NO_ROOT], Outages(images.roots)
    places = zip(images.paths(present), images.root[present].tolist(), strict=True)
    deleted = present[
        np.array([not (os.path.exists(path) or outages.hiding(path, root)) for path, root in places], bool)
    ]
    images.set(np.concatenate([deleted, images.having(State.MISSING, State.FAILED)]), state=State.FORGOTTEN)
    images.displace(images.having(State.REMOVED))
    for root in images.roots.values():
        root.removed = []
        root.links = [link for link in root.links if len(images.under(root.join(link)))]
        globs = (glob.removeprefix(forward(with_slash(root.path))) for glob in root.exclude)
        root.exclude = [glob for glob in globs if not re.match("/|[A-Za-z]:", glob)]  # those spell out other folders
    if marks := saved_marks(store):
        save_marks(store, [each._replace(query_name=None) for each in marks])
