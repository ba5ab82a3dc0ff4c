import os

# Before numpy loads. Inputs are small and each core has a test to run, so more threads would only spin.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
# For child processes, xdist's among them: glibc keeps freed arrays, and need not fault their pages in again.
os.environ.update(MALLOC_MMAP_THRESHOLD_=str(16 << 20), MALLOC_TRIM_THRESHOLD_=str(64 << 20))

import compileall
import contextlib
import functools
import gc
import importlib.util
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
import typer.testing
from hypothesis import settings
from PIL import Image, ImageDraw, ImageFilter

from cbir_core import Catalog, Observer, writer
from cbir_core.app.cli import make_app
from cbir_core.extraction.workers import LocalWorkers
from shared_workers import SharedWorkers

REPOSITORY = Path(__file__).resolve().parent.parent
SWATCHES = REPOSITORY / "examples" / "swatches"
DATA = Path(os.environ.get("CBIR_DATA", REPOSITORY.parent / "shared" / "data"))

_STATE = tempfile.TemporaryDirectory(prefix="cbir-state-")  # or every test's catalog would leave a note in the user's
os.environ["XDG_STATE_HOME"] = _STATE.name

# Under $PYTHONDONTWRITEBYTECODE, which containers often set, every child process would compile the source again.
for package in ("cbir_core", "plugins"):
    compileall.compile_dir(REPOSITORY / package, quiet=2)

writer.LocalWorkers = SharedWorkers

# The runner would build every command again for each call.
APP = make_app()
typer.testing._get_command = functools.cache(typer.main.get_command)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # the collector need not walk the imported modules again and again


def _can_symlink():
    """Windows asks for a privilege, and Wine reports success but makes nothing."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(OSError):
        os.symlink("target", Path(folder, "link"))
        return Path(folder, "link").is_symlink()
    return False


WINDOWS = sys.platform == "win32"
SYMLINKS = _can_symlink()
needs_symlinks = pytest.mark.skipif(not SYMLINKS, reason="symbolic links cannot be made here")
only_on_windows = pytest.mark.skipif(not WINDOWS, reason="it is about Windows: .ci/wine runs it")


def not_on_windows(reason):
    return pytest.mark.skipif(WINDOWS, reason=reason)


def need(available, what):
    """Skip without it, except where $CBIR_REQUIRE_ALL says that everything must run."""
    if not available:
        (pytest.fail if os.environ.get("CBIR_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


def need_module(name):
    need(importlib.util.find_spec(name), f"the module {name}")
    return importlib.import_module(name)


@pytest.fixture(scope="session")
def data():
    need(DATA.is_dir(), "the real images: set CBIR_DATA (see docs/benchmarks.md)")
    return DATA.resolve()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("CBIR_CATALOG", "CBIR_PLUGINS", "CBIR_DISABLE", "CBIR_DEBUG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def own_workers(monkeypatch):
    """Each catalog starts and stops its own worker processes, as it does outside the tests."""
    monkeypatch.setattr(writer, "LocalWorkers", LocalWorkers)


# Wine has no Ctrl-C without a console. So a thread raises the signal that stdin names, as Windows' own thread would.
_PRESSED = """
import os, signal, threading, cbir_core.app.cli
threading.Thread(target=lambda: signal.raise_signal(os.read(0, 1)[0]), daemon=True).start()
cbir_core.app.cli.main()
"""
PRESSABLE = [sys.executable, "-c", _PRESSED] if WINDOWS else [sys.executable, "-m", "cbir_core"]
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children


def press(process, number):
    """Send a signal to a `PRESSABLE` command whose stdin is a pipe."""
    if WINDOWS:
        os.write(process.stdin.fileno(), bytes([number]))
    else:
        process.send_signal(number)


class Cli:
    """The CLI in this process. `process` runs the real thing."""

    def __call__(self, *arguments, code=0, input=None):
        result = typer.testing.CliRunner().invoke(APP, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert "CBIR_DEBUG" not in result.stderr, result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def error(self, *arguments, code=1):
        message = self(*arguments, code=code).stderr
        assert 1 <= len(message.splitlines()) <= 2, message
        return message

    def names(self, *arguments):
        return [Path(hit["path"]).name for hit in self.json("search", *arguments)["hits"]]

    def command(self, *arguments):
        return [sys.executable, "-m", "cbir_core", *map(str, arguments)]

    def process(self, *arguments, **options):
        return subprocess.run(self.command(*arguments), capture_output=True, timeout=120, **options)


@pytest.fixture(scope="session")
def cli():
    return Cli()


def picture(seed, size=(48, 40)):
    """Smooth random colours: different for each seed, and at home in any format."""
    coarse = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def artwork(seed, size=(320, 240)):
    """Random shapes, with corners enough to be recognised by."""
    rng = np.random.default_rng(seed)
    image = picture(seed, size)
    for _ in range(70):
        corners = rng.uniform(0, 1, 2) * size + rng.normal(0, size[0] / 22, (4, 2))
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), tuple(rng.integers(256, size=3).tolist()))
    return image


def grainy(seed):
    """Artwork with a photo's soft edges and grain, which saving it leaves its traces on."""
    grain = np.random.default_rng(seed).normal(0, 4, (240, 320, 1))
    soft = np.asarray(artwork(seed).filter(ImageFilter.GaussianBlur(1))) * 0.8 + 25
    return Image.fromarray((soft + grain).clip(0, 255).astype(np.uint8))


