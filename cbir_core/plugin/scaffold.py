"""Writes the package that `cbir plugins new` starts an author with."""

import re
from pathlib import Path

from cbir_core.errors import CbirError, UsageError
from cbir_core.plugin.registry import Registry

_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

# cbir is not listed as a dependency: it is installed from its repository, and pip would look for it on PyPI.
[project]
name = "cbir-ext-{name}"
version = "0.1.0"
description = "The {name} descriptor for cbir."
requires-python = ">=3.11"

[project.entry-points.cbir]
{name} = "{module}"

[tool.hatch.build.targets.wheel]
only-include = ["{module}.py"]
"""

_MODULE = '''\
from typing import Annotated

import numpy as np

from cbir_core import Array, Extractor, Picture, Range, hookimpl


class {title}(Extractor):
    """A histogram of each Lab channel."""

    name = "{name}"
    revision = 1  # raise it whenever the same picture would give another vector
    metric = "l1"

    bins: Annotated[int, Range(2, 256)] = 16  # set it with --scheme {name}:bins=32

    def extract(self, picture: Picture) -> Array:
        planes = picture.to("lab")
        counts = [
            np.histogram(planes[..., at], self.bins, (channel.low, channel.high))[0]
            for at, channel in enumerate(picture.space("lab").channels)
        ]
        return np.concatenate(counts) / (picture.width * picture.height)


@hookimpl
def cbir_extractors() -> list[type[Extractor]]:
    return [{title}]
'''

_TEST = """\
from {module} import {title}

from cbir_core.testing import assert_conforms


def test_conforms():
    assert_conforms({title})
"""


def write_package(name: str, parent: Path, registry: Registry) -> Path:
    """Write an installable package with an example extractor and its test, as `cbir plugins new` does.

    Args:
        name: The name of the extractor and of the new folder. It starts with a letter, and has up to 64 lower-case
            letters and digits, with single hyphens or underscores between them.
        parent: The folder in which to make the new one.
        registry: The plugins whose names are already taken.

    Returns:
        The new folder.

    Raises:
        UsageError: The name is not valid, or an extractor or a scheme already has it.
        CbirError: The folder already exists.
    """
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 64:
        raise UsageError(f"'{name}' cannot name a plugin: use lower-case letters, digits and hyphens.")
    if name in registry.entries["extractors"] or name in registry.entries["schemes"]:
        raise UsageError(f"There is already an extractor or a scheme called '{name}'.\nChoose another name.")
    folder = parent / name
    if folder.exists():
        raise CbirError(f"{folder} already exists.\nChoose another name, or another folder to run this in.")
    words = re.split("[-_]", name)
    module = "_".join(["cbir_ext", *words])
    values = {"name": name, "module": module, "title": "".join(map(str.title, words)) + "Extractor"}
    (folder / "tests").mkdir(parents=True)
    for file, template in {
        "pyproject.toml": _PROJECT,
        f"{module}.py": _MODULE,
        f"tests/test_{module}.py": _TEST,
    }.items():
        (folder / file).write_text(template.format(**values), encoding="utf-8")
    return folder
