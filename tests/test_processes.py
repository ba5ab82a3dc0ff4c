"""The real process, as a shell meets it: its streams, its arguments, its signals and its children."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from cbir_core import Catalog
from conftest import PRESSABLE, WINDOWS, only_on_windows, picture, press, write_images, write_plugin

pytestmark = pytest.mark.usefixtures("own_workers")


def stuck_add(*options):
    """The arguments of an `add` whose worker says so on stderr, and then hangs without releasing the GIL."""
    body = """
        class Mine(Extractor):
            name = "mine"
            def extract(self, picture):
                if (picture.rgb == (255, 0, 0)).all():
                    print("stuck", flush=True)
                    sum(range(3 * 10**10))
                return picture.rgb.mean(axis=(0, 1))
    """
    Image.new("RGB", (9, 9), "red").save("red.png")
    return ["add", "red.png", "--scheme", "mine", "--plugin", write_plugin("mine", body, "Mine"), *options]


def test_a_hung_worker_is_stopped_at_the_time_limit(cli):
    write_images("photos", range(3))
    report = cli.json(*stuck_add("photos", "--timeout", 6 if WINDOWS else 1.5))  # Wine loads plugins slowly
    assert report["added"] == 3
    assert ["hung" in each["reason"] for each in report["skipped"]] == [True]


def test_a_hung_worker_ends_after_its_parent_is_killed(cli):
    with subprocess.Popen(cli.command(*stuck_add("--timeout", "2")), stderr=subprocess.PIPE) as process:
        assert b"stuck" in process.stderr.readline()
        process.kill()
        process.communicate(timeout=60)  # the worker holds stderr open for as long as it lives


def test_ctrl_c_does_not_wait_for_a_hung_worker():
    command = [*PRESSABLE, *stuck_add("--timeout", "600")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b"stuck" in process.stderr.readline()
            press(process, signal.SIGINT)
            assert b"Interrupted" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130


@pytest.mark.parametrize("options", [[], ["--json"], ["-0"]])
def test_a_closed_pipe_ends_it_quietly(cli, swatches, options):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        done = subprocess.run(cli.command("list", *options), stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_names_in_any_script_pass_through_pipes(cli):
    name = "café ткань 布.png"
    picture(1).save(name)
    Path("пусто.png").touch()
    done = cli.process("add", "--json", input=f"\ufeff{name}\r\nпусто.png\r\n".encode())
    assert json.loads(done.stdout)["added"] == 1
    assert name in cli.process("search", name).stdout.decode()
    assert "нет.png" in cli.process("search", "нет.png").stderr.decode()


@only_on_windows
def test_paths_in_a_code_page_are_refused_with_advice(cli):
    done = cli.process("add", input="café.png\r\n".encode("cp850"))
    assert done.returncode == 2
    assert b"chcp 65001" in done.stderr


@only_on_windows
def test_wildcards_are_expanded_in_paths_only_and_brackets_never(cli, tmp_path):
    def names():
        with Catalog.open("catalog.h5") as catalog:
            return sorted(Path(entry.path).name for entry in catalog.entries())

    os.mkdir("[old]")
    for seed, name in enumerate(["a1.png", "a[1].png", "b.jpg", "[old]/c.png", "[old]/d.jpg"]):
        picture(seed).save(name)
    cli.process("add", "*.png", r"[old]\?.png", check=True)
    assert names() == ["a1.png", "a[1].png", "c.png"]
    cli.process("remove", "a[1].png", check=True)
    assert names() == ["a1.png", "c.png"]
    cli.process("add", r"~\[old]", "--exclude", "*.jpg", env=os.environ | {"USERPROFILE": str(tmp_path)}, check=True)
    assert names() == ["a1.png", "c.png"]
