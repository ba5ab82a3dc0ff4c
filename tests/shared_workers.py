"""Real worker processes that serve one catalog after another, since starting one costs more than most tests do."""

import atexit
import functools
import os

from cbir_core.extraction.task import Task
from cbir_core.extraction.workers import LocalWorkers


class SharedWorkers(LocalWorkers):
    """Only extraction is shared. `match` keeps its catalog open in the worker, and so gets new ones as usual.

    Tests of what becomes of a worker, or of what one has loaded, ask for the `own_workers` fixture.
    """

    def run(self, task, *rest):
        if isinstance(task, Task):
            return _of_process(os.getpid()).run(task, *rest)
        return super().run(task, *rest)


@functools.cache
def _of_process(pid):
    """A fork must not talk to its parent's workers."""
    workers = LocalWorkers(1)
    atexit.register(workers.close)
    return workers
