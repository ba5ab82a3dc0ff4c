"""Real worker processes that serve one catalog after another, since starting one costs more than most tests do."""

import atexit
import functools
import os
import sys

from cbir_core.extraction.task import Task
from cbir_core.extraction.workers import LocalWorkers


class SharedWorkers(LocalWorkers):
    """Only extraction is shared. `match` keeps its catalog open in the worker, and so gets new ones as usual.

    Tests of what becomes of a worker, or of what one has loaded, ask for the `own_workers` fixture.
    """

    def run(self, task, *rest):
        if isinstance(task, Task):
            return _shared(os.getpid(), *sys.path).run(task, *rest)
        return super().run(task, *rest)


@functools.cache
def _shared(pid, *path):
    """A fork must not talk to its parent's workers, and a worker keeps the `sys.path` that it started with."""
    workers = LocalWorkers(1)
    atexit.register(workers.close)
    return workers
