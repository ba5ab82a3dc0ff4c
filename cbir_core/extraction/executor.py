"""The seam between what is extracted and where: on local processes, or on a cluster."""

from typing import Protocol

from cbir_core.extraction.task import Job, Outcome, Work


class WorkerLostError(Exception):
    """The worker crashed or hung. The message says which, as a reason to skip a file."""


CRASHED = "it crashed the decoder or a plugin"


def hung(timeout: float) -> str:
    return f"it hung the decoder or a plugin beyond the limit of {timeout:g} s"


class Executor(Protocol):
    slots: int
    """How many calls of `run` can make progress at once."""

    def run(self, task: Work, jobs: list[Job], alone: bool, timeout: float) -> list[Outcome]:
        """`task(jobs, alone)`, computed elsewhere. Called from several threads."""

    def close(self) -> None:
        """Stop, making calls in progress return or raise."""
