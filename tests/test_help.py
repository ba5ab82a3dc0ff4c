"""`--help` and completion."""

import os
import re
import shlex

import pytest
import typer

from conftest import APP, not_on_windows

ROOT = typer.main.get_command(APP)


def leaves(command, words=()):
    if not hasattr(command, "commands"):
        return [(words, command)]
    return [leaf for name, each in command.commands.items() for leaf in leaves(each, (*words, name))]


def test_every_command_has_a_job_and_an_example_that_it_accepts(cli):
    top = cli("--help").stdout
    assert "Keep the archive" in top
    assert not re.search("─ Commands|<bool>", top + cli("scheme", "--help").stdout.partition("─ Commands")[0])
    for words, command in leaves(ROOT):
        shown = cli(*words, "--help").stdout
        assert "<bool>" not in shown
        example = shlex.split(shown.partition("Example: cbir ")[2])
        assert tuple(example[: len(words)]) == words
        command.make_context(words[-1], example[len(words) :])


def test_experts_options_come_last(cli):
    usual, _, experts = cli("search", "--help").stdout.partition("For experts")
    assert ("--where" in usual, "--strategy" in usual, "--strategy" in experts) == (True, False, True)


@not_on_windows("it asks as bash does")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("search a.jpg --scheme d", "default"),
        ("list --show name,sup", "name,supplier"),
        ("list --where sup", "supplier"),
        ("fields suggest sup", "supplier"),
        ("list -c absent.h5 --show sup", ""),
    ],
)
def test_the_shell_completes_schemes_and_fields(swatches, cli, line, offered):
    swatches.set_fields(0, {"supplier": "Acme"})
    asking = {"_CBIR_COMPLETE": "complete_bash", "COMP_WORDS": f"cbir {line}", "COMP_CWORD": str(len(line.split()))}
    done = cli.process(env=os.environ | asking)
    assert (done.stdout.decode().strip(), done.stderr) == (offered, b"")
