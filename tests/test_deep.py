"""The neural presets, with the real models."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, Picture, PluginError
from cbir_core.testing import assert_conforms
from cbir_plugins import deep
from conftest import SWATCHES, need_module, picture

PLAID = SWATCHES / "plaid/navy-2.jpg"


@pytest.fixture
def transformers():
    need_module("transformers")
    import transformers

    return transformers


def test_without_the_extra_it_gives_the_install_line(cli, tmp_path):
    for module in ("torch", "transformers", "huggingface_hub"):
        Path(f"{module}.py").write_text(f"open('{module}.imported', 'w').close(); raise ImportError")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    for arguments in (("add", PLAID), ("search", PLAID), ("plugins", "list")):
        cli.process(*arguments, env=environment, check=True)
    assert not list(tmp_path.glob("*.imported"))
    refused = cli.process("scheme", "add", "dinov2", env=environment, text=True)
    assert refused.returncode == 1 and refused.stderr.count("\n") == 1 and "pip install '.[deep]'" in refused.stderr


@pytest.mark.parametrize(
    ("extractor", "processor"), [(deep.Dinov2, "BitImageProcessorPil"), (deep.Siglip, "SiglipImageProcessorPil")]
)
def test_the_models_conform_and_match_transformers_own_pipeline(transformers, extractor, processor):
    import torch

    assert_conforms(extractor)
    image, name = picture(1, (384, 250)), extractor.model
    model = transformers.AutoModel.from_pretrained(name)
    with torch.inference_mode():
        inputs = getattr(transformers, processor).from_pretrained(name)(images=image, return_tensors="pt")
        expected = getattr(model, "vision_model", model)(**inputs).pooler_output[0].numpy()
    ours = extractor().extract(Picture(np.asarray(image)))
    assert np.linalg.norm(ours - expected) < 0.01 * np.linalg.norm(expected)


def test_dinov2_from_a_folder_mixes_with_classical_features(transformers):
    deep.Dinov2().extract(Picture(np.asarray(picture(0))))
    shutil.copytree(deep._folder(deep.Dinov2.model), "model")
    with Catalog.create("catalog.h5", "dinov2:model=model+color") as catalog:
        catalog.add(sorted(SWATCHES.glob("*/navy-[12].jpg")))
        assert [hit.path.parent.name for hit in catalog.search(SWATCHES / "dots/navy-3.jpg", 2)] == ["dots"] * 2
        assert catalog.search(Image.open(PLAID))[0].distance < 1e-3


def test_siglip_finds_by_words(transformers, cli):
    cli("add", *SWATCHES.glob("*/red-2.jpg"), *SWATCHES.glob("*/navy-2.jpg"), "--scheme", "siglip")
    for words, expected in {"red tartan": "plaid/red-2.jpg", "blue polka dots": "dots/navy-2.jpg"}.items():
        assert cli.json("search", "--text", words)["hits"][0]["path"] == str(SWATCHES / expected)


def test_no_other_model_is_downloaded(transformers, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("it downloaded"))
    with pytest.raises(PluginError, match="not on this machine"):
        Catalog.create("catalog.h5", "dinov2:model=someone/else")
