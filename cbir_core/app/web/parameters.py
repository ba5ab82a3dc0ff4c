"""Reads a request's parameters. They name images and folders by id, and all else by a listed name."""

import contextlib
import json
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from cbir_core import Array, Condition, Mentioning, Under
from cbir_core.app.web.library import Library
from cbir_core.app.web.responses import GoneError
from cbir_core.errors import UsageError, unknown

FILTERS = frozenset({"folder", "where", "find"})
_MOST_CONDITIONS = 50
_MOST_BODY_BYTES = 2_000_000


def conditions(library: Library, parameters: QueryParams) -> list[Condition]:
    """What the `FILTERS` ask for."""
    found: list[Condition] = [*parameters.getlist("where")]
    words = parameters.get("find", "")
    if len(found) + len(words.split()) > _MOST_CONDITIONS:
        raise UsageError(f"At most {_MOST_CONDITIONS} filters and words can be given.")
    if (id := parameters.get("folder")) is not None:
        if not (folder := library.folders().get(id)):
            raise GoneError("folder", id, "That folder is no longer in the catalog.")
        found.append(Under(folder.path))
    return library.permitted([*found, Mentioning(words)] if words.strip() else found)


def with_json(
    route: Callable[[Request, Any], Response], most_bytes: int = _MOST_BODY_BYTES
) -> Callable[[Request], Awaitable[Response]]:
    """Return a route that gives this one what the request's body holds, or None if that is not JSON."""

    async def receiving(request: Request) -> Response:
        content, body = bytearray(), None
        async for chunk in request.stream():
            content += chunk
            if len(content) > most_bytes:
                raise HTTPException(413, f"This request may have at most {most_bytes // 10**6} MB.")
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(content)
        return await run_in_threadpool(route, request, body)

    return receiving


def scheme(library: Library, parameters: QueryParams) -> str | None:
    name = parameters.get("scheme")
    return listed("scheme", name, [each["name"] for each in library.schemes()]) if name else None


def listed(parameter: str, name: str, names: Iterable[str]) -> str:
    if name not in names:
        raise GoneError(parameter, name, str(unknown(parameter, name, names)))
    return name


def whole(text: str, name: str, low: int, high: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 15 and low <= int(text) <= high):
        raise UsageError(f"'{name}' must be a whole number from {low} to {high}.")
    return int(text)


def straightening(parameters: QueryParams) -> tuple[Array, float]:
    """Read the `homography` and the `aspect` by which a part of a picture is to be straightened."""
    with contextlib.suppress(ValueError):
        homography = np.array(parameters["homography"].split(","), float).reshape(3, 3)
        aspect = float(parameters.get("aspect", 1))
        if np.isfinite(homography).all() and 0 < aspect < math.inf:
            return homography, aspect
    raise UsageError("'homography' must be nine numbers, row by row, and 'aspect' a number above 0.")


def limited(parameters: QueryParams, name: str, most: int) -> list[str]:
    if len(values := parameters.getlist(name)) > most:
        raise UsageError(f"'{name}' can be given at most {most} times.")
    return values
