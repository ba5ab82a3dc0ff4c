"""Checks a catalog's bytes, its trees and, on request, its image files."""

from collections.abc import Iterator

import numpy as np

from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.errors import DamagedError, ImageError, PluginError, describe
from cbir_core.images.files import digest_of, open_file
from cbir_core.index.index import Index, Indexes
from cbir_core.index.tree import Node, Tree
from cbir_core.observer import Observer
from cbir_core.store.store import Store


def catalog_problems(indexes: Indexes, observer: Observer) -> list[str]:
    store = indexes.store
    problems = list(_checksums(store, observer))
    if not problems:
        problems += _tables(store)
    for name in () if problems else store.manifest["schemes"]:
        problems += [f"The tree of '{name}' {what}. Run `cbir reindex`." for what in _tree(indexes[name])]
    return problems


def recorded_files(store: Store) -> dict[str, bytes]:
    images = Images.of(store)
    ids = images.having(State.PRESENT)
    ids = ids[images.root[ids] != NO_ROOT]
    return dict(zip(images.paths(ids), map(bytes, images.get("sha256", ids)), strict=True))


def file_problems(files: dict[str, bytes], observer: Observer) -> Iterator[str]:
    for done, (path, digest) in enumerate(files.items(), 1):
        try:
            with open_file(path) as file:
                if digest_of(file) != digest:
                    yield f"{path} differs from the file that was added."
        except (OSError, ImageError) as error:
            yield f"{path} cannot be read: {describe(error)}."
        observer.progress("Hashing files", done, len(files))


def _checksums(store: Store, observer: Observer) -> Iterator[str]:
    for done, name in enumerate(store.names(), 1):
        try:
            column = store[name]
            for page in range(column.page_count):
                column.page(page)
        except DamagedError as error:
            yield f"{name} is damaged: {error}."
        observer.progress("Verifying", done, len(store.names()))


def _tables(store: Store) -> Iterator[str]:
    images = Images.of(store)
    if not np.isin(images.root[images.listed()], [*images.roots, NO_ROOT]).all():
        yield "Some images have no root."
    elif len(set(paths := images.paths(images.listed()))) < len(paths):
        yield "Some files are listed twice."
    if len(images.roots.numbers) < len(images.roots):
        yield "Two roots are at one folder. Run `cbir sync`."
    for feature in stored_features(store):
        status = feature.status.whole()
        if len(status) != len(images) or (status[len(feature.vectors) :] == Status.DONE).any():
            yield f"The vectors of {feature.spec} do not match the images."


def _tree(index: Index) -> Iterator[str]:
    try:
        tree = index.tree
    except PluginError:
        return  # without its metric there is nothing to check it against
    if tree is None:
        return
    members = {mother: tree.members(tree.root(mother)) for mother in tree.living().tolist()}
    held = np.flatnonzero(index.store[f"{index.group}/edition"].whole())
    if not np.array_equal(np.sort(np.concatenate([held[:0], *members.values()])), index.rows_of(held)):
        yield "does not hold each row exactly once"
        return
    outdated = set(tree.mother_of(index.rows_of(index.backlog[0])).tolist())
    for mother, rows in members.items():
        if (tree.mother_of(rows) != mother).any():
            yield f"files rows of cluster {mother} under another"
        elif tree.space.euclidean and mother not in outdated and not _centroids_hold(tree, mother):
            yield f"has a centroid in cluster {mother} that is not the centre of its members"


def _centroids_hold(tree: Tree, mother: int) -> bool:
    root = tree.root(mother)
    vectors = tree.space.take(tree.members(root))
    stored = [(root, tree.centroids[mother])]
    for start, stop in tree.stored_forks(mother):
        children = tree.children(Node(mother, start, stop))
        stored += zip(children, tree.child_centroids(*children), strict=True)
    tolerance = 1e-3 * float(np.abs(vectors).max())
    return all(
        np.allclose(centroid, tree.space.center(vectors[node.start : node.stop]), rtol=0, atol=tolerance)
        for node, centroid in stored
    )
