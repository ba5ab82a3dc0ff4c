"""Contact sheets. They show paths relative to their roots, because people pass them on."""

import contextlib
import os
from collections.abc import Sequence

from cbir_core.catalog import Catalog
from cbir_core.collection.images import Entry
from cbir_core.errors import ImageError
from cbir_core.images.decode import Region
from cbir_core.plugin.picture import Picture
from cbir_core.rendering.fields import Holdings, Shown
from cbir_core.rendering.page import figure, grid, heading, outlined, paragraph, write_page
from cbir_core.search.clusters import Cluster
from cbir_core.search.hits import Hits
from cbir_core.search.pixels import read_pixels

_QUERY_SIZE = 720


def write_hits(
    path: str, catalog: Holdings, hits: Hits, image: str | None, region: Region | None, words: str | None, shown: Shown
) -> None:
    query, others = "", []
    confirmed: list[str] = []
    if image:
        with contextlib.suppress(ImageError):  # a stored name, or an image on a drive that is offline
            decoded, name = read_pixels(image, _QUERY_SIZE, region, catalog.registry)[0], os.path.basename(image)
            if hits.confirmed:
                frame, outlines = region or (0, 0, decoded.width, decoded.height), (hit.outline for hit in hits)
                query = outlined(Picture(decoded.rgb).jpeg(_QUERY_SIZE), name, frame, filter(None, outlines))
            else:
                others.append(figure(Picture(decoded.rgb).jpeg(320), name, "query", "query"))
    ids = [hit.key for hit in hits]
    for rank, (hit, entry, fields) in enumerate(zip(hits, catalog.entries(ids), shown.captions(ids), strict=True), 1):
        box = f" · at {','.join(map(str, hit.box))}" if hit.box else ""
        note = f"#{rank} · {f'{hit.match} · ' if hit.match else ''}distance {hit.distance:.3f}{box}"
        note += f" · in {hit.catalog.name}" if hit.catalog else ""
        card = figure(
            catalog.thumbnail(hit.key), entry.name, note, "confirmed" if hit.match else "", hit.colors, fields
        )
        (confirmed if hit.match else others).append(card)
    parts = [paragraph(text) for text in (hits.verdict if hits else "No image matches.", *hits.notes) if text]
    if confirmed:
        parts += [query, heading("Confirmed"), grid(confirmed), heading("Look-alikes") if others else ""]
    title = f"{'Found in' if confirmed else 'Look-alikes of'} {words or os.path.basename(image or '')}"
    write_page(path, title, [*parts, grid(others)])


def write_clusters(path: str, catalog: Catalog, clusters: Sequence[Cluster]) -> None:
    parts = []
    for cluster in clusters:
        parts += [heading(f"Cluster {cluster.id}, of {cluster.size:,}"), _row(catalog, catalog.entries(cluster.images))]
    write_page(path, "Clusters", parts)


def _row(catalog: Catalog, entries: Sequence[Entry]) -> str:
    return grid(
        (figure(catalog.thumbnail(each.id), each.name, f"{each.width}×{each.height}") for each in entries), "row"
    )
