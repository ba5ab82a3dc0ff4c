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
    """Raise AssertionError, listing each check that the plugin fails."""
    results = run_checks(plugin, plugins, samples)
    failures = [f"{each.plugin}: {each.check}: {each.detail}" for each in results if not each.ok]
    if failures:
        raise AssertionError("\n".join(failures))


def run_checks(
    plugin: str | Plugin | type[Plugin] | Preset, plugins: Iterable[PluginSource] = (), samples: Files = ()
) -> list[CheckResult]:
    """Check a class, an instance, or every installed plugin that a name or spec stands for.

    `samples` are files for a decoder to read.
    """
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
