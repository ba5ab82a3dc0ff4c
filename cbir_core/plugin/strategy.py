"""Strategies: which rows to compare with a query."""

from typing import NamedTuple

from cbir_core.arrays import Array
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.batch import Batch, Pairs
from cbir_core.plugin.view import Query, View


class Found(NamedTuple):
    rows: Array
    compared: int
    """How many rows had their full distance computed."""
    distances: Array | None = None
    """Left out, the core computes them."""


class Strategy(Plugin):
    _kind = "strategies"

    @property
    def complete(self) -> bool:
        """Whether it never misses a hit, so that its best k begin every longer answer. `eval` then asks it less."""
        return False

    def search(self, query: Query, view: View) -> Found:
        """Allowed rows that include the `query.k` best. The core sorts, cuts and applies `within`."""
        raise NotImplementedError

    def search_many(self, batch: Batch) -> Pairs:
        """Optional. Every pair that was compared. A query with fewer than k of them is then given to `search`."""
        return Pairs()
