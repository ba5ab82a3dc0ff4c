"""Extraction on a Dask cluster whose workers see the images at the same paths."""

from typing import Any

from cbir_core.errors import CbirError, describe, require
from cbir_core.extraction.executor import CRASHED, WorkerLostError
from cbir_core.extraction.task import Job, Outcome, Work
from cbir_core.extraction.workers import LocalWorkers

_CONNECT_SECONDS = 15
_children = LocalWorkers(1)


def _extract(task: Work, jobs: list[Job], alone: bool, timeout: float) -> list[Outcome]:
    """On a Dask worker. The clock starts here, after the queue, and a child that hangs can be killed."""
    return _children.run(task, jobs, alone, timeout)


def connect(address: str) -> Any:
    """A `distributed.Client`."""
    try:
        return require("distributed", "cluster").Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise _unreachable(address, error) from error


def _unreachable(address: str, error: Exception) -> CbirError:
    return CbirError(
        f"Cannot reach a Dask scheduler at {address}: {describe(error)}\nCheck that it is running, and try again."
    )


def wait_for_workers(client: Any, address: str) -> list[str]:
    """Their addresses, sorted."""
    try:
        if not (workers := client.nthreads()):
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        return sorted(workers or client.nthreads())
    except TimeoutError:
        raise CbirError(f"The scheduler at {address} has no workers.\nStart some with `dask worker`.") from None
    except (OSError, RuntimeError, AttributeError) as error:  # the last two come from a client that has given up
        raise _unreachable(address, error) from error


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        self._dask = require("distributed", "cluster")
        self._address, self._client = address, connect(address)
        wait_for_workers(self._client, address)
        self.slots = sum(self._client.nthreads().values())

    def run(self, task: Work, jobs: list[Job], alone: bool, timeout: float) -> list[Outcome]:
        try:
            future = self._client.submit(_extract, task, jobs, alone, timeout, pure=False)
            while True:
                try:
                    return future.result(_CONNECT_SECONDS)
                except TimeoutError:
                    wait_for_workers(self._client, self._address)  # without any, the queue will never move
        except self._dask.KilledWorker:
            raise WorkerLostError(CRASHED) from None
        except (CbirError, WorkerLostError):
            raise
        except Exception as error:
            raise CbirError(f"The cluster at {self._address} failed: {describe(error)}") from error

    def close(self) -> None:
        self._client.close()
