"""What the pages of a book have in common: what its file says, and what was entered on the whole."""

import numpy as np

from cbir_core.collection.images import LIVING, Images, State
from cbir_core.fields.names import METADATA
from cbir_core.fields.table import FieldTable
from cbir_core.store.store import Store


def share_metadata(store: Store) -> None:
    """Inside a transaction, give later pages what has been read from their files since they last got it."""
    images, table = Images.of(store), FieldTable.of(store)
    rows = images.books.later[images.state[images.books.later] == State.PRESENT]
    tokens = images.get("described", images.books.first_of(rows))
    is_due = images.get("described", rows) != tokens
    for name in ("format", *METADATA) if is_due.any() else ():
        table.record(name, rows[is_due], table.read(name, "file", images.books.first_of(rows[is_due])))
    images.set(rows[is_due], described=tokens[is_due])


def share_entries(store: Store, least_id: int) -> None:
    """Inside a transaction, give the pages with ids from this one what was entered on all the others of their books."""
    images, table = Images.of(store), FieldTable.of(store)
    pages = images.books.later[images.state[images.books.later] == State.PRESENT]
    for first in np.unique(images.books.first_of(pages[images.id[pages] >= least_id])):
        rows = images.books.with_later(np.array([first]))
        rows = rows[np.isin(images.state[rows], LIVING)]
        is_new = (images.id[rows] >= least_id) & (rows != first)
        for name in set(table.names("entered")) & set(table.shown_names()):
            if len(values := set(table.entered(name, rows[~is_new]))) == 1:
                table.enter(name, rows[is_new], [*values] * int(is_new.sum()))
