"""Which images the cells of a table name, and which column names them."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import LIVING, NO_ROOT, Images
from cbir_core.errors import CbirError
from cbir_core.fields.names import fold
from cbir_core.paths import Locator
from cbir_core.spreadsheets.table import Table

NONE, SEVERAL = -1, -2
_SAMPLE = 500
_FILE_WORD = re.compile(
    r"(file|image|img|photo|picture|scan|datei|bild|fichier|archivo)?[\W_]*(name|path|file|stem|nom|nombre|pfad)?"
)


def is_file_word(heading: str) -> bool:
    return bool(_FILE_WORD.fullmatch(fold(heading)))


def _split(cell: str) -> tuple[str, str]:
    """Return the name and the page in a cell such as `book.pdf#page=2`. Most cells have no page."""
    name, mark, number = cell.rpartition("#page=")
    return (name, number) if mark and number.isdigit() else (cell, "")


class Names:
    """The images by what people call them. Here an image goes by its place in `rows`."""

    def __init__(self, images: Images, folder: str) -> None:
        """A path such as ../a.jpg starts at `folder`."""
        living = images.having(*LIVING)
        files = images.books.files(living)
        self.rows = np.append(files, np.setdiff1d(living, files))
        """Later pages come last, and are found only by way of their files."""
        self._images, self._folder, self._locate = images, folder, Locator()
        self._paths = [path.replace("\\", "/") for path in images.paths(files)]
        self._folded = list(map(fold, self._paths))
        self._is_file = (images.root[files] != NO_ROOT).tolist()
        self.has_pages = len(files) < len(living)
        self._endings = functools.cache(self._index)

    def find(self, cells: Sequence[str]) -> Array:
        """For each cell its image, NONE or SEVERAL."""
        found = map(self.candidates, cells)
        return np.fromiter((SEVERAL if len(each) > 1 else each[0] if each else NONE for each in found), int, len(cells))

    def candidates(self, cell: str) -> Sequence[int]:
        text = _split(cell)[0].replace("\\", "/").removeprefix("./")
        found = self._ending_in(text) or (self._elsewhere(text) if "/" in text else ())
        return self._closest(text, found) if len(found) > 1 else found

    def pages(self, image: int, cell: str, page: str) -> list[int]:
        """Return the images that a row means by a file: all its pages, unless the cell or `page` gives a number."""
        later = self._images.later_pages(int(self.rows[image]))
        places = self.rows[len(self._paths) :].searchsorted([*later.values()]) + len(self._paths)
        found = {1: image, **dict(zip(later, places.tolist(), strict=True))}
        if not (wanted := _split(cell)[1] or page.strip()):
            return list(found.values())
        return [each for number, each in found.items() if str(number) == wanted.lstrip("0").removesuffix(".0")]

    def has_suffix(self, cell: str, image: int) -> bool:
        """Whether the cell ends in the image's whole file name."""
        return fold(_split(cell)[0].replace("\\", "/")).rpartition("/")[2] == self._folded[image].rpartition("/")[2]

    def paths(self, images: Sequence[int]) -> list[str]:
        return self._images.labels(self.rows[list(images)])

    def _ending_in(self, text: str) -> Sequence[int]:
        key, depth = fold(text), text.count("/") + 1
        return self._endings(depth, True).get(key) or self._endings(depth, False).get(key, ())

    def _index(self, depth: int, suffix: bool) -> dict[str, list[int]]:
        """The images by the last parts of their paths."""
        index = defaultdict(list)
        for image, path in enumerate(self._folded):
            parts = path.rsplit("/", depth)[-depth:]
            parts[-1] = parts[-1] if suffix else parts[-1].rpartition(".")[0]
            if len(parts) == depth and parts[-1]:
                index["/".join(parts)].append(image)
        return index

    def _elsewhere(self, text: str) -> Sequence[int]:
        """By a path that leads through `..` or a link, or that another computer has for the same folder."""
        parts = fold(text).split("/")
        if "\0" in text or not (parts[-1] in self._endings(1, True) or parts[-1] in self._endings(1, False)):
            return ()
        # Asking after another computer's share could take long.
        if not text.startswith("//") and (found := self._ending_in(self._located(text))):
            return found
        endings = ("/".join(parts[start:]) for start in range(1, len(parts) - 1))
        return next((self._from_root[ending] for ending in endings if ending in self._from_root), ())

    def _located(self, text: str) -> str:
        folder, name = os.path.split(os.path.join(self._folder, text))
        return os.path.join(self._locate.resolve(folder or "."), name).replace("\\", "/")

    @functools.cached_property
    def _relative(self) -> list[str]:
        return self._images.relative_paths(self.rows[: len(self._paths)])

    @functools.cached_property
    def _from_root(self) -> dict[str, list[int]]:
        """The images by their paths from their root's own name on."""
        index = defaultdict(list)
        for image, (path, relative) in enumerate(zip(self._folded, self._relative, strict=True)):
            index["/".join(path.split("/")[-relative.count("/") - 2 :])].append(image)
        return index

    def _closest(self, text: str, found: Sequence[int]) -> Sequence[int]:
        """A whole relative path wins over the end of a longer one, and then the very spelling over a like one."""
        if len(found) > _SAMPLE:
            return found
        depth = text.count("/")
        whole = [at for at in found if (depth or not self._is_file[at]) and self._relative[at].count("/") == depth]
        found = whole or found
        if len({self._folded[at] for at in found}) > 1:
            return found
        return [at for at in found if f"/{self._paths[at]}".endswith(f"/{text}")] or found


def find_key(table: Table, names: Names) -> int | None:
    """The column that names the most images. A few rows nearly always tell."""
    for step in dict.fromkeys((len(table.rows) // _SAMPLE + 1, 1)):
        cells = [column[::step] for column in table.columns]
        found = list(map(names.find, cells))
        counts = [len({*np.array(each, object)[images != NONE]}) for each, images in zip(cells, found, strict=True)]
        if any(counts):
            break
    else:
        return None

    def claim(column: int) -> tuple[bool, bool]:
        """A quantity of 3 also matches 3.jpg, so a suffix or a telling heading weighs more than a count."""
        first = next(cell for cell, image in zip(cells[column], found[column], strict=True) if image != NONE)
        heading = table.headings[column]
        return names.has_suffix(first, names.candidates(first)[0]), bool(heading) and is_file_word(heading)

    rivals = [column for column, count in enumerate(counts) if count and (2 * count >= max(counts) or claim(column)[0])]
    best = max(rivals, key=lambda column: (claim(column), (found[column] >= 0).sum()))
    for other in rivals:
        differ = (found[other] != found[best]) & (found[other] >= 0) & (found[best] >= 0)
        if claim(other) == claim(best) and differ.any():
            first, second = map(table.label, sorted((best, other)))
            raise CbirError(
                f"{table.grid.place()}: the columns '{first}' and '{second}' both name images.\nChoose one with --key."
            )
    return best
