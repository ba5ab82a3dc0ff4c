"""The options of whatever runs in worker processes."""

from dataclasses import dataclass

from cbir_core.errors import UsageError

DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True)
class Workforce:
    """The options of work that runs in worker processes. Making one checks them before any work starts.

    Attributes:
        jobs: The number of worker processes, or None for one for each usable core.
        scheduler: The address of a Dask scheduler whose workers are to be used instead, or None.
        timeout: The seconds that one file may take.

    Raises:
        UsageError: If `jobs` is below 1, or `timeout` is not above 0 and below a million.
    """

    jobs: int | None = None
    scheduler: str | None = None
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if (self.jobs is not None and self.jobs < 1) or not 0 < self.timeout < 1e6:
            raise UsageError("--jobs must be at least 1, and --timeout a number of seconds above 0.")

    def check_cluster(self) -> None:
        """Check that the `scheduler`, if there is one, can be used.

        Raises:
            PluginError: If the `cluster` extra is not installed.
            CbirError: If the scheduler cannot be reached, or has no workers.
        """
        if self.scheduler:
            from cbir_core.extraction.cluster import ClusterWorkers

            ClusterWorkers(self.scheduler).close()
