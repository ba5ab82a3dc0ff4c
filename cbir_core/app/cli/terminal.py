"""Everything the CLI prints or reads. Users' text stays text."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from cbir_core import Observer, system
from cbir_core.errors import UsageError
from cbir_core.text import count as count, printable

_answers: list[TextIO] = []


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Whatever a plugin prints goes to stderr, since stdout may be carrying JSON. Only the functions here reach it."""
    _answers.append(sys.stdout)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _answers.pop()


def _stdout() -> TextIO:
    return _answers[-1] if _answers else sys.stdout


def say(text: str = "", flush: bool = False) -> None:
    print(printable(text), file=_stdout(), flush=flush)


def warn(text: str) -> None:
    for line in text.split("\n"):
        print(printable(line), file=sys.stderr)


def say_json(document: object) -> None:
    print(json.dumps(document, allow_nan=False, default=os.fspath), file=_stdout(), flush=True)


def say_json_list(key: str, items: Iterable[object]) -> None:
    """What `say_json` prints for a list under one key, without holding the list."""
    texts = (json.dumps(item, allow_nan=False, default=os.fspath) for item in items)
    _stdout().write(f"{{{json.dumps(key)}: [{next(texts, '')}")
    _stdout().writelines(f", {text}" for text in texts)
    say("]}", flush=True)


def say_table(rows: Iterable[Sequence[object]], header: Sequence[str] | None = None) -> None:
    """Numbers are aligned to the right, and the last column is never padded."""
    body = list(rows)
    if not body:
        return
    numeric = [any(isinstance(cell, int | float) for cell in column) for column in zip(*body, strict=True)]
    lines = [[f"{cell:.3f}" if isinstance(cell, float) else printable(str(cell)) for cell in row] for row in body]
    lines[:0] = [list(map(printable, header))] if header else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        say("  ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells).rstrip())


def say_paths(paths: Iterable[str | os.PathLike[str]], null: bool) -> None:
    """Byte for byte, unless a person is reading."""
    stdout = _stdout()
    stdout.flush()
    for path in paths:
        if stdout.isatty() and not null:
            say(os.fspath(path))
        else:
            stdout.buffer.write(os.fsencode(path) + (b"\0" if null else b"\n"))
    stdout.buffer.flush()


def piped_batches() -> Iterator[list[str]]:
    """Paths from stdin, as many at a time as have arrived: one a line, or separated by NULs if there are any."""
    pending, separator = b"", b"\n"
    while True:
        chunk = sys.stdin.buffer.read1(1 << 16)  # type: ignore[union-attr]
        separator = b"\0" if b"\0" in chunk else separator
        *complete, pending = (pending + (chunk or separator)).split(separator)
        if separator == b"\n":
            complete = [path.removesuffix(b"\r").removeprefix(b"\xef\xbb\xbf") for path in complete]
        if paths := [_decoded(path) for path in complete if path]:
            yield paths
        if not chunk:
            return


def _decoded(path: bytes) -> str:
    try:
        return os.fsdecode(path)
    except UnicodeDecodeError:  # only on Windows, where names are not bytes
        raise UsageError("The paths on stdin are not UTF-8.\nIn cmd, run `chcp 65001` first.") from None


def with_stdin(paths: Sequence[str] | None) -> list[str]:
    """`-`, or no path at all at the end of a pipe, stands for the paths on stdin."""
    paths = paths or ([] if sys.stdin.isatty() else ["-"])
    batches = (piped_batches() if path == "-" else [system.expand_wildcards(path)] for path in paths)
    return [path for each in batches for batch in each for path in batch]


def required_paths(paths: Sequence[str] | None) -> list[str]:
    names = with_stdin(paths)
    if not names and not paths:
        raise UsageError("Give one or more paths, or pipe them in.")
    return names


def confirmed(question: str) -> bool:
    """Ask on stderr. With nobody to answer, as under cron, it is wrong usage."""
    _stdout().flush()
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        warn("")
        raise UsageError("There was no answer, so nothing was changed.\nAdd --yes to go ahead without one.")
    return answer.strip().lower() in ("y", "yes")


class Progress(Observer):
    """A bar on stderr, for a person who has been kept waiting."""

    def __init__(self, quiet: bool) -> None:
        self._quiet, self._shown = quiet, not quiet and sys.stderr.isatty()
        self._start = time.monotonic()
        self._bar: Any = None
        self._label = ""

    def progress(self, label: str, done: int, total: int) -> None:
        if not self._shown or time.monotonic() - self._start < 0.5:
            return
        if done >= total or label != self._label:
            self.stop()
        if done < total:
            self._bar, self._label = self._bar or self._new_bar(label), label
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def notice(self, message: str) -> None:
        if not self._quiet:
            self.stop()
            warn(message)

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _new_bar(self, label: str) -> Any:
        from rich import console, progress

        columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
        title = progress.TextColumn("{task.description}", markup=False)
        bar = progress.Progress(
            title, *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
        )
        bar.add_task(printable(label))
        bar.start()
        return bar
