"""What a change to a catalog did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass
class Report:
    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    missing: int = 0
    removed: int = 0
    filled: int = 0
    """Known images that got a feature which they lacked."""
    relocated: int = 0
    """Images that moved to another mother cluster."""
    unsupported: int = 0
    """Camera RAW files. They are named in `skipped` too."""
    ignored: int = 0
    """Files in the folders that are not images and do not claim to be."""
    skipped: list[Skipped] = field(default_factory=list)
    offline: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    """The paths that `removed` counts."""
    seconds: Counter[str] = field(default_factory=Counter)
    """Spent in each extractor, by spec."""

    def to_json(self) -> dict[str, Any]:
        counts = {key: value for key, value in vars(self).items() if key != "seconds"}
        return counts | {"skipped": [skipped._asdict() for skipped in self.skipped]}
