"""Extraction on a Dask cluster whose workers see the images at the same paths."""

from cbir_core.errors import CbirError, describe, require
from cbir_core.extraction.executor import CRASHED, WorkerLostError
from cbir_core.extraction.task import Job, Outcome, Work
from cbir_core.extraction.workers import LocalWorkers

_CONNECT_SECONDS = 15
_children = LocalWorkers(1)


def _extract(task: Work, jobs: list[Job], alone: bool, timeout: float) -> list[Outcome]:
    """On a Dask worker. The clock starts here, after the queue, and a child that hangs can be killed."""
    return _children.run(task, jobs, alone, timeout)


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        self._dask = require("distributed", "cluster")
        self._address = address
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CbirError(f"Cannot reach a Dask scheduler at {address}: {describe(error)}") from error
        self.slots = self._threads()

    def run(self, task: Work, jobs: list[Job], alone: bool, timeout: float) -> list[Outcome]:
        future = self._client.submit(_extract, task, jobs, alone, timeout, pure=False)
        try:
            while True:
                try:
                    return future.result(_CONNECT_SECONDS)
                except TimeoutError:
                    self._threads()  # a queue is worth waiting in only while there are workers
        except self._dask.KilledWorker:
            raise WorkerLostError(CRASHED) from None
        except (CbirError, WorkerLostError):
            raise
        except Exception as error:
            raise CbirError(f"The cluster at {self._address} failed: {describe(error)}") from error

    def close(self) -> None:
        self._client.close()

    def _threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise CbirError(
                f"The scheduler at {self._address} has no workers.\nStart some with `dask worker`."
            ) from None
        return sum(self._client.nthreads().values())
