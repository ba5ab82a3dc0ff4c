"""The options that every command takes, and how a command fails."""

import contextlib
import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cbir_core import DEFAULT_BUDGET, DEFAULT_WAIT, Catalog, load_registry, system
from cbir_core.app.cli.help import Command
from cbir_core.app.cli.terminal import Progress, say, say_json, stdout_reserved, warn
from cbir_core.errors import CbirError, LockTimeoutError, UsageError, describe

if TYPE_CHECKING:
    from cbir_core import Catalogs

FAILURE, WRONG_USAGE, OFFLINE, LOCK_TIMEOUT, INTERRUPTED, CLOSED_PIPE = 1, 2, 3, 4, 130, 141


def _common(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Common options", **settings)


def catalog_paths(named: list[str] | None) -> list[str]:
    """Return the catalogs that were named with -c, each once, or else the default one."""
    return list(dict.fromkeys(named or [os.environ.get("CBIR_CATALOG") or "catalog.h5"]))


@dataclass
class Session:
    catalogs: Annotated[
        list[str] | None,
        _common("--catalog", "-c", metavar="FILE", help="The catalog. By default $CBIR_CATALOG, or catalog.h5."),
    ] = None
    json: Annotated[bool, _common("--json", help="Print one JSON document.")] = False
    quiet: Annotated[bool, _common("--quiet", "-q", help="Print no progress, notices or summary.")] = False
    wait: Annotated[float, _common("--wait", min=0, metavar="SECONDS", help="How long to wait for another writer.")] = (
        DEFAULT_WAIT
    )
    cache: Annotated[
        int, _common("--cache", min=1, envvar="CBIR_CACHE", metavar="MB", help="Memory for the catalog's arrays.")
    ] = DEFAULT_BUDGET >> 20
    plugin: Annotated[
        list[str] | None, _common("--plugin", metavar="FILE.py", help="Load this plugin file. Repeatable.")
    ] = None

    def __post_init__(self) -> None:
        self.paths = catalog_paths(self.catalogs)
        self.progress = Progress(self.quiet)
        self.cleanup = contextlib.ExitStack()
        self.cleanup.callback(self.progress.stop)

    @property
    def catalog(self) -> str:
        if len(self.paths) > 1:
            raise UsageError(
                "This command works on one catalog.\nOnly search, match, serve and share take -c more than once."
            )
        return self.paths[0]

    @property
    def options(self) -> dict[str, Any]:
        """For `Catalog.open` and `Catalog.create`."""
        return {"plugins": self.plugin or (), "wait": self.wait, "observer": self.progress, "cache": self.cache << 20}

    def open(self) -> Catalog:
        return self.cleanup.enter_context(Catalog.open(self.catalog, **self.options))

    def open_any(self, scheduler: str | None) -> "Catalog | Catalogs":
        if not scheduler and len(self.paths) == 1:
            return self.open()
        from cbir_core import Catalogs

        return self.cleanup.enter_context(Catalogs(self.paths, scheduler=scheduler, **self.options))

    def conclude(self, document: dict[str, Any], *lines: str) -> None:
        """Say what a command did."""
        if self.json:
            say_json(document)
        for line in () if self.json or self.quiet else lines:
            say(line)

    def mention_failed_files(self) -> None:
        """Someone who names a plugin file wants to know if it did not load."""
        names = {os.path.basename(os.path.realpath(file)) for file in self.plugin or ()}
        for failure in load_registry(self.plugin).failed if self.plugin else ():
            if failure.provider in names:
                self.progress.notice(f"The plugin {failure.provider} failed to load: {failure.error}")


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a function whose first parameter is the `Session` made from the common options."""
    common = inspect.signature(Session).parameters

    def register(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(**arguments: Any) -> None:
            session = Session(**{key: arguments.pop(key) for key in common})
            _guarded(session, functools.partial(function, session), arguments)

        parameters = [*list(inspect.signature(function).parameters.values())[1:], *common.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, cls=Command)(run)
        return function

    return register


def exit_code(error: BaseException) -> int:
    if isinstance(error, LockTimeoutError):
        return LOCK_TIMEOUT
    return WRONG_USAGE if isinstance(error, UsageError) else FAILURE


def report_failure(message: str, code: int, as_json: bool) -> int:
    warn(message)
    if as_json:
        say_json({"error": message, "code": code})
    return code


def repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer, and h5py runs many. Sent at once, it would land there again."""
    if lost.exc_type is KeyboardInterrupt:
        again = threading.Timer(0.01, system.interrupt_self)
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(lost)


def _refuse_empty(arguments: dict[str, Any]) -> None:
    """An unset shell variable leaves an empty word, which must stand for neither the current folder nor a default."""
    for name, value in arguments.items():
        if "" in (value if isinstance(value, list | tuple) else [value]):
            raise UsageError(f"An empty value was given for '{name}'.\nIs a shell variable unset?")


def _guarded(session: Session, work: Callable[..., None], arguments: dict[str, Any]) -> None:
    try:
        with session.cleanup:
            _refuse_empty(arguments | {"catalog": session.paths, "plugin": session.plugin})
            try:
                with stdout_reserved():
                    session.mention_failed_files()
                    work(**arguments)
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt:
        message = "Interrupted. What was saved is kept: run the command again to go on."
        raise typer.Exit(report_failure(message, INTERRUPTED, session.json)) from None
    except (typer.Exit, typer.Abort):
        raise
    except Exception as error:
        if system.is_closed_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
            raise typer.Exit(CLOSED_PIPE) from None
        if os.environ.get("CBIR_DEBUG"):
            raise
        message = str(error) if isinstance(error, CbirError) else f"{describe(error)}\nCBIR_DEBUG=1 shows where."
        raise typer.Exit(report_failure(message, exit_code(error), session.json)) from None
