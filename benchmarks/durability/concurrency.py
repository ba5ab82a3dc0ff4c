"""Four readers and two writers on one catalog, each in its own process."""

import time
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.durability.workload import PROCESSES
from cbir_core import Catalog


def _vectors(names):
    return np.array([np.random.default_rng(zlib.crc32(name.encode())).normal(size=16) for name in names])


def _meet(path, who):
    """Processes that are spawned start seconds apart, and would not overlap."""
    path.with_name(f"ready-{who}").touch()
    while len(list(path.parent.glob("ready-*"))) < 6:
        time.sleep(0.02)


def _write(path, seconds, who):
    """Adds and removes names in pairs, so that a reader can tell half a commit. Returns (rounds, longest)."""
    _meet(path, who)
    times, end = [], time.monotonic() + seconds
    with Catalog.open(path) as catalog:
        while (start := time.monotonic()) < end or len(times) < 2:
            pair = [f"{who}-{len(times)}-{half}" for half in "ab"]
            catalog.add_vectors(pair, _vectors(pair))
            if len(times) % 3 == 2:
                catalog.remove(pair)
            if len(times) % 25 == 4:
                catalog.compact()
            times.append(time.monotonic() - start)
    return len(times), max(times)


def _read(path, seconds, who):
    _meet(path, who)
    rng, times, end = np.random.default_rng(who), [], time.monotonic() + seconds
    with Catalog.open(path) as catalog:
        while (start := time.monotonic()) < end or len(times) < 2:
            names = [entry.path for entry in catalog.entries()]
            assert {name[:-1] + half for name in names for half in "ab"} == set(names), "half a commit was seen"
            wanted = f"base-{rng.integers(100)}-a"
            hits = catalog.search(_vectors([wanted])[0], 5)
            apart = np.linalg.norm(_vectors([hit.path for hit in hits]) - _vectors([wanted]), axis=1)
            distances = np.array([hit.distance for hit in hits])
            assert hits[0].path == wanted
            assert np.allclose(distances / distances[-1], apart / apart[-1], atol=1e-4)
            times.append(time.monotonic() - start)
    return len(times), max(times)


def readers_and_writers(path, seconds):
    """(rounds, longest round in seconds) of each writer, and of each reader. A wrong read raises."""
    base = [f"base-{number}-{half}" for number in range(100) for half in "ab"]
    with Catalog.create(path, "vector:dim=16") as catalog:
        catalog.add_vectors(base, _vectors(base))
        with ProcessPoolExecutor(6, PROCESSES) as pool:
            catalog.close()
            running = [pool.submit(_write if who < 2 else _read, path, seconds, who) for who in range(6)]
            results = [each.result() for each in running]
        assert not catalog.verify()
        assert len(catalog) == len(base) + sum(2 * (rounds - rounds // 3) for rounds, _ in results[:2]), (
            "a write was lost"
        )
    return results[:2], results[2:]
