"""Plugins that change, or go away, over the years."""

import pytest
from PIL import Image

from cbir_core import Catalog, StaleError
from conftest import Watcher, picture, write_images
from plugin_files import mean_color

pytestmark = pytest.mark.usefixtures("own_workers")


def test_a_changed_plugin_is_never_compared_until_refreshed():
    paths = write_images("photos", range(6))
    with Catalog.create("catalog.h5", "mine+moments", plugins=[mean_color()]) as catalog:
        catalog.add("photos")
    for change in ({"returns": "picture.rgb.max(axis=(0, 1))"}, {"returns": "picture.rgb.std()", "revision": 2}):
        with Catalog.open("catalog.h5", plugins=[mean_color(**change)]) as catalog:
            for use in (lambda: catalog.search(paths[0]), lambda: catalog.add(write_images("more", [9]))):
                with pytest.raises(StaleError, match="cbir scheme refresh"):
                    use()
            assert "cbir scheme refresh" in catalog.info()["todo"][0]
            report = catalog.refresh()
            assert report.filled == 6
            assert [spec[:4] for spec in report.seconds] == ["mine"]
            assert catalog.search(paths[0])[0].distance == 0
            assert catalog.refresh().filled == 0
    with Catalog.open("catalog.h5", plugins=[mean_color("picture.rgb.std() * 1.0001", revision=2)]) as catalog:
        assert catalog.search(paths[0])[0].path == paths[0]  # as another processor might round


def test_an_uninstalled_plugins_data_waits_for_its_return(cli):
    first, *_ = write_images("photos", range(6))
    file = mean_color()
    cli("add", "photos", "--plugin", file, "--scheme", "mine")
    cli("scheme", "add", "default", "--plugin", file)
    write_images("photos", [6, 7])
    watcher = Watcher()
    with Catalog.open("catalog.h5", observer=watcher) as catalog:
        assert catalog.sync().added == 2
        assert "mine.py" in watcher.notices[0]
        catalog.remove("photos/1.png")
        catalog.compact()
        catalog.refresh()
        assert len(catalog.search(first, scheme="default")) == 7
        assert not catalog.verify()
    assert "mine.py" in cli.error("search", first)
    partial = cli("search", first, "--plugin", file)
    assert "does not yet cover 2 images" in partial.stderr
    assert len(partial.stdout.splitlines()) == 5
    assert cli.json("sync", "--plugin", file)["filled"] == 2
    assert len(cli.names(first, "--plugin", file)) == 7


def test_a_plugin_that_shrinks_pictures_further_is_noticed():
    (path,) = write_images("photos", [0])
    edges = "np.abs(np.diff(picture.shrunk({}).to('gray'), axis=1)).mean()"
    with Catalog.create("catalog.h5", "mine", plugins=[mean_color(edges.format(384), file="before")]) as catalog:
        catalog.add(path)
    after = mean_color(edges.format(256), file="after")
    with Catalog.open("catalog.h5", plugins=[after]) as catalog, pytest.raises(StaleError, match="scheme refresh"):
        catalog.search(picture(1))


def test_force_refreshes_a_change_that_the_probe_cannot_show(cli):
    Image.new("RGB", (9, 9), "red").save("red.png")
    cli("add", "red.png", "--scheme", "mine", "--plugin", mean_color("[1]", file="before"))
    after = mean_color("[2 if red else 1]", file="after")
    assert cli.json("scheme", "refresh", "--plugin", after)["filled"] == 0
    assert cli.json("scheme", "refresh", "--force", "--plugin", after)["filled"] == 1
    with Catalog.open("catalog.h5", plugins=[after]) as catalog:
        assert catalog.vectors()[1]["mine"].tolist() == [[2]]
