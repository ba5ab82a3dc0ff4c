"""What the commands say, to someone who has read no manual."""

import os

from conftest import SWATCHES, write_images


def test_upkeep_of_the_index_is_not_reported_as_moved_files(swatches, cli, monkeypatch):
    monkeypatch.setattr("cbir_core.writer.update", lambda *_: 85)
    assert cli.json("remove", SWATCHES / "dots")["relocated"] == 85
    assert cli("remove", SWATCHES / "plaid").stdout == "12 removed from the catalog.\n"


def test_each_change_says_what_happened(cli):
    gone, *_ = write_images("photos", range(3))
    assert cli("add", "photos", "--scheme", "moments").stdout == "3 added.\nThe new catalog is catalog.h5.\n"
    assert cli("add", "photos").stdout == "3 unchanged.\n"
    assert cli("scheme", "add", "same", "moments:metric=l1").stdout == "You can search with --scheme same.\n"
    assert cli("scheme", "add", "duaimi-ch").stdout.startswith("3 analysed for new features.\n")
    assert cli("scheme", "refresh").stdout == "Nothing changed.\n"
    os.remove(gone)
    assert cli("sync").stdout == "2 unchanged, 1 missing.\n"
    assert "missing for 1 image." in cli("info").stdout
    nothing = cli("list", "--where", "name~tartan")
    assert (nothing.stdout, nothing.stderr) == ("", "No image meets the conditions.\n")
