"""Simulated power cuts: of the writes since a file's last fsync, any sectors may or may not have landed."""

import contextlib
import hashlib
import os
import stat
import sys
from unittest import mock

import numpy as np

from cbir_core import system
from cbir_core.store import journal

SECTOR = 512
_verdicts = {}


def record(workload, without_log=False):
    """The run as (kind, file, details) events. Files are numbered, with 0 for the first catalog."""
    workload.reset()
    events, numbers, kept_open = [], {}, contextlib.ExitStack()
    real = {"write_at": system.write_at, "ftruncate": os.ftruncate, "replace": os.replace}

    def number(file):
        return numbers.setdefault(os.stat(file).st_ino, len(numbers))

    def write_at(fd, data, offset):
        events.append(("write", number(fd), (offset, bytes(data))))
        return real["write_at"](fd, data, offset)

    def ftruncate(fd, size):
        events.append(("truncate", number(fd), size))
        real["ftruncate"](fd, size)

    def sync(fd):
        caller = sys._getframe(1)
        file = "folder" if stat.S_ISDIR(os.fstat(fd).st_mode) else number(fd)
        events.append(("fsync", file, f"{caller.f_code.co_name}:{caller.f_lineno}"))

    def replace(source, target):
        if os.path.basename(target) == workload.path.name:  # and not the copy that a migration keeps
            kept_open.enter_context(open(target, "rb"))  # noqa: SIM115  # so that its inode is not used again
            events.append(("rename", "folder", number(source)))
        real["replace"](source, target)

    def write_in_place(fd, pages, count, size):
        for page, data in pages:
            system.write_all(fd, data, page * journal.PAGE)
        os.ftruncate(fd, size)
        system.sync(fd)
        return journal.fresh_header()

    number(workload.path)
    unlogged = mock.patch.multiple(journal, append_log=write_in_place, replay=lambda fd, record: None)
    with (
        kept_open,
        mock.patch.multiple(os, ftruncate=ftruncate, replace=replace),
        mock.patch.multiple(system, write_at=write_at, sync=sync),
        unlogged if without_log else contextlib.nullcontext(),
    ):
        workload.run(lambda: events.append(("acknowledged", None, None)))
    return events


def fsync_sites(events):
    return list(dict.fromkeys(site for kind, _, site in events if kind == "fsync"))


def without_fsync(events, site):
    return [event for event in events if event[::2] != ("fsync", site)]


def power_cuts(workload, events, count, seed=0, stop_at_failure=False):
    """(cuts, failures). A cut falls just before an fsync or just after an acknowledgement, when most is at stake."""
    rng = np.random.default_rng(seed)
    moments = [
        at + (kind == "acknowledged") for at, (kind, _, _) in enumerate(events) if kind in ("fsync", "acknowledged")
    ]
    failed = 0
    for done in range(1, count + 1):
        before = events[: rng.choice(moments)]
        acknowledged = sum(kind == "acknowledged" for kind, _, _ in before)
        failed += not _survives(workload, _on_disk(workload.start, before, rng), acknowledged)
        if failed and stop_at_failure:
            return done, failed
    return count, failed


def _survives(workload, content, acknowledged):
    """Many cuts leave the very same bytes, which are judged once."""
    case = workload, system.REPLACES_OPEN_FILES, hashlib.sha256(content).digest(), acknowledged
    if case not in _verdicts:
        workload.reset(content)
        _verdicts[case] = workload.survived(acknowledged)
    return _verdicts[case]


def _on_disk(start, events, rng):
    synced = {file: at for at, (kind, file, _) in enumerate(events) if kind == "fsync"}
    luck = rng.choice([0.1, 0.5, 0.9])

    def landed(at, file):
        return at < synced.get(file, -1) or rng.random() < luck

    named = [0] + [new for at, (kind, _, new) in enumerate(events) if kind == "rename" and landed(at, "folder")]
    content = bytearray(start if named[-1] == 0 else b"")
    for at, (kind, file, details) in enumerate(events):
        if file == named[-1] and kind == "truncate" and landed(at, file):
            content = content[:details].ljust(details, b"\0")
        elif file == named[-1] and kind == "write":
            offset, data = details
            content.extend(bytes(max(0, offset + len(data) - len(content))))
            for sector in range(offset - offset % SECTOR, offset + len(data), SECTOR):
                if landed(at, file):
                    low, high = max(sector, offset), min(sector + SECTOR, offset + len(data))
                    content[low:high] = data[low - offset : high - offset]
    return bytes(content)
