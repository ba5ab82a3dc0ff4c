"""Contact sheets and lists of images. They show paths relative to their roots, because people pass them on."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from cbir_core import COLOR, FACTS, Catalog, Cluster, Entry, Observer, with_page
from cbir_core.app.reports.fields import Shown
from cbir_core.app.reports.page import figure, grid, heading, paragraph, write_page
from cbir_core.app.reports.tables import write_table
from cbir_core.errors import UsageError
from cbir_core.outputs import Kind

if TYPE_CHECKING:
    from cbir_core import Suggestions

# A spreadsheet drops the needless quotes, so a list that someone has worked on is not replaced.
LIST = Kind("a list that cbir wrote", '"path"'.encode("utf-8-sig"))
_PICTURE_SIDE = 900
MOST_PICTURES = 2000
_FEWEST_OF_A_VALUE = 24


def write_clusters(path: str, catalog: Catalog, clusters: Sequence[Cluster], names: Sequence[str]) -> None:
    parts = []
    for cluster, name in zip(clusters, names, strict=True):
        title = ": ".join(filter(None, [f"Cluster {cluster.id}, of {cluster.size:,}", name]))
        parts += [heading(title), _row(catalog, catalog.entries(cluster.images))]
    write_page(path, "Clusters", parts)


def _row(catalog: Catalog, entries: Sequence[Entry]) -> str:
    return grid(
        (figure(catalog.thumbnail(each.id), each.label, f"{each.width}×{each.height}") for each in entries), "row"
    )


def write_suggestions(path: str, catalog: Catalog, suggestions: "Suggestions") -> None:
    """Write a grid for each value, surest first. A long one shows an even choice, so that its weak end is there too."""
    parts, most = [], max(MOST_PICTURES // len(suggestions.values), _FEWEST_OF_A_VALUE)
    for value, group in itertools.groupby(suggestions, lambda each: each.value):
        own = list(group)
        shown = own[:: math.ceil(len(own) / most)]
        parts.append(heading(f"{value}: {len(own):,} suggested, {sum(each.sure for each in own):,} sure"))
        parts += [paragraph(f"An even choice of {len(shown):,} is shown.")] * (len(shown) < len(own))
        figures = (
            figure(
                catalog.thumbnail(each.id),
                entry.label,
                f"{each.confidence:.0%}{', sure' * each.sure}",
                "confirmed" * each.sure,
            )
            for each, entry in zip(shown, catalog.entries(each.id for each in shown), strict=True)
        )
        parts.append(grid(figures, "row"))
    write_page(path, f"Suggestions for {suggestions.field}", parts or [paragraph("No image fits a value.")])


def all_but_facts(catalog: Catalog) -> Shown:
    """Return the fields that say more than the files themselves show. The colours that cbir named do not."""
    has_own_colors = any("entered" in each["sources"] for each in catalog.describe_fields([COLOR], commonest=0))
    left_out = FACTS if has_own_colors else (*FACTS, COLOR)
    return Shown(catalog, [name for name in catalog.field_names() if name not in left_out])


def write_list(path: str, pages: Iterable[Sequence[Entry]], shown: Shown) -> None:
    cells = (zip(entries, shown.cells(each.id for each in entries), strict=True) for entries in pages)
    rows = ((with_page(entry.path, entry.page), *row) for page in cells for entry, row in page)
    write_table(path, LIST, ("path", *shown.names), rows)


def write_sheet(
    path: str, catalog: Catalog, entries: Sequence[Entry], shown: Shown, title: str, observer: Observer
) -> None:
    check_size(len(entries))
    ids = [entry.id for entry in entries]
    write_page(path, title, [sheet([(catalog, id) for id in ids], shown.captions(ids), observer)])


def check_size(count: int) -> None:
    if count > MOST_PICTURES:
        raise UsageError(f"A sheet takes at most {MOST_PICTURES:,} images, not {count:,}.\nChoose some with --where.")


def sheet(images: Sequence[tuple[Catalog, int]], captions: Sequence[list[tuple[str, str]]], observer: Observer) -> str:
    """It holds new JPEGs without metadata, their numbers and the captions, and nothing else."""
    figures, small = [], 0
    for number, ((catalog, id), fields) in enumerate(zip(images, captions, strict=True), 1):
        picture = catalog.preview(id, _PICTURE_SIDE)
        small += picture == catalog.thumbnail(id)
        figures.append(figure(picture, str(number), fields=fields))
        observer.progress("Making pictures", number, len(images))
    if small:
        observer.notice(
            f"{small:,} of the pictures are only thumbnails, since their files are offline or have changed."
        )
    return grid(figures, "large") if figures else paragraph("No image matches.")
