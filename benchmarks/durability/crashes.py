"""Real signals and real write errors. Each function returns its trials' (interrupted, failed) counts."""

import os
import resource
import signal
import time

import numpy as np

from benchmarks.durability.workload import in_child, status_of
from cbir_core import CatalogError

FINISHED, STOPPED = 0, 7


def _trial(workload, prepare, meddle):
    workload.reset()
    ours, theirs = os.pipe()

    def work():
        try:
            prepare()
            os.write(theirs, b"!")
            workload.run(lambda: os.write(theirs, b"."))
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        except (KeyboardInterrupt, CatalogError):
            return STOPPED
        return FINISHED

    pid = in_child(work)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as acknowledgements:
        acknowledgements.read(1)
        meddle(pid)
        status = status_of(pid)
        commits = len(acknowledgements.readall())
    return status, status in (FINISHED, STOPPED, -signal.SIGKILL) and workload.survived(commits)


def _until(count, trial):
    """Repeat until this many runs were really cut short."""
    interrupted = failed = 0
    for _ in range(10 * count):
        status, survived = trial()
        interrupted, failed = interrupted + (status != FINISHED), failed + (not survived)
        if interrupted == count:
            break
    return interrupted, failed


def signals(workload, number, count, seed=0):
    rng, took = np.random.default_rng(seed), []

    def prepare():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def time_it(pid):
        start = time.perf_counter()
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        took.append(time.perf_counter() - start)

    def meddle(pid):
        time.sleep(rng.uniform(0, took[0]))
        os.kill(pid, number)

    _trial(workload, prepare, time_it)
    return _until(count, lambda: _trial(workload, prepare, meddle))


def full_disks(workload, count, seed=0):
    """A limit on file size stands in for the full disk."""
    rng = np.random.default_rng(seed)

    def trial():
        limit = int(len(workload.start) * rng.uniform(0.97, 1.6))
        return _trial(workload, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)), lambda pid: None)

    return _until(count, trial)
