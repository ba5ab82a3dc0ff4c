"""python -m benchmarks.durability"""

import signal
import tempfile
from pathlib import Path

from benchmarks.common import table
from benchmarks.durability import concurrency, crashes, damage, power
from benchmarks.durability.workload import Workload

with tempfile.TemporaryDirectory() as scratch:
    workload = Workload(Path(scratch).resolve())
    events = power.record(workload)
    trials = {
        "kill -9": crashes.signals(workload, signal.SIGKILL, 1000),
        "Ctrl-C": crashes.signals(workload, signal.SIGINT, 200),
        "full disk": crashes.full_disks(workload, 200),
        "power cut": power.power_cuts(workload, events, 1000),
        "power cut, without the log": power.power_cuts(workload, power.record(workload, without_log=True), 200),
    }
    for site in power.fsync_sites(events):
        trials[f"power cut, without the fsync at {site}"] = power.power_cuts(
            workload, power.without_fsync(events, site), 200
        )
    table(["event", "trials", "failures"], [(name, *counts) for name, counts in trials.items()])
    table(["damaged catalog", "count"], damage.damaged_catalogs(workload, 500).items())
    writers, readers = concurrency.readers_and_writers(Path(scratch, "shared.h5"), 60)
    table(
        ["process", "rounds", "longest, s"],
        [("writer", *each) for each in writers] + [("reader", *each) for each in readers],
    )
