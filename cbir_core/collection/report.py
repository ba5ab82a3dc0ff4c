"""What a change to a catalog did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cbir_core.images.formats import suffix_of


class Skipped(NamedTuple):
    """A file that was left out or left alone.

    Attributes:
        path: The file's path.
        reason: Why, in words.
    """

    path: str
    reason: str


class Note(NamedTuple):
    """The `path` of an image that was read in spite of a fault, and a `note` that describes the fault."""

    path: str
    note: str


@dataclass
class Report:
    """What a change to a catalog did, such as `Catalog.add`, `sync` or `remove`.

    The attributes other than `seconds` are also the keys of those commands' --json output. The counts are of files,
    apart from `pages`.

    Attributes:
        added: How many files were new.
        updated: How many known files were read again, because they were edited or their decoder changed.
        moved: How many known files were found at a new path.
        unchanged: How many files were as the catalog knew them.
        missing: How many files are no longer there, but stay in the catalog.
        removed: How many files were taken out of the catalog, by removing or pruning.
        filled: How many known images got a feature that they lacked.
        pages: How many later pages of PDFs and TIFFs were read.
        described: How many known images had their metadata changed.
        relocated: How many images moved to another mother cluster.
        skipped: The files that could not be used, each a `Skipped` with its `path` and `reason`.
        unsupported: How many of the skipped files are sound, but of a kind that their decoder cannot read.
        newly_unreadable: The paths of the skipped files that no earlier run has reported.
        notes: The images that were read in spite of a fault, each with its `path` and a `note`.
        ignored_paths: The files in the folders that are not images, do not claim to be, and are no image's XMP sidecar.
        ignored: How many of those there are.
        ignored_kinds: How many of those have each suffix, such as ".docx", the commonest first.
        offline: The folders that could not be reached. Their images stay as they are.
        forgotten: The paths that `removed` counts.
        entered: The entered fields that leave the catalog with their images, as a dict of fields by path.
        inherited: For the path of each file that has gone, the copy that now has its entered fields and its marks.
        transformed: The edited files that no longer look like what they were. They keep their fields.
        replaced: The entered fields of the images whose names were taken by other pictures, by the path under which
            each is now listed as missing.
        seconds: The time spent in each extractor, by its spec.
    """

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    missing: int = 0
    removed: int = 0
    filled: int = 0
    pages: int = 0
    described: int = 0
    relocated: int = 0
    ignored_paths: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    offline: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    entered: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    inherited: dict[str, str] = field(default_factory=dict)
    transformed: list[str] = field(default_factory=list)
    replaced: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    newly_unreadable: list[str] = field(default_factory=list)
    seconds: Counter[str] = field(default_factory=Counter)

    @property
    def unsupported(self) -> int:
        """How many of the `skipped` files are sound, but of a kind that their decoder cannot read."""
        return sum("unsupported" in reason or "not supported" in reason for _, reason in self.skipped)

    @property
    def ignored(self) -> int:
        """How many files were passed over. `ignored_paths` names them."""
        return len(self.ignored_paths)

    @property
    def ignored_kinds(self) -> dict[str, int]:
        """How many have each suffix, such as ".docx" or "", the commonest first."""
        return dict(Counter(suffix and f".{suffix}" for suffix in map(suffix_of, self.ignored_paths)).most_common())

    def to_json(self) -> dict[str, Any]:
        """Return it as the dict that `cbir add --json` prints."""
        fields = {key: value for key, value in vars(self).items() if key != "seconds"}
        fields |= {key: getattr(self, key) for key in ("unsupported", "ignored", "ignored_kinds")}
        return fields | {key: [each._asdict() for each in fields[key]] for key in ("skipped", "notes")}
