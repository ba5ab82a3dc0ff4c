"""Query images that the page sent, kept for a while so that reloading and refining a search work."""

import contextlib
import hashlib
import re
import tempfile
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request

MOST_BYTES = 100_000_000
_KEPT_BYTES = 500_000_000
_KEPT_FILES = 200


class Uploads:
    """On disk, in a private folder that goes when the server does."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="cbir-uploads-", ignore_cleanup_errors=True)
        self._sizes: dict[str, int] = {}

    async def receive(self, request: Request) -> str:
        too_large = HTTPException(413, f"The image is larger than the limit of {MOST_BYTES // 10**6} MB.")
        if int(request.headers.get("content-length", 0)) > MOST_BYTES:
            raise too_large
        digest, size = hashlib.sha256(), 0
        with tempfile.TemporaryDirectory(dir=self._folder.name) as scratch:
            with Path(scratch, "body").open("wb") as file:
                async for chunk in request.stream():
                    if (size := size + len(chunk)) > MOST_BYTES:
                        raise too_large
                    digest.update(chunk)
                    file.write(chunk)
            suffix = re.search(r"\.[a-z0-9]{1,8}\Z", request.query_params.get("name", "").lower())
            key = digest.hexdigest()[:32] + (suffix[0] if suffix else "")  # only its suffix tells a TGA, or most RAWs
            if not (kept := Path(self._folder.name, key)).exists():  # Windows replaces no file that is being read
                Path(scratch, "body").rename(kept)
        self._sizes.pop(key, None)
        self._sizes[key] = size
        while len(self._sizes) > _KEPT_FILES or sum(self._sizes.values()) > _KEPT_BYTES:
            oldest = next(iter(self._sizes))
            del self._sizes[oldest]
            with contextlib.suppress(PermissionError):  # nor deletes one: it goes with the folder
                Path(self._folder.name, oldest).unlink()
        return key

    def path(self, key: str) -> Path:
        if key not in self._sizes:
            raise HTTPException(404, "That upload is no longer here. Choose the image again.")
        return Path(self._folder.name, key)

    def close(self) -> None:
        self._folder.cleanup()
