"""The package that `plugins new` writes, and the examples, as installed wheels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import REPOSITORY, SWATCHES, need_module, python_path


def install(package):
    """Build its wheel and unpack that into a folder, as an environment for subprocesses."""
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path("dist").absolute()],
        cwd=package,
        check=True,
    )
    subprocess.run([sys.executable, "-m", "zipfile", "-e", *Path("dist").glob("*.whl"), "site"], check=True)
    return os.environ | {"PYTHONPATH": python_path(Path("site").absolute())}


@pytest.mark.parametrize("name", ["edge-density", "gabor"])
def test_a_new_package_and_the_example_install_pass_and_score(cli, name):
    package = REPOSITORY / "examples/cbir-gabor" if name == "gabor" else Path(cli.json("plugins", "new", name)["path"])
    environment = install(package)
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", package / "tests"], env=environment, check=True
    )
    scored = cli.process(
        "eval", SWATCHES, "--scheme", name, "--scheme", "default", env=environment, check=True, text=True
    )
    assert f"{name} / exact" in scored.stdout


def test_plugins_new_overwrites_nothing(cli):
    os.mkdir("taken")
    assert "exists" in cli.error("plugins", "new", "taken")
    for name in ("../escape", "Bad Name", "glcm"):
        cli.error("plugins", "new", name, code=2)


def test_the_hashes_example_installs_and_passes():
    need_module("faiss")
    package = REPOSITORY / "examples/cbir-hashes"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", package / "tests"]
    subprocess.run(command, env=install(package), check=True)
