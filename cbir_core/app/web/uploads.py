"""Query images that the page sent, kept for a while so that reloading and refining a search work."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request

from cbir_core import UntrustedFile
from cbir_core.app.web.responses import GoneError

MOST_BYTES = 100_000_000
_KEPT_BYTES = 500_000_000
_KEPT_FILES = 200


class Upload(UntrustedFile):
    """In a private folder of its own: one that lasted as long as the server would be taken for litter."""

    def __init__(self) -> None:
        os.makedirs(tempfile.gettempdir(), exist_ok=True)
        self._folder = tempfile.TemporaryDirectory(prefix="cbir-uploads-", ignore_cleanup_errors=True)
        super().__init__(Path(self._folder.name, "body"), b"")
        self.bytes = 0

    @property
    def key(self) -> str:
        return self.path.name

    async def fill(self, request: Request) -> None:
        too_large = HTTPException(413, f"The image is larger than the limit of {MOST_BYTES // 10**6} MB.")
        if int(request.headers.get("content-length", 0)) > MOST_BYTES:
            raise too_large
        hashed = hashlib.sha256()
        with self.path.open("wb") as file:
            async for chunk in request.stream():
                self.bytes += len(chunk)
                if self.bytes > MOST_BYTES:
                    raise too_large
                hashed.update(chunk)
                file.write(chunk)
        self.digest = hashed.digest()
        # Only its suffix tells a TGA, or most RAWs.
        suffix = re.search(r"\.[a-z0-9]{1,8}\Z", request.query_params.get("name", "").lower())
        self.path = self.path.rename(self.path.with_name(self.digest.hex()[:32] + (suffix[0] if suffix else "")))

    def delete(self) -> bool:
        """Whether it has gone: Windows deletes no file that is being read."""
        self._folder.cleanup()
        return not self.path.exists()


class Uploads:
    """The latest ones. They go when the server does."""

    def __init__(self) -> None:
        self._kept: dict[str, Upload] = {}
        self._leaving: list[Upload] = []

    async def receive(self, request: Request) -> Upload:
        upload = Upload()
        try:
            await upload.fill(request)
        except BaseException:
            upload.delete()
            raise
        earlier = self._kept.pop(upload.key, None)
        if earlier and earlier.path.exists():  # a search may be reading it
            upload, earlier = earlier, upload
        self._kept[upload.key] = upload
        self._leaving += [earlier] if earlier else []
        while len(self._kept) > _KEPT_FILES or sum(each.bytes for each in self._kept.values()) > _KEPT_BYTES:
            self._leaving.append(self._kept.pop(next(iter(self._kept))))
        self._leaving = [each for each in self._leaving if not each.delete()]
        return upload

    def __getitem__(self, key: str) -> Upload:
        if (upload := self._kept.get(key)) is None or not upload.path.exists():
            raise GoneError("upload", key, "That upload is no longer here. Choose the image again.", 404)
        return upload

    def close(self) -> None:
        for upload in (*self._kept.values(), *self._leaving):
            upload.delete()