def write_images(folder, seeds, suffix="png"):
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}.{suffix}" for seed in seeds]
    for seed, path in zip(seeds, paths, strict=True):
        picture(seed).save(path)
    return paths


def listed(catalog):
    return sorted(Path(os.path.relpath(entry.path)).as_posix() for entry in catalog.entries())


def python_path(folder):
    """A $PYTHONPATH with this folder first. What is there already may be what finds cbir."""
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def write_plugin(name, body, returns, hook="extractors"):
    header = "import os, sys, time\nimport numpy as np\nfrom cbir_core import *\n"
    footer = f"\n@hookimpl\ndef cbir_{hook}():\n    return [{returns}]\n"
    Path(f"{name}.py").write_text(header + textwrap.dedent(body) + footer, encoding="utf-8")
    return f"{name}.py"


class Watcher(Observer):
    def __init__(self):
        self.extracted, self.notices = 0, []

    def progress(self, label, done, total):
        self.extracted += label == "Extracting"

    def notice(self, message):
        self.notices.append(message)


@pytest.fixture
def watcher():
    return Watcher()


@pytest.fixture
def catalog(watcher):
    with Catalog.create("catalog.h5", observer=watcher) as made:
        yield made


@pytest.fixture(scope="session")
def swatch_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("swatches") / "catalog.h5"
    with Catalog.create(path) as made:
        made.add(SWATCHES)
    return path


@pytest.fixture
def swatches(swatch_file):
    """The example swatches as catalog.h5, to change at will."""
    with Catalog.open(shutil.copy(swatch_file, "catalog.h5")) as opened:
        yield opened


@pytest.fixture
def bounds_at_any_size(monkeypatch):
    """`exact` would not trouble with its bounds in catalogs as small as the tests'."""
    monkeypatch.setattr("cbir_plugins.strategies.complete._FEW_VALUES", 0)


def clustered_vectors(count, width=24, seed=0):
    rng = np.random.default_rng(seed)
    centers = np.random.default_rng(99).normal(size=(30, width)) * 3
    spread = 1 / np.sqrt(1 + np.arange(width) / 4)
    return ((centers[rng.integers(30, size=count)] + rng.normal(size=(count, width))) * spread).astype(np.float32)


def vector_catalog(vectors, metric="l2", path="vectors.h5"):
    made = Catalog.create(path, f"vector:dim={vectors.shape[1]},metric={metric}")
    made.add_vectors(map(str, range(len(vectors))), vectors)
    return made
