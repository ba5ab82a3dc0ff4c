"""Local worker processes, each started only when there is work for it.

They are fresh interpreters that import nothing of the caller's, so a notebook or a script without a
`__main__` guard works, and a hung one can be killed without disturbing the others.
"""

import os
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Pipe
from typing import Any

import cv2

from cbir_core import system
from cbir_core.errors import CbirError, describe
from cbir_core.extraction.executor import CRASHED, WorkerLostError, hung
from cbir_core.extraction.task import Job, Outcome, Work
from cbir_core.images.decode import own_the_process

_START = "import sys; sys.path[:] = sys.argv[2:]; from cbir_core.extraction.workers import serve; serve()"
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Keep freed pixel buffers: faulting them in again for every image doubles the extraction time.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_GRACE_SECONDS = 4


def usable_cores() -> int:
    """Return the number of processor cores that this process may run on, which is at least 1."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-c", _START, str(theirs.fileno()), *map(os.path.abspath, sys.path)]
            # Whatever a plugin prints goes to stderr: stdout may be carrying JSON.
            self.process = subprocess.Popen(
                command, stdout=2, env=os.environ | _ENVIRONMENT, **system.worker_options(theirs.fileno())
            )
        system.adopt(self.process)
        try:
            self.pipe.recv()
        except (EOFError, ConnectionError):
            raise CbirError("A worker process could not start. Its error is above.") from None

    def ask(self, task: Work, jobs: list[Job], alone: bool, timeout: float) -> Any:
        """Before its answer a worker may send strings, each of which says what it would mean if it aborted now."""
        if_aborted = ""
        try:
            self.pipe.send((task, jobs, alone, timeout))
            deadline = time.monotonic() + timeout
            while self.pipe.poll(max(deadline - time.monotonic(), 0)):
                if not isinstance(answer := self.pipe.recv(), str):
                    return answer
                if_aborted = answer
        except (EOFError, OSError):
            self.stop()
            raise WorkerLostError((system.has_aborted(self.process.returncode) and if_aborted) or CRASHED) from None
        raise WorkerLostError(hung(timeout))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()


class LocalWorkers:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._idle: list[_Worker] = []
        self._all: list[_Worker] = []
        self._lock = threading.Lock()

    def run(self, task: Work, jobs: list[Job], alone: bool, timeout: float) -> list[Outcome]:
        with self._lock:
            worker = self._idle.pop() if self._idle else None
        if worker is None or worker.process.poll() is not None:
            worker = _Worker()
            self._all.append(worker)
        try:
            answer = worker.ask(task, jobs, alone, timeout)
        except BaseException:  # Ctrl-C too, after which a notebook goes on
            worker.stop()
            worker.pipe.close()
            raise
        self._idle.append(worker)
        if isinstance(answer, CbirError):
            raise answer
        return answer

    def close(self) -> None:
        self._idle = []
        while self._all:
            self._all.pop().stop()


def serve() -> None:
    """Run tasks in a worker process until its parent closes the pipe."""
    pipe = system.become_worker(int(sys.argv[1]))
    cv2.setNumThreads(1)
    own_the_process(forewarn=pipe.send)
    try:
        pipe.send("ready")
        while True:
            task, jobs, alone, timeout = pipe.recv()
            system.end_in(int(timeout) + _GRACE_SECONDS)  # in case it hangs after its parent has been killed
            try:
                answer = task(jobs, alone)
            except Exception as error:
                answer = error if isinstance(error, CbirError) else CbirError(f"A worker failed: {describe(error)}")
            system.end_in(0)
            pipe.send(answer)
    except (EOFError, ConnectionError):
        pass
