"""Checks of a preset."""

from cbir_core.plugin.base import Preset
from cbir_core.plugin.registry import Registry
from cbir_core.plugin.scheme import parse_scheme
from cbir_core.plugin.strategy import Strategy
from cbir_core.testing.checks import Checks


def checks(preset: Preset, registry: Registry) -> Checks:
    yield "spec and strategy", lambda: Strategy.installed(registry, parse_scheme(preset.name, registry).strategy)
