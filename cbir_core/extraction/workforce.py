"""The options of whatever runs in worker processes."""

from dataclasses import dataclass

from cbir_core.errors import UsageError

DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True)
class Workforce:
    """Who extracts, and how long one file may take."""

    jobs: int | None = None
    scheduler: str | None = None
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if (self.jobs is not None and self.jobs < 1) or not 0 < self.timeout < 1e6:
            raise UsageError("--jobs must be at least 1, and --timeout a number of seconds above 0.")

    def check_cluster(self) -> None:
        """Raise if it cannot be reached."""
        if self.scheduler:
            from cbir_core.extraction.cluster import ClusterWorkers

            ClusterWorkers(self.scheduler).close()
