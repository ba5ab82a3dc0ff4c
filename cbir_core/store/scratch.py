"""Records that do not fit in memory, in a temporary file."""

import itertools
import tempfile
from pathlib import Path

from cbir_core import system
from cbir_core.errors import CatalogError, describe


class ScratchError(CatalogError):
    """The catalog's folder is full, or cannot be written to."""


class Scratch:
    """It lies beside the catalog, since the temporary folder is often memory itself. For one thread at a time."""

    def __init__(self, folder: Path, record_bytes: int) -> None:
        self._folder, self._size = folder, record_bytes
        try:
            self._file = tempfile.TemporaryFile(buffering=0, prefix=".cbir-", dir=folder)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from error

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def write(self, first: int, records: bytes | memoryview) -> None:
        try:
            system.write_all(self._file.fileno(), records, first * self._size)
        except OSError as error:
            raise self._failure(error) from error

    def read(self, numbers: list[int]) -> bytearray:
        offsets = map(self._size.__mul__, numbers)
        arguments = itertools.repeat(self._file.fileno()), itertools.repeat(self._size), offsets
        return bytearray().join(map(system.read_at, *arguments))

    def read_run(self, first: int, count: int) -> bytes:
        return system.read_at(self._file.fileno(), count * self._size, first * self._size)

    def _failure(self, error: OSError) -> ScratchError:
        return ScratchError(
            f"Cannot write a temporary file in {self._folder}: {describe(error)}.\nWhatever was saved before is intact."
        )


class SpilledPages:
    """Pages by any numbers, packed into a scratch file that is made when the first one comes."""

    def __init__(self, folder: Path, page_bytes: int) -> None:
        self._folder, self._size = folder, page_bytes
        self._scratch: Scratch | None = None
        self.places: dict[int, int] = {}

    def put(self, number: int, page: bytes | memoryview) -> None:
        self._scratch = self._scratch or Scratch(self._folder, self._size)
        place = self.places.get(number, len(self.places))
        self._scratch.write(place, page)
        self.places[number] = place

    def get(self, number: int) -> bytes | None:
        return self._scratch.read_run(self.places[number], 1) if self._scratch and number in self.places else None
