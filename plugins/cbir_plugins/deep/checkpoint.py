"""A model's published files: in a folder, in the Hugging Face cache, or still to be downloaded."""

import json
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbir_core import Array, PluginError, require

_WEIGHTS, _SHARDS = "model.safetensors", "model.safetensors.index.json"
_SUFFIXES = (".json", ".safetensors", ".model")


class Pin(NamedTuple):
    revision: str
    megabytes: int


DINOV2 = "facebook/dinov2-small"
SIGLIP = "google/siglip-base-patch16-224"
PINNED = {
    DINOV2: Pin("ed25f3a31f01632728cabb09d1542f84ab7b0056", 88),
    SIGLIP: Pin("7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 813),
}
"""The only models that are ever downloaded."""


@dataclass(frozen=True)
class Checkpoint:
    """Only JSON, safetensors and a vocabulary are read, so nothing in a model can bring code with it."""

    model: str

    @property
    def revision(self) -> str | None:
        """The commit to download. A model that has none must be on this machine."""
        return PINNED[self.model].revision if self.model in PINNED else None

    def identity(self) -> str:
        """Changes whenever the model does. A pinned one's needs no file."""
        if self.revision:
            return self.revision
        stats = {path: path.stat() for path in sorted(self._folder().iterdir()) if path.suffix in _SUFFIXES}
        return repr([(str(path), stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()])

    def file(self, name: str) -> Path:
        if self.revision:
            return self._download(name)
        if not (path := self._folder() / name).is_file():
            raise PluginError(f"The model '{self.model}' lacks {name}.{self._remedy}")
        return path

    def json(self, name: str) -> dict[str, Any]:
        return json.loads(self.file(name).read_bytes())

    def weights(self) -> dict[str, Callable[[], Array]]:
        """By name, what reads each tensor as float32."""
        is_sharded = not self.revision and (self._folder() / _SHARDS).is_file()
        shards = set(self.json(_SHARDS)["weight_map"].values()) if is_sharded else {_WEIGHTS}
        files = [require("safetensors", "deep").safe_open(self.file(shard), "numpy") for shard in shards]

        def reader(file: Any, name: str) -> Callable[[], Array]:
            return lambda: file.get_tensor(name).astype(np.float32)

        return {name: reader(file, name) for file in files for name in file.keys()}  # noqa: SIM118

    def _folder(self) -> Path:
        if os.path.isabs(self.model):
            config = os.path.join(self.model, "config.json")
        else:
            config = require("huggingface_hub", "deep").try_to_load_from_cache(self.model, "config.json")
        if not isinstance(config, str) or not os.path.isdir(os.path.dirname(config)):
            raise PluginError(f"The model '{self.model}' is not on this machine.{self._remedy}")
        return Path(config).parent

    @property
    def _remedy(self) -> str:
        return "" if os.path.isabs(self.model) else f"\nFetch it yourself with `hf download {self.model}`."

    def _download(self, name: str) -> Path:
        """A file of a commit that is in the cache costs no request."""
        hub = require("huggingface_hub", "deep")
        if name == _WEIGHTS and not hub.try_to_load_from_cache(self.model, name, revision=self.revision):
            # With no handler, Python prints a warning to stderr.
            logging.getLogger("cbir").warning(
                f"Downloading the model {self.model} ({PINNED[self.model].megabytes} MB) from huggingface.co. "
                "This happens once, and no image leaves this machine."
            )
        try:
            return Path(hub.hf_hub_download(self.model, name, revision=self.revision))
        except Exception as error:  # a transfer that breaks off raises the errors of httpx or Xet, and no OSError
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise PluginError(
                f"Cannot download {name} of '{self.model}': {reason}\n"
                "Check the connection and try again, "
                f"or fill the cache with `hf download {self.model} --revision {self.revision}`."
            ) from error
