"""One field from one source, as it is stored: a code for each image, and the text that each code stands for."""

from collections.abc import Sequence

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import TABLE
from cbir_core.store.store import Store

Value = tuple[str, ...]
"""An image's texts in one field. Most fields have one."""

BETWEEN, END = "\x1f", "\0"


class Layer:
    """Code 0 stands for no entry. What no image has any more stays behind until the catalog is compacted."""

    def __init__(self, store: Store, group: str) -> None:
        self.group, self.codes = group, store[f"{group}/codes"]
        self._text, self._ends = store[f"{group}/text"], store[f"{group}/ends"]

    @classmethod
    def create(cls, store: Store, group: str) -> "Layer":
        store.add(f"{group}/codes", np.uint32, page_rows=2048, table=TABLE)
        store.add(f"{group}/text", np.uint8, page_rows=8192).append([0])
        store.add(f"{group}/ends", np.int64, page_rows=512).append([1])
        return cls(store, group)

    def texts(self) -> list[str]:
        """By code, each with its parts joined by `BETWEEN`."""
        return self._text.whole().tobytes().decode(errors="surrogatepass").split(END)[:-1]

    def get(self, rows: Array) -> list[Value]:
        codes = self.codes[rows]
        used = np.unique(codes[codes > 0]).astype(int)
        if len(used) > len(self._ends) // 16:
            texts = list(map(self.texts().__getitem__, used.tolist()))
        else:
            spans = zip(self._ends[used - 1].tolist(), self._ends[used].tolist(), strict=True)
            texts = [self._text[start : stop - 1].tobytes().decode(errors="surrogatepass") for start, stop in spans]
        values = {code: tuple(text.split(BETWEEN)) for code, text in zip(used.tolist(), texts, strict=True)} | {0: ()}
        return list(map(values.__getitem__, codes.tolist()))

    def put(self, rows: Array, values: Sequence[Value]) -> Array:
        """Returns a mask of the rows that changed."""
        distinct = dict.fromkeys(values)
        joined = "".join(map("".join, distinct))
        if BETWEEN in joined or END in joined:
            values = [tuple(text.replace(BETWEEN, " ").replace(END, " ") for text in value) for value in values]
        changed = np.fromiter(map(tuple.__ne__, values, self.get(rows)), bool, len(rows))
        if changed.any():
            fresh = values if changed.all() else [values[at] for at in np.flatnonzero(changed).tolist()]
            distinct = dict.fromkeys(fresh)
            distinct.pop((), None)
            codes = dict(zip(distinct, self.extend(list(map(BETWEEN.join, distinct))), strict=True)) | {(): 0}
            self.codes[rows[changed]] = list(map(codes.__getitem__, fresh))
        return changed

    def extend(self, texts: list[str]) -> range:
        """Returns their codes."""
        first = len(self._ends)
        if texts:
            data = np.frombuffer((END.join(texts) + END).encode(errors="surrogatepass"), np.uint8)
            self._ends.append(len(self._text) + np.flatnonzero(data == 0) + 1)
            self._text.append(data)
        return range(first, len(self._ends))
