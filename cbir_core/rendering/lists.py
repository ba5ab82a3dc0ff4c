"""Lists of images: a table to work on, and a sheet to send."""

from collections.abc import Sequence

from cbir_core.catalog import Catalog
from cbir_core.collection.images import Entry
from cbir_core.errors import UsageError
from cbir_core.fields.names import FACTS
from cbir_core.observer import Observer
from cbir_core.outputs import Kind
from cbir_core.rendering.fields import Shown
from cbir_core.rendering.page import figure, grid, paragraph, write_page
from cbir_core.rendering.tables import write_table

# A spreadsheet drops the needless quotes, so a list that someone has worked on is not replaced.
LIST = Kind("a list that cbir wrote", '"path"'.encode("utf-8-sig"))
_PICTURE_SIDE = 900
_MOST_PICTURES = 2000


def all_but_facts(catalog: Catalog) -> Shown:
    return Shown(catalog, [name for name in catalog.field_names() if name not in FACTS])


def write_list(path: str, entries: Sequence[Entry], shown: Shown) -> None:
    rows = ((entry.path, *row) for entry, row in zip(entries, shown.cells(each.id for each in entries), strict=True))
    write_table(path, LIST, ("path", *shown.names), rows)


def write_sheet(
    path: str, catalog: Catalog, entries: Sequence[Entry], shown: Shown, title: str, observer: Observer
) -> None:
    """It holds new JPEGs without metadata, their numbers and the shown fields, and nothing else."""
    if len(entries) > _MOST_PICTURES:
        raise UsageError(
            f"A sheet takes at most {_MOST_PICTURES:,} images, not {len(entries):,}.\nChoose some with --where."
        )
    figures, small = [], 0
    for number, (entry, fields) in enumerate(zip(entries, shown.captions(e.id for e in entries), strict=True), 1):
        picture = catalog.preview(entry.id, _PICTURE_SIDE)
        small += picture == catalog.thumbnail(entry.id)
        figures.append(figure(picture, str(number), fields=fields))
        observer.progress("Making pictures", number, len(entries))
    if small:
        observer.notice(
            f"{small:,} of the pictures are only thumbnails, since their files are offline or have changed."
        )
    write_page(path, title, [grid(figures, "large") if figures else paragraph("No image matches.")])
