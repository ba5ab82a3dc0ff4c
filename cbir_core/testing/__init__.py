"""Conformance checks for plugins: what `cbir plugins check` runs, for use in a plugin's own tests."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from cbir_core.errors import unknown
from cbir_core.plugin.base import Plugin, Preset
from cbir_core.plugin.decoder import Decoder
from cbir_core.plugin.registry import PluginSource, Registry, load_registry, split_spec
from cbir_core.testing.checks import CheckResult, Checks, run
from cbir_core.testing.decoders import decoder_checks
from cbir_core.testing.extractors import color_space_checks, extractor_checks
from cbir_core.testing.metrics import metric_checks
from cbir_core.testing.searches import index_checks, preset_checks, stage_checks, strategy_checks

__all__ = ["CheckResult", "assert_conforms", "run_checks"]

Files = Sequence[str | os.PathLike[str]]

_KINDS: dict[str, tuple[str, Callable[[Any, Registry], Checks]]] = {
    "extractors": ("Extractor", extractor_checks),
    "color_spaces": ("ColorSpace", color_space_checks),
    "metrics": ("Metric", metric_checks),
    "indexes": ("Index", index_checks),
    "strategies": ("Strategy", strategy_checks),
    "variants": ("Variant", stage_checks),
    "rerankers": ("Reranker", stage_checks),
    "schemes": ("Preset", preset_checks),
}


def assert_conforms(
    plugin: str | Plugin | type[Plugin] | Preset, plugins: Iterable[PluginSource] = (), samples: Files = ()
) -> None:
    """Check a plugin from a test. `run_checks` says what each kind of plugin is tried on.

    Args:
        plugin: A plugin class, an instance or a `Preset`, or the name or spec of an installed plugin.
        plugins: Any files, classes and presets that it needs and that are not installed.
        samples: The paths of files for a decoder to read.

    Raises:
        AssertionError: The plugin fails a check. The message has a line for each failure.
        UsageError: No plugin has that name, or its parameters are not valid.
    """
    results = run_checks(plugin, plugins, samples)
    failures = [f"{each.plugin}: {each.check}: {each.detail}" for each in results if not each.ok]
    if failures:
        raise AssertionError("\n".join(failures))


def run_checks(
    plugin: str | Plugin | type[Plugin] | Preset, plugins: Iterable[PluginSource] = (), samples: Files = ()
) -> list[CheckResult]:
    """Run the checks of `cbir plugins check` on a plugin.

    Each kind of plugin is tried on its own input:

    - A decoder gets files that are not images, and the `samples`.
    - An extractor or a colour space gets ordinary, flat, noisy, 1×1 and very thin pictures. An extractor that has `fit`
      must be able to learn from any one of them.
    - A metric gets the output of an extractor that names it, and is not heavy, ragged or supplied with its vectors. If
      there is none, the check tries values from 0 to 1, positive values, histograms, unit vectors, bits, signs and
      bytes, each at a width that the metric accepts, and uses the first kind on which the metric passes.
    - An index gets a catalog that is built, added to, edited, removed from, reopened and compacted. After each step the
      catalog is verified, and searched with `exact` and with the strategies that come with the index.
    - A strategy, a variant or a re-ranker is used in searches of a small catalog.
    - A preset's spec must parse, and its strategy must be installed.

    An index or a stage gets the features of a preset that names it. If there is none, it gets those of the default
    scheme, and those of the extractors that come with it. Plugins *come with* each other if they are from the same
    entry point or file, or were all passed as classes.

    Args:
        plugin: A plugin class, an instance or a `Preset`, or a name or spec. A name stands for every installed plugin
            that has it, of whatever kind.
        plugins: Any files, classes and presets that it needs and that are not installed.
        samples: The paths of files for a decoder to read.

    Returns:
        The result of each check. An exception inside a check makes it fail, and is not raised. The name of an entry
        point or a file that did not load gives a failed check called "loads".

    Raises:
        UsageError: No plugin has that name, or its parameters are not valid.
        PluginError: Two plugins of one kind have the name, or a class's `name` is not valid.
    """  # noqa: DOC501
    registry = load_registry(plugins)
    if isinstance(plugin, str):
        name = split_spec(plugin)[0]
        kinds = [kind for kind, named in registry.entries.items() if name in named]
        if not kinds:
            if broken := [each for each in registry.failed if each.name.replace("_", "-") == name.replace("_", "-")]:
                return [CheckResult(name, "loads", False, each.error) for each in broken]
            raise unknown("plugin", name, {name for named in registry.entries.values() for name in named})
        found = [
            registry.entry(kind, name).plugin if kind == "schemes" else registry.make(kind, plugin) for kind in kinds
        ]
    else:
        if plugin.name not in registry.entries[plugin._kind]:
            registry = load_registry([*registry.sources, type(plugin) if isinstance(plugin, Plugin) else plugin])
        found = [plugin(registry) if isinstance(plugin, type) else plugin]
    return [result for each in found for result in _results(each, registry, samples)]


def _results(plugin: Plugin | Preset, registry: Registry, samples: Files) -> list[CheckResult]:
    if isinstance(plugin, Decoder):
        return list(run(f"Decoder {plugin.name}", decoder_checks(plugin, [*map(Path, samples)])))
    kind, checks = _KINDS[plugin._kind]
    return list(run(f"{kind} {plugin.name}", checks(plugin, registry)))
