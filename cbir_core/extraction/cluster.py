"""Extraction on a Dask cluster whose workers see the images at the same paths."""

from cbir_core.errors import CbirError, describe, require
from cbir_core.extraction.executor import CRASHED, WorkerLostError, hung
from cbir_core.extraction.task import Job, Outcome, Task

_CONNECT_SECONDS = 15


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        self._dask = require("distributed", "cluster")
        self._address = address
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CbirError(f"Cannot reach a Dask scheduler at {address}: {describe(error)}") from error
        self.slots = self._threads()

    def run(self, task: Task, jobs: list[Job], alone: bool, timeout: float) -> list[Outcome]:
        future = self._client.submit(Task.__call__, task, jobs, alone, pure=False)
        try:
            return future.result(timeout)
        except self._dask.KilledWorker:
            raise WorkerLostError(CRASHED) from None
        except TimeoutError:
            future.cancel()
            self._threads()  # with no workers left, the file is not to blame
            raise WorkerLostError(hung(timeout)) from None
        except CbirError:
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
