"""Neural descriptors. torch and transformers come with the `deep` extra, and load on first use."""

import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cbir_core import Array, Extractor, Picture, PluginError, Preset, hookimpl, require

_DINOV2 = "facebook/dinov2-small"
_SIGLIP = "google/siglip-base-patch16-224"
_FILES = ["*.json", "*.safetensors", "*.model"]
_BATCH = 16


class _Network(Extractor):
    heavy = True
    metric = "cosine"
    varies_with = ()
    _architecture = ""

    model: str = ""
    """A folder, or a Hugging Face name. Only the default is ever downloaded."""

    def check(self) -> None:
        if self.model not in (_DINOV2, _SIGLIP) and os.path.isdir(self.model):
            self.model = os.path.abspath(self.model)

    def extract(self, picture: Picture) -> Array:
        return self.extract_batch([picture])[0]

    def extract_batch(self, pictures: Sequence[Picture]) -> Array:
        torch, network = require("torch", "deep"), self._network
        rows = []
        for start in range(0, len(pictures), _BATCH):
            batch = np.stack([preprocess(each.rgb, _settings(self.model)) for each in pictures[start : start + _BATCH]])
            with torch.inference_mode():
                pixels = torch.from_numpy(batch).to(network.device)
                rows.append(getattr(network, "vision_model", network)(pixel_values=pixels).pooler_output.cpu().numpy())
        return np.concatenate(rows)

    @property
    def _network(self) -> Any:
        return _load(self._architecture, self.model)


class Dinov2(_Network):
    """DINOv2's image embedding (extra `deep`)."""

    name = "dinov2"
    metric = "cosine:centered=true"
    _architecture = "Dinov2Model"

    model: str = _DINOV2


class Siglip(_Network):
    """SigLIP's image embedding, which words can be compared with too (extra `deep`)."""

    name = "siglip"
    _architecture = "SiglipModel"

    model: str = _SIGLIP

    def from_text(self, text: str) -> Array:
        torch, network = require("torch", "deep"), self._network
        # SigLIP was trained on captions padded to their full length.
        length = network.config.text_config.max_position_embeddings
        tokens = _tokenizer(self.model)(
            [f"a photo of {text}."], padding="max_length", max_length=length, truncation=True
        )
        with torch.inference_mode():
            words = torch.tensor(tokens["input_ids"], device=network.device)
            return network.text_model(input_ids=words).pooler_output[0].cpu().numpy()


def preprocess(rgb: Array, settings: dict[str, Any]) -> Array:
    """Channels × height × width, as a model's preprocessor_config.json describes."""
    height, width = rgb.shape[:2]
    size = settings["size"]
    if "shortest_edge" in size:
        scale = size["shortest_edge"] / min(width, height)
        size = {"width": int(width * scale + 1e-6), "height": int(height * scale + 1e-6)}
    crop = settings["crop_size"] if settings.get("do_center_crop") else size
    left, top = (size["width"] - crop["width"]) // 2, (size["height"] - crop["height"]) // 2
    # Resizing only the part that is kept spares a very thin picture a huge intermediate.
    box = np.array([left, top, left + crop["width"], top + crop["height"]]) / ([size["width"], size["height"]] * 2)
    image = Image.fromarray(rgb).resize(
        (crop["width"], crop["height"]),
        settings.get("resample", Image.Resampling.BICUBIC),
        tuple(box * ([width, height] * 2)),
    )
    planes = np.asarray(image).transpose(2, 0, 1).astype(np.float32, order="C")
    mean, deviation = (np.array(settings[key], np.float32)[:, None, None] for key in ("image_mean", "image_std"))
    return (planes * settings.get("rescale_factor", 1 / 255) - mean) / deviation


@functools.cache
def _folder(model: str) -> Path:
    if os.path.isabs(model):
        return Path(model)
    hub = require("huggingface_hub", "deep")
    weights = hub.try_to_load_from_cache(model, "model.safetensors")
    if isinstance(weights, str):
        return Path(weights).parent
    if model not in (_DINOV2, _SIGLIP):
        raise PluginError(f"The model '{model}' is not on this machine.\nFetch it yourself with `hf download {model}`.")
    return Path(hub.snapshot_download(model, allow_patterns=_FILES))


@functools.cache
def _settings(model: str) -> dict[str, Any]:
    return json.loads((_folder(model) / "preprocessor_config.json").read_bytes())


@functools.cache
def _load(architecture: str, model: str) -> Any:
    torch, transformers = require("torch", "deep"), require("transformers", "deep")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # A fixed class, safetensors and built-in attention: nothing in a model's folder can bring code with it.
    network = getattr(transformers, architecture).from_pretrained(
        _folder(model), use_safetensors=True, local_files_only=True, attn_implementation="sdpa", dtype=torch.float32
    )
    return network.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()


@functools.cache
def _tokenizer(model: str) -> Any:
    return require("transformers", "deep").SiglipTokenizer.from_pretrained(_folder(model), local_files_only=True)


@hookimpl
def cbir_extractors() -> list[type[Extractor]]:
    return [Dinov2, Siglip]


@hookimpl
def cbir_schemes() -> list[Preset]:
    return [
        Preset("dinov2", "dinov2", "What a photo shows, by DINOv2-small (extra `deep`)."),
        Preset("siglip", "siglip", "Search by image or by words, with SigLIP (extra `deep`)."),
    ]
