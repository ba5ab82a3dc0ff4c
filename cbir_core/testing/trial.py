"""A throwaway catalog of pictures, with the features that an index or a stage is likely to need."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from cbir_core.catalog import Catalog
from cbir_core.errors import CbirError
from cbir_core.observer import Observer
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.registry import Registry, split_spec
from cbir_core.plugin.scheme import DEFAULT_PRESET, parse_scheme
from cbir_core.testing.pictures import scene

UNSUITED = "it does not suit the scheme that it was tried with: name it in a Preset, beside the features that it needs"


class Notices(Observer):
    def __init__(self) -> None:
        self.messages: list[str] = []

    def notice(self, message: str) -> None:
        self.messages.append(message)


@contextlib.contextmanager
def trial_catalog(parts: list[str], registry: Registry, observer: Observer | None = None) -> Iterator[Catalog]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Catalog.create(Path(folder, "check.h5"), "+".join(parts), plugins=registry.sources, observer=observer) as made,
    ):
        yield made


def write_scenes(folder: Path, seeds: Iterable[int]) -> list[Path]:
    folder.mkdir(exist_ok=True)
    paths = {seed: folder / f"{seed}.png" for seed in seeds}
    for seed, path in paths.items():
        Image.fromarray(scene(seed)).save(path, compress_level=1)
    return list(paths.values())


def parts_for(plugin: Plugin, registry: Registry) -> list[str]:
    """The features and other indexes of a preset that names it; or else the default's, and its companions'."""
    for name in registry.entries["schemes"]:
        with contextlib.suppress(CbirError):
            scheme = parse_scheme(name, registry)
            if any(split_spec(part)[0] == plugin.name for part in (*scheme.indexes, *scheme.stages)):
                others = [spec for spec in scheme.indexes if split_spec(spec)[0] != plugin.name]
                return [*(feature.spec for feature in scheme.features), *others]
    features = {feature.name: feature.spec for feature in parse_scheme(DEFAULT_PRESET, registry).features}
    features |= {each.name: each.spec for each in companions(plugin, "extractors", registry)}
    indexes = [each.spec for each in companions(plugin, "indexes", registry) if each.name != plugin.name]
    return [*features.values(), *indexes]


def companions(plugin: Plugin, kind: str, registry: Registry) -> list[Any]:
    """The plugins of a kind that come from the same entry point or file, or that were likewise passed as classes."""
    source = registry.entry(plugin._kind, plugin.name).source
    return [each for each in registry.plugins(kind) if registry.entry(kind, each.name).source is source]
