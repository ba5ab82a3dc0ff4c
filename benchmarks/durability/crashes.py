"""Real signals and real write errors. Each function returns its trials' (interrupted, failed) counts."""

import contextlib
import errno
import importlib
import os
import signal
import sys
import time

import numpy as np

from benchmarks.durability.workload import PROCESSES, in_child, status_of
from cbir_core import CatalogError, system

FINISHED, STOPPED = 0, 7
KILLED = -signal.SIGTERM if sys.platform == "win32" else -signal.SIGKILL


def _work(workload, pipe, most_bytes):
    importlib.import_module("scipy.cluster.hierarchy")  # or most kills of a spawned process would land in this import
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if most_bytes:
        _limit_file_size(most_bytes)
    try:
        try:
            pipe.send("started")
            workload.run(lambda: pipe.send("committed"))
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    except (KeyboardInterrupt, CatalogError):
        return STOPPED
    pipe.send("finished")
    return FINISHED


def _limit_file_size(most_bytes):
    if sys.platform != "win32":
        import resource

        return resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    write_at = system.write_at

    def limited(fd, data, offset):
        if offset >= most_bytes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_at(fd, data[: most_bytes - offset], offset)

    system.write_at = limited
    return None


def _trial(workload, meddle, most_bytes=None):
    """(whether it was cut short, whether the catalog survived, the seconds that it worked)."""
    workload.reset()
    ours, theirs = PROCESSES.Pipe(duplex=False)
    child, said = in_child(_work, workload, theirs, most_bytes), []
    theirs.close()
    with ours, contextlib.suppress(EOFError, BrokenPipeError):
        ours.recv()
        start = time.perf_counter()
        meddle(child)
        while "finished" not in said and ours.poll(60):
            said.append(ours.recv())
    took = time.perf_counter() - start
    survived = status_of(child) in (FINISHED, STOPPED, KILLED) and workload.survived(said.count("committed"))
    return "finished" not in said, survived, took


def _until(count, trial):
    """Repeat until this many runs were really cut short."""
    interrupted = failed = 0
    for _ in range(10 * count):
        cut_short, survived, _ = trial()
        interrupted, failed = interrupted + cut_short, failed + (not survived)
        if interrupted == count:
            break
    return interrupted, failed


def _at_random_moments(workload, stop, count, seed):
    rng, took = np.random.default_rng(seed), _trial(workload, lambda child: None)[2]

    def meddle(child):
        time.sleep(rng.uniform(0, took))
        stop(child)

    return _until(count, lambda: _trial(workload, meddle))


def kills(workload, count, seed=0):
    """SIGKILL, or TerminateProcess on Windows."""
    return _at_random_moments(workload, lambda child: child.kill(), count, seed)


def interrupts(workload, count, seed=0):
    """Ctrl-C. Windows cannot send one to a single process."""
    return _at_random_moments(workload, lambda child: os.kill(child.pid, signal.SIGINT), count, seed)


def full_disks(workload, count, seed=0):
    """A limit on file size stands in for the full disk. Windows has none, so there the error is simulated."""
    rng = np.random.default_rng(seed)
    return _until(
        count, lambda: _trial(workload, lambda child: None, int(len(workload.start) * rng.uniform(0.97, 1.6)))
    )
