"""search."""

import functools
import hashlib
import itertools
import os
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cbir_core import (
    DEFAULT_TIMEOUT,
    THUMBNAIL_SIZE,
    Catalog,
    Hit,
    Hits,
    Registry,
    colors_in,
    formats,
    query_timeout,
    read_pixels,
    with_page,
)
from cbir_core.app.cli.changing import show_skipped
from cbir_core.app.cli.options import Html, Null, Scheme, Searchers, Show, Timeout, Where
from cbir_core.app.cli.session import FAILURE, Session, command
from cbir_core.app.cli.terminal import count, piped_batches, say, say_json, say_paths, say_table, warn
from cbir_core.app.reports.fields import Shown
from cbir_core.app.reports.hits import standing, write_hits
from cbir_core.app.reports.parts import parts_of, places
from cbir_core.app.syntax import parse_region, parse_weights
from cbir_core.errors import CbirError, DamagedError, ImageError, UsageError
from cbir_core.outputs import PAGE, check_output
from cbir_core.paths import locate

app = typer.Typer()


def _asking(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Other ways to ask", **settings)


@command(app)
def search(
    session: Session,
    image: Annotated[str | None, Argument(help="The query image, or - for many paths on stdin.")] = None,
    k: Annotated[int | None, Option("-k", min=1, help="How many hits. By default 10, or all within D.")] = None,
    within: Annotated[
        float | None, Option(metavar="D", help="The largest distance: 0 is identical, 1 unrelated.")
    ] = None,
    scheme: Scheme = None,
    strategy: Annotated[
        str | None,
        Option(
            metavar="SPEC",
            help="exact, exhaustive, wide, narrow or reciprocal. By default exact, unless the scheme names another.",
        ),
    ] = None,
    weights: Annotated[
        str | None,
        Option(
            metavar="color=3,texture=1",
            help="The features' weights. One that is not named gets none, unless you name only zeros.",
        ),
    ] = None,
    under: Annotated[
        list[str] | None, Option(metavar="DIR", help="Search only the images in this folder. Repeatable.")
    ] = None,
    where: Where = None,
    show: Show = None,
    folder: Annotated[
        str | None, Option("--in", metavar="DIR", help="Index and search this folder, not the catalog.")
    ] = None,
    like: Annotated[list[str] | None, _asking(metavar="IMAGE", help="More like this. Repeatable.")] = None,
    unlike: Annotated[list[str] | None, _asking(metavar="IMAGE", help="Less like this. Repeatable.")] = None,
    remember: Annotated[bool, _asking("--remember", help="Save the marks for later searches.")] = False,
    region: Annotated[
        str | None, _asking(metavar="X,Y,W,H", help="Use this part of the image, in pixels of the upright original.")
    ] = None,
    colors: Annotated[
        str | None,
        _asking(
            metavar="navy:70,gold:30",
            help="Up to eight colours by name or hex value, or a photo of them: alone, or with --pattern. "
            "Colours without a share divide what is left of 100.",
        ),
    ] = None,
    text: Annotated[
        str | None,
        _asking(metavar="WORDS", help="Search by words: alone, or to vary IMAGE. It needs a scheme such as best."),
    ] = None,
    confirm: Annotated[
        bool | None,
        _asking(
            "--confirm/--no-confirm",
            help="Check for the very thing. By default, only for an IMAGE from outside or with --pattern.",
        ),
    ] = None,
    photo: Annotated[
        bool | None,
        _asking(
            "--photo/--no-photo",
            help="Always rank by the image's parts, or search only the whole and straighten nothing. "
            "By default, the parts of an IMAGE from outside count if they do better.",
        ),
    ] = None,
    pattern: Annotated[bool, _asking("--pattern", help="Find the same design in any colourway.")] = False,
    expand: Annotated[bool, _asking("--expand", help="Favour what the best hits resemble too.")] = False,
    stage: Annotated[list[str] | None, _asking(metavar="SPEC", help="Run this search plugin. Repeatable.")] = None,
    scheduler: Searchers = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    html: Html = None,
    paths: Annotated[bool, Option("--paths", help="Print bare paths, one a line.")] = False,
    null: Null = False,
) -> None:
    """Find the images that look like this one."""
    if (paths or null) and session.json:
        raise UsageError("--json cannot be combined with --paths or --null.")
    session.cleanup.enter_context(query_timeout(timeout))
    piped = None
    if image == "-" or (
        image is None and not (like or unlike or region) and colors is text is None and not sys.stdin.isatty()
    ):
        piped = piped_batches()
    if html and piped:
        raise UsageError("--html shows one query, so it cannot take many from stdin.")
    if html:
        check_output(html, PAGE)
    box = None if region is None else parse_region(region)
    catalog = session.open_any(scheduler) if folder is None else _folder_catalog(session, folder, scheme, timeout)
    shown, words = Shown(catalog, show), None if image else colors or text
    if colors and os.path.splitext(colors)[1][1:].lower() in formats(catalog.registry).suffixes:
        words, colors = words and os.path.basename(colors), colors_in(colors, catalog.registry)
        session.progress.notice(f"Searching with --colors '{colors}'.")
    options: dict[str, Any] = dict(  # noqa: C408
        k=k, within=within, scheme=scheme, strategy=strategy, under=under, region=box,
        weights=None if weights is None else parse_weights(weights), like=like or (), unlike=unlike or (),
        remember=remember, colors=colors, text=text, stages=stage or (),
        photo=photo, pattern=pattern or None,
        expand=expand or None, confirm=confirm, where=where,
    )  # fmt: skip
    if piped and (first := next(piped, None)):
        ask = functools.partial(catalog.search_each, **options)
        return _search_each(ask, itertools.chain([first], piped), paths or null, null)
    if image == "-":
        return None
    hits = catalog.search(image, **options)
    if html:
        write_hits(html, catalog, hits, image or next(iter(like or ()), None), box, words, shown)
    if hits.uncovered:
        session.progress.notice(f"The scheme does not yet cover {count(hits.uncovered, 'image')}. Run `cbir sync`.")
    if hits.remembered:
        session.progress.notice(f"Used {count(hits.remembered, 'remembered mark')}. See `cbir feedback list`.")
    for note in hits.notes:
        session.progress.notice(note)
    if session.json:
        say_json(hits.to_json())
    elif paths or null:
        say_paths(dict.fromkeys(hit.path for hit in hits), null)
    elif hits:
        _say_hits(hits, shown, _places(hits, image, catalog.registry), session.quiet)
    else:
        session.progress.notice(
            "No image matches." if len(catalog) else "The catalog has no images. Add some with `cbir add`."
        )
    return None


def _say_hits(hits: Hits, shown: Shown, where: dict[Hit, str], quiet: bool) -> None:
    """Print a table with no column that would say the same in every row."""
    has_standing, has_parts = any(map(standing, hits)), len(set(where.values())) > 1

    def remarks(hit: Hit) -> list[str]:
        box, catalog = hit.box and ",".join(map(str, hit.box)), hit.catalog and hit.catalog.name
        return [standing(hit)] * has_standing + [each for each in (has_parts and where[hit], box, catalog) if each]

    rows = enumerate(zip(hits, shown.cells(hit.key for hit in hits), strict=True), 1)
    say_table((rank, hit.distance, *remarks(hit), *cells, with_page(hit.path, hit.page)) for rank, (hit, cells) in rows)
    if where and not has_parts and not quiet:
        say(f"These answer one part of the image: the {where[hits[0]]}.")
    if hits.verdict and not quiet:
        say(hits.verdict)


def _places(hits: Hits, image: str | None, registry: Registry) -> dict[Hit, str]:
    """Return where in the image each hit's part lies, unless all answer the whole image or one confirmed thing."""
    parts = parts_of(hits)
    if len(parts) == 1 and (hits.confirmed or not parts[0].corners):
        return {}
    try:
        decoded = read_pixels(image, THUMBNAIL_SIZE, registry=registry)[0]
    except (ImageError, UsageError):  # a pipe, for one, cannot be read twice
        return {}
    names = places(parts, (decoded.width, decoded.height))
    return {hit: name for part, name in zip(parts, names, strict=True) for hit in part.hits}


def _search_each(
    ask: Callable[[list[str]], Iterable[Hits | ImageError]], batches: Iterable[list[str]], bare: bool, null: bool
) -> None:
    """A JSON line for each query. One that cannot be read does not stop the others."""
    failed = False
    for path, hits in (pair for batch in batches for pair in zip(batch, ask(batch), strict=True)):
        if isinstance(hits, ImageError):
            failed = True
            warn(str(hits))
            if not bare:
                say_json({"query": os.path.abspath(path), "error": str(hits)})
        elif bare:
            say_paths(dict.fromkeys(hit.path for hit in hits), null)
        else:
            say_json({"query": os.path.abspath(path)} | hits.to_json())
    if failed:
        raise typer.Exit(FAILURE)


def _folder_catalog(session: Session, folder: str, scheme: str | None, timeout: float) -> Catalog:
    """The folder's own catalog in the user's cache, brought up to date."""
    from platformdirs import user_cache_path

    if not os.path.isdir(folder):
        raise CbirError(f"There is no folder at {folder}.")
    cache = user_cache_path("cbir")
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds thumbnails
    key = os.fsencode(f"{locate(folder)}\0{scheme or 'default'}")
    path = cache / f"{hashlib.sha256(key).hexdigest()[:24]}.h5"

    def updated() -> Catalog:
        catalog = session.cleanup.enter_context(
            Catalog.create(path, scheme or "default", exist_ok=True, **session.options)
        )
        catalog.refresh()
        report = catalog.add([folder], timeout=timeout)
        show_skipped(session, report)
        if len(catalog) > report.added + report.updated + report.moved + report.unchanged:
            catalog.remove([entry.path for entry in catalog.entries() if not os.path.exists(entry.path)])
        return catalog

    try:
        return updated()
    except DamagedError:
        path.unlink()  # it is only a cache
        return updated()
