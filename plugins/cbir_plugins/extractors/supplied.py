from typing import Annotated

from cbir_core import Extractor, Range


class Vector(Extractor):
    """Embeddings made elsewhere, added with `Catalog.add_vectors`."""

    name = "vector"

    dim: Annotated[int, Range(1, 65_536)]

    def supplied_width(self) -> int:
        return self.dim
