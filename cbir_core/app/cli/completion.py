"""The names that a shell offers for a word that has been begun."""

import contextlib
import os
from collections.abc import Callable

from typer import Context

from cbir_core import Catalog
from cbir_core.app.cli.session import catalog_paths
from cbir_core.errors import CbirError
from cbir_core.text import printable


def scheme_names(ctx: Context) -> list[str]:
    return _from_catalog(ctx, lambda catalog: [each["name"] for each in catalog.schemes()])


def field_names(ctx: Context, incomplete: str) -> list[str]:
    """In a list such as `code,pr`, the last name is completed."""
    before = "".join(incomplete.rpartition(",")[:2])
    return [before + name for name in _from_catalog(ctx, Catalog.field_names)]


def _from_catalog(ctx: Context, names: Callable[[Catalog], list[str]]) -> list[str]:
    path = catalog_paths(ctx.params.get("catalogs"))[0]
    with contextlib.suppress(CbirError), Catalog.open(os.path.expanduser(path), wait=0) as catalog:
        return [*map(printable, names(catalog))]
    return []
