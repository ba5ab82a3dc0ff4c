"""What one query was answered, in a search for each number of hits."""

from dataclasses import dataclass, field

import numpy as np

from cbir_core.arrays import Array


@dataclass
class Answers:
    """Images are positions in the collection."""

    own: int | None
    """The query itself, unless it is from outside."""
    by_depth: dict[int, Array] = field(default_factory=dict)
    """For each k that was asked for, the hits."""
    confirmed: dict[int, str] | None = None
    """The level of each confirmed hit of a plain search. None if that did not check."""

    def top(self, k: int) -> Array:
        """The first k hits of the smallest search that has as many."""
        return self.by_depth[min((each for each in self.by_depth if each >= k), default=max(self.by_depth))][:k]

    def others(self, n: int) -> Array:
        """The first n hits other than the query, for which a search needs one place more."""
        hits = self.top(n + (self.own is not None))
        return hits[hits != self.own][:n]

    def ranking(self) -> Array:
        """As one who asks for more and more would see it: each search fills the ranks up to its k with its new hits."""
        first, *deeper = sorted(self.by_depth)
        ranking = self.by_depth[first]
        for k in deeper:
            hits = self.by_depth[k]
            ranking = np.concatenate([ranking, hits[~np.isin(hits, ranking)]])[:k]
        return ranking
