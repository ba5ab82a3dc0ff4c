"""python -m benchmarks.durability [kills [COUNT] | migration [COUNT]]"""

import logging
import sys
import tempfile
from pathlib import Path

from benchmarks.common import table
from benchmarks.durability import concurrency, crashes, damage, power
from benchmarks.durability.migration import Migration
from benchmarks.durability.workload import Workload


def migrations(folder, count):
    workload = Migration(folder)
    return {
        "kill -9 while migrating": crashes.kills(workload, count),
        "power cut while migrating": power.power_cuts(workload, power.record(workload), count),
    }


def everything(workload):
    events = power.record(workload)
    trials = {"kill -9": crashes.kills(workload, 1000)}
    if sys.platform != "win32":
        trials["Ctrl-C"] = crashes.interrupts(workload, 200)
    trials |= {
        "full disk": crashes.full_disks(workload, 200),
        "power cut": power.power_cuts(workload, events, 1000),
        "power cut, without the log": power.power_cuts(workload, power.record(workload, without_log=True), 200),
    }
    trials |= migrations(workload.folder / "format-1", 200)
    for site in power.fsync_sites(events):
        trials[f"power cut, without the fsync at {site}"] = power.power_cuts(
            workload, power.without_fsync(events, site), 200
        )
    table(["event", "trials", "failures"], [(name, *counts) for name, counts in trials.items()])
    table(["damaged catalog", "count"], damage.damaged_catalogs(workload, 500).items())
    writers, readers = concurrency.readers_and_writers(workload.folder / "shared.h5", 60)
    table(
        ["process", "rounds", "longest, s"],
        [("writer", *each) for each in writers] + [("reader", *each) for each in readers],
    )


if __name__ == "__main__":
    logging.disable()  # every trial of a migration would announce it
    with tempfile.TemporaryDirectory() as scratch:
        match sys.argv[1:]:
            case []:
                everything(Workload(Path(scratch).resolve()))
            case ["kills", *count]:
                counts = crashes.kills(Workload(Path(scratch).resolve()), int(count[0]) if count else 200)
                table(["event", "trials", "failures"], [("kill", *counts)])
            case ["migration", *count]:
                trials = migrations(Path(scratch).resolve(), int(count[0]) if count else 200)
                table(["event", "trials", "failures"], [(name, *counts) for name, counts in trials.items()])
            case _:
                sys.exit(__doc__)
