"""Finds plugins, one at a time, so that a bad one harms no other."""

import contextlib
import functools
import os
import pickle
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from cbir_core.errors import CbirError, PluginError, UsageError, describe, unknown
from cbir_core.lazy import cached_property
from cbir_core.plugin import hooks

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
PluginSource = str | os.PathLike[str] | Any
"""A file of plugins; or one plugin class or preset itself, as a notebook has them."""


@dataclass(frozen=True)
class Registered:
    """A plugin class or preset, and where it came from."""

    plugin: Any
    source: metadata.EntryPoint | Path | None

    @property
    def provider(self) -> str:
        """The package and version, or the file, that the plugin came from, as text for the user."""
        return provider_of(self.source)


@dataclass(frozen=True)
class Failure:
    """An entry point or a file of plugins that failed to load: its name, its provider, and the error as one line."""

    name: str
    provider: str
    error: str


class Registry:
    """The plugins of the `cbir` entry-point group, with those of any further files and classes.

    Get one from `load_registry`, or as `Catalog.registry`. A *kind* is the name of a hook without `cbir_`: "decoders",
    "extractors", "color_spaces", "metrics", "indexes", "strategies", "variants", "rerankers" or "schemes".

    Attributes:
        sources: The files, classes and presets that were given besides the entry points.
        disabled: The names of the entry points that were left out.
        entries: For each kind and each name, a list of the plugins that have that name, normally one. An entry has the
            class or preset as `plugin`, and where it came from as `provider`.
        failed: The entry points and files that did not load, each with its `name`, `provider` and `error`.
    """

    def __init__(self, sources: tuple[Any, ...] = (), disabled: tuple[str, ...] = ()) -> None:
        """Load the plugins. An entry point or a file that fails goes into `failed`, and harms no other.

        Args:
            sources: Paths of Python files, as strings, and plugin classes and presets.
            disabled: The names of entry points to leave out.

        Raises:
            UsageError: A source is none of those things.
            PluginError: A class or a preset has no valid `name`, or a plugin was given as an instance.
        """
        self.sources, self.disabled = sources, disabled
        self.entries: dict[str, dict[str, list[Registered]]] = {kind: {} for kind in hooks.KINDS}
        self.failed: list[Failure] = []
        self._made: dict[tuple[str, str], Any] = {}
        self._all: dict[str, list[Any]] = {}
        self._manager = pluggy.PluginManager("cbir")
        self._manager.add_hookspecs(hooks)
        for point in metadata.entry_points(group="cbir"):
            if point.name not in disabled:
                self._load(point.name, point, point.load)
        for source in sources:
            if isinstance(source, str):
                self._load(Path(source).stem, Path(source), functools.partial(_run_file, Path(source)))
            elif (kind := getattr(source, "_kind", None)) in hooks.KINDS:
                self._enter(kind, _checked(kind, source), None)
            else:
                raise UsageError(f"{source!r} is neither a file, nor a plugin class, nor a Preset.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the sources, from which a worker loads the plugins for itself."""
        if all(isinstance(source, str) for source in self.sources):
            return _cached, (self.sources, self.disabled)
        return _unpickled, (self._pickled, self.disabled)

    @cached_property
    def _pickled(self) -> bytes:
        """The sources with their code, since a worker cannot import a class that was defined in a notebook."""
        import cloudpickle

        return cloudpickle.dumps(self.sources)

    def plugins(self, kind: str) -> list[Any]:
        """Return an instance of each plugin of `kind`, with its default parameters. It is not for "schemes".

        A plugin that needs a parameter, shares its name with another, or fails to be made is left out.
        """
        if kind not in self._all:
            made = []
            for name in self.entries[kind]:
                with contextlib.suppress(CbirError):
                    made.append(self.make(kind, name))
            self._all[kind] = made
        return self._all[kind]

    def entry(self, kind: str, name: str) -> Registered:
        """Return the entry of the plugin of `kind` that is called `name`. Its `plugin` is the class or the preset.

        Raises:
            UsageError: No plugin of that kind has the name.
            PluginError: More than one has it.
        """
        singular = hooks.KINDS[kind][0]
        found = self.entries[kind].get(name)
        if not found:
            error = unknown(singular, name, self.entries[kind])
            if self.failed:
                raise UsageError(f"{error} Some plugins failed to load: see `cbir plugins list`.")
            raise error
        if len(found) > 1:
            providers = " and ".join(entry.provider for entry in found)
            raise PluginError(f"The {singular} '{name}' comes from both {providers}.\nRemove or rename one.")
        return found[0]

    def make(self, kind: str, spec: str) -> Any:
        """Return the plugin of `kind` that `spec` describes, as `name:key=value,…`. Equal specs share one instance.

        Raises:
            UsageError: No plugin of that kind has the name, or a parameter is not valid.
            PluginError: Two plugins have the name, or the plugin failed while it was being made.
        """
        if (kind, spec) not in self._made:
            name, values = split_spec(spec)
            plugin = self.entry(kind, name).plugin
            with blame(name):
                made = plugin(self, **values)
            self._made[kind, spec] = self._made.setdefault((kind, made.spec), made)
        return self._made[kind, spec]

    def _load(self, name: str, source: metadata.EntryPoint | Path, load: Callable[[], object]) -> None:
        try:
            offered = list(self._offered(load()))
        except (Exception, SystemExit) as error:
            self.failed.append(Failure(name, provider_of(source), describe(error)))
            return
        for kind, plugin in offered:
            self._enter(kind, plugin, source)

    def _enter(self, kind: str, plugin: Any, source: metadata.EntryPoint | Path | None) -> None:
        known = self.entries[kind].setdefault(plugin.name, [])
        if all(entry.plugin is not plugin for entry in known):
            known.append(Registered(plugin, source))

    def _offered(self, module: object) -> Iterator[tuple[str, Any]]:
        callers = {f"cbir_{kind}": kind for kind in hooks.KINDS}
        try:
            self._manager.register(module)
            marked = {caller.name: caller for caller in self._manager.get_hookcallers(module) or []}
            if not marked:
                raise PluginError("It has no function marked @hookimpl.")
            for hook, caller in marked.items():
                if hook not in callers:
                    raise unknown("hook", hook, callers)
                for plugins in caller():
                    yield from ((callers[hook], _checked(callers[hook], plugin)) for plugin in plugins)
        finally:
            if self._manager.is_registered(module):
                self._manager.unregister(module)


def load_registry(sources: Iterable[PluginSource] = ()) -> Registry:
    """Return the registry of the installed plugins, those in the files that `$CBIR_PLUGINS` lists, and those given.

    Entry points that `$CBIR_DISABLE` names are left out. Registries are cached, and a file is run again once it has
    been edited. A file or an entry point that fails to load raises nothing, and is listed in `Registry.failed`.

    Args:
        sources: Paths of Python files that have hooks, and plugin classes and presets.

    Raises:
        UsageError: A source is none of those things.
        PluginError: A class or a preset has no valid `name`, or a plugin was given as an instance.
    """
    named = [*filter(None, os.environ.get("CBIR_PLUGINS", "").split(os.pathsep)), *sources]
    resolved: Iterable[Any] = (
        os.path.realpath(each) if isinstance(each, str | os.PathLike) else each for each in named
    )
    return _cached(tuple(dict.fromkeys(resolved)), tuple(os.environ.get("CBIR_DISABLE", "").split(",")))


def _cached(sources: tuple[Any, ...], disabled: tuple[str, ...]) -> Registry:
    edited = tuple(os.stat(each).st_mtime_ns for each in sources if isinstance(each, str) and os.path.exists(each))
    return _registry(sources, disabled, edited)


@functools.lru_cache(maxsize=8)
def _registry(sources: tuple[Any, ...], disabled: tuple[str, ...], edited: tuple[int, ...]) -> Registry:
    return Registry(sources, disabled)


@functools.lru_cache(maxsize=8)
def _unpickled(sources: bytes, disabled: tuple[str, ...]) -> Registry:
    return _cached(pickle.loads(sources), disabled)


class blame:  # a class, since a generator would cost a search several microseconds
    """A context that turns whatever a plugin raises into an error that names it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error and isinstance(error, Exception | SystemExit) and not isinstance(error, CbirError):
            raise PluginError(f"The plugin '{self._name}' failed: {describe(error)}") from error


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Return the name and the values of a `spec` such as `name:key=value,…`. A malformed one raises `UsageError`."""
    name, _, rest = spec.partition(":")
    values: dict[str, str] = {}
    for item in filter(str.strip, rest.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise UsageError(f"'{item}' in '{spec}' is not key=value. Lists are written like 18x2x2.")
        if key.replace("-", "_") in values:
            raise UsageError(f"'{key}' is given twice in '{spec}'.")
        values[key.replace("-", "_")] = value
    return name.strip(), values


def provider_of(source: metadata.EntryPoint | Path | None) -> str:
    """Return the text that tells the user where a plugin came from: a package and its version, or a file's name."""
    if source is None:
        return "a class that a program passed"
    if isinstance(source, Path):
        return source.name
    return _distribution_label(source.dist) if source.dist else source.module


@functools.cache
def _distribution_label(distribution: metadata.Distribution) -> str:
    fields = distribution.metadata
    return f"{fields['Name']} {fields['Version']}"


def _checked(kind: str, plugin: Any) -> Any:
    if getattr(plugin, "_kind", None) != kind or isinstance(plugin, type) == (kind == "schemes"):
        raise PluginError(f"cbir_{kind} returned {plugin!r}, which is not a {hooks.KINDS[kind][1]}.")
    if not NAME.fullmatch(str(getattr(plugin, "name", ""))):
        raise PluginError(f"{plugin!r} needs a `name` of letters, digits and hyphens.")
    return plugin


def _run_file(file: Path) -> types.ModuleType:
    module = types.ModuleType(f"cbir_plugin_file_{file.stem}_{abs(hash(file))}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # annotations are resolved through it
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    return module
