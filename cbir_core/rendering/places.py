"""Short names for files and folders."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """For each path its last part, and as many before it as tell it from the others: acme/Images and zeta/Images."""
    parts = {path: PurePath(path).parts for path in paths}
    sharing = Counter(own[start:] for own in parts.values() for start in range(len(own)))

    def ending(own: tuple[str, ...]) -> tuple[str, ...]:
        return next((own[start:] for start in reversed(range(len(own))) if sharing[own[start:]] == 1), own)

    return {path: PurePath(*ending(own)).as_posix() for path, own in parts.items()}
