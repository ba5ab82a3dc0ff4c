"""What a change to a catalog did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cbir_core.images.formats import suffix_of


class Skipped(NamedTuple):
    """A file that was left out, and why."""

    path: str
    reason: str


class Note(NamedTuple):
    path: str
    note: str


@dataclass
class Report:
    """What adding, syncing or removing did."""

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    missing: int = 0
    removed: int = 0
    filled: int = 0
    """Known images that got a feature which they lacked."""
    pages: int = 0
    """Later pages of PDFs and TIFFs that were read. The other counts are of files."""
    described: int = 0
    """Known images whose metadata changed."""
    relocated: int = 0
    """Images that moved to another mother cluster."""
    ignored_paths: list[str] = field(default_factory=list)
    """Files in the folders that are not images, do not claim to be, and are no image's XMP sidecar."""
    notes: list[Note] = field(default_factory=list)
    """Images that were read in spite of a fault."""
    skipped: list[Skipped] = field(default_factory=list)
    offline: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    """The paths that `removed` counts."""
    entered: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """By path, the entered fields that leave the catalog with their images."""
    inherited: dict[str, str] = field(default_factory=dict)
    """For each file that has gone, the copy that now has its entered fields and its marks."""
    transformed: list[str] = field(default_factory=list)
    """Edited files that no longer look like what they were. They keep their fields."""
    replaced: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """The entered fields of the images whose names other pictures took, by the path under which each is now missing."""
    newly_unreadable: list[str] = field(default_factory=list)
    """Those of the `skipped` files that no earlier run has reported."""
    seconds: Counter[str] = field(default_factory=Counter)
    """Spent in each extractor, by spec."""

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
