"""What the benchmarks share: where the images are, and how to time and print."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cbir_core.images.formats import formats, suffix_of

REPOSITORY = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("CBIR_DATA", REPOSITORY.parent / "shared" / "data")).resolve()
CACHE = Path(os.environ.get("CBIR_BENCHMARK_CACHE", REPOSITORY / "benchmarks" / "cache"))
CBIR = Path(sys.executable).with_name("cbir")


def images(*folders):
    found = sorted(
        p for folder in folders for p in (DATA / folder).rglob("*") if suffix_of(p.name) in formats().suffixes
    )
    return found or sys.exit(f"No images in {DATA}/{folders[0]}. Set CBIR_DATA: see docs/benchmarks.md.")


def fresh_processes(count=None):
    """Not forks, which hang in OpenCV once the parent has used its threads."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works, repeats=5):
    """The median time of each, taken in turns so that all meet the same machine."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options).stdout


def table(header, rows):
    """Print Markdown."""
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    sys.stdout.flush()


def main(*benchmarks):
    """Run those that the command line names, or all, each with a scratch folder."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](Path(scratch).resolve())
