"""Contact sheets and lists of images. They show paths relative to their roots, because people pass them on."""

from collections.abc import Iterable, Sequence

from cbir_core import FACTS, Catalog, Cluster, Entry, Observer
from cbir_core.app.reports.fields import Shown
from cbir_core.app.reports.page import figure, grid, heading, paragraph, write_page
from cbir_core.app.reports.tables import write_table
from cbir_core.errors import UsageError
from cbir_core.outputs import Kind

# A spreadsheet drops the needless quotes, so a list that someone has worked on is not replaced.
LIST = Kind("a list that cbir wrote", '"path"'.encode("utf-8-sig"))
_PICTURE_SIDE = 900
MOST_PICTURES = 2000


def write_clusters(path: str, catalog: Catalog, clusters: Sequence[Cluster]) -> None:
    parts = []
    for cluster in clusters:
        parts += [heading(f"Cluster {cluster.id}, of {cluster.size:,}"), _row(catalog, catalog.entries(cluster.images))]
    write_page(path, "Clusters", parts)


def _row(catalog: Catalog, entries: Sequence[Entry]) -> str:
    return grid(
        (figure(catalog.thumbnail(each.id), each.name, f"{each.width}×{each.height}") for each in entries), "row"
    )


def all_but_facts(catalog: Catalog) -> Shown:
    return Shown(catalog, [name for name in catalog.field_names() if name not in FACTS])


def write_list(path: str, pages: Iterable[Sequence[Entry]], shown: Shown) -> None:
    cells = (zip(entries, shown.cells(each.id for each in entries), strict=True) for entries in pages)
    rows = ((entry.path, *row) for page in cells for entry, row in page)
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
