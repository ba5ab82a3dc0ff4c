"""The neural presets with the real models, and other models in small, against transformers."""

import lzma
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, Picture, PluginError, StaleError
from cbir_core.extraction.fingerprint import fingerprint
from cbir_core.testing import assert_conforms
from cbir_plugins.deep import network
from cbir_plugins.deep.checkpoint import DINOV2, PINNED, SIGLIP, Checkpoint
from cbir_plugins.deep.extractors import Dinov2, Dinov2Whole, Siglip
from conftest import REPOSITORY, SWATCHES, artwork, need_module, write_images

EXAMPLES = REPOSITORY / "examples"
PLAID = SWATCHES / "plaid/navy-2.jpg"
LIBRARIES = ("onnxruntime", "onnx", "huggingface_hub", "safetensors", "sentencepiece", "torch", "transformers")
SMALL = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 3}


@pytest.fixture
def extra():
    need_module("onnxruntime")


@pytest.fixture
def transformers(extra):
    need_module("transformers")
    import transformers

    return transformers


@pytest.fixture
def cache(extra, monkeypatch, tmp_path):
    """An empty one."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    network.load.cache_clear()
    yield tmp_path / "cache"
    network.load.cache_clear()


def error(ours, expected):
    return np.linalg.norm(ours - np.asarray(expected)) / np.linalg.norm(expected)


def drawn(seed=1, size=(384, 250)):
    return Picture(np.asarray(artwork(seed, size)))


def without(modules, folder="blocked"):
    """An environment in which importing any of them fails, and leaves a trace."""
    Path(folder).mkdir()
    for module in modules:
        Path(folder, f"{module}.py").write_text(f"open('{module}.imported', 'w').close(); raise ImportError")
    return os.environ | {"PYTHONPATH": os.pathsep.join([os.path.abspath(folder), *sys.path])}


def randomized(model, seed=0):
    """Biases and gains start as 0 and 1, which would hide their being left out."""
    import torch

    generator = torch.Generator().manual_seed(seed)
    for weights in model.requires_grad_(False).parameters():
        weights += 0.15 * torch.randn(weights.shape, generator=generator)
    return model.eval()


def small_dinov2(transformers, seed=0):
    randomized(transformers.Dinov2Model(transformers.Dinov2Config(**SMALL)), seed).save_pretrained("model")
    transformers.BitImageProcessorPil().save_pretrained("model")
    return Dinov2(model="model")


def reference(model, processor, picture):
    import torch

    with torch.inference_mode():
        inputs = processor(images=Image.fromarray(picture.rgb), return_tensors="pt")
        return getattr(model, "vision_model", model)(**inputs)


def test_without_the_extra_it_gives_the_install_line(cli, tmp_path):
    environment = without(LIBRARIES)
    for arguments in (("add", PLAID), ("search", PLAID), ("plugins", "list")):
        cli.process(*arguments, env=environment, check=True)
    assert not list(tmp_path.glob("*.imported"))
    refused = cli.process("scheme", "add", "dinov2", env=environment, text=True)
    assert refused.returncode == 1
    assert refused.stderr.count("\n") == 1
    assert "pip install '.[deep]'" in refused.stderr


@pytest.mark.parametrize(
    ("extractor", "processor"), [(Dinov2, "BitImageProcessorPil"), (Siglip, "SiglipImageProcessorPil")]
)
def test_the_models_conform_and_match_transformers(transformers, extractor, processor):
    assert_conforms(extractor)
    source = {"pretrained_model_name_or_path": extractor.model, "revision": PINNED[extractor.model].revision}
    model = transformers.AutoModel.from_pretrained(**source)
    expected = reference(model, getattr(transformers, processor).from_pretrained(**source), drawn()).pooler_output[0]
    assert error(extractor().extract_exactly(drawn()), expected) < 0.005
    assert error(extractor().extract(drawn()), expected) < 0.1


def test_the_whole_picture_is_pooled_from_transformers_tokens(transformers):
    assert_conforms(Dinov2Whole)
    source = {"pretrained_model_name_or_path": DINOV2, "revision": PINNED[DINOV2].revision}
    processor = transformers.BitImageProcessorPil.from_pretrained(**source, size={"height": 224, "width": 224})
    tokens = reference(transformers.AutoModel.from_pretrained(**source), processor, drawn()).last_hidden_state[0]
    expected = tokens[0] / tokens[0].norm() + tokens[1:].mean(0) / tokens[1:].mean(0).norm() / 4
    assert error(Dinov2Whole().extract_exactly(drawn()), expected) < 1e-4


def test_best_keeps_colourways_apart_and_takes_every_kind_of_query(extra):
    def found(*arguments, **options):
        return [hit.path.relative_to(EXAMPLES).as_posix() for hit in catalog.search(*arguments, **options)]

    with Catalog.create("catalog.h5", "best") as catalog:
        catalog.add([*SWATCHES.glob("*/*-[12].jpg"), EXAMPLES / "prints"])
        for color in ("navy", "red", "sage"):
            assert set(found(SWATCHES / f"plaid/{color}-3.jpg", 2)) == {f"swatches/plaid/{color}-{n}.jpg" for n in "12"}
        assert all("navy" in name for name in found(colors="navy", k=3))
        assert all("dots" in name for name in found(SWATCHES / "dots/navy-3.jpg", 6, pattern=True))
        for options in ({}, {"photo": True}):
            assert [hit.match for hit in catalog.search(EXAMPLES / "snapshot.jpg", 2, **options)] == [
                "same",
                "colorway",
            ]


def test_words_match_transformers(transformers):
    import torch

    model = transformers.SiglipTextModel.from_pretrained(SIGLIP, revision=PINNED[SIGLIP].revision)
    tokenizer = transformers.SiglipTokenizer.from_pretrained(SIGLIP, revision=PINNED[SIGLIP].revision)
    for words in (" Blue,\tPOLKA-dots!", "café 東京 😀", "very " * 99):
        tokens = tokenizer([f"a photo of {words}."], padding="max_length", max_length=64, truncation=True)
        with torch.inference_mode():
            expected = model(input_ids=torch.tensor(tokens["input_ids"])).pooler_output[0]
        assert error(Siglip().from_text(words), expected) < 1e-4


def test_a_vector_does_not_depend_on_its_batch(extra):
    batch = Dinov2().extract_batch([Picture(np.zeros((9, 9, 3), np.uint8)), drawn(), drawn(2)])
    assert np.array_equal(batch[1], Dinov2().extract(drawn()))


@pytest.mark.parametrize("kind", ["swiglu", "classifier", "bfloat16 shards", "no bias", "uncropped", "siglip"])
def test_other_models_from_a_folder(transformers, cache, kind):
    import torch

    config = transformers.Dinov2Config(**SMALL, use_swiglu_ffn=kind == "swiglu", qkv_bias=kind != "no bias")
    processor = transformers.BitImageProcessorPil(do_center_crop=kind != "uncropped", size={"shortest_edge": 256})
    model = transformers.Dinov2ForImageClassification if kind == "classifier" else transformers.Dinov2Model
    if kind == "siglip":
        tower = SMALL | {"intermediate_size": 50}
        config = transformers.SiglipConfig(text_config=tower, vision_config=tower | {"patch_size": 30})
        model, processor = transformers.SiglipModel, transformers.SiglipImageProcessorPil()
    model = randomized(model(config)).to(torch.bfloat16 if "bfloat16" in kind else torch.float32)
    model.save_pretrained("model", max_shard_size="100KB" if "shards" in kind else "1GB")
    processor.save_pretrained("model")
    expected = reference(getattr(model, "dinov2", model).float(), processor, drawn()).pooler_output[0]
    extractor = (Siglip if kind == "siglip" else Dinov2)(model="model")
    assert error(extractor.extract_exactly(drawn()), expected) < 0.002
    assert error(extractor.extract(drawn()), expected) < 0.1


def test_a_catalog_written_with_torch_answers_and_grows_without_extracting_again(extra, watcher):
    Path("catalog.h5").write_bytes(lzma.decompress((REPOSITORY / "tests/data/neural-torch.h5.xz").read_bytes()))
    with Catalog.open("catalog.h5", observer=watcher) as catalog:
        assert catalog.add(SWATCHES / "dots/sage-1.jpg").added == watcher.extracted == 1
        for scheme in ("dinov2", "siglip"):
            first, second = catalog.search(Image.open(PLAID), 2, scheme=scheme)
            assert first.path.match("plaid/navy-2.jpg")
            assert first.distance < second.distance / 3
            assert catalog.search(SWATCHES / "dots/sage-2.jpg", scheme=scheme)[0].path.parent.name == "dots"
        for words, expected in {"red tartan": "plaid/red-2.jpg", "blue polka dots": "dots/navy-2.jpg"}.items():
            assert catalog.search(text=words, scheme="siglip")[0].path.match(expected)
        assert [scheme["images"] for scheme in catalog.schemes()] == [9, 9]
        assert [notice for notice in watcher.notices if "migrated" not in notice] == []


def test_a_model_that_changes_in_its_folder_makes_the_vectors_stale(transformers, cache):
    small_dinov2(transformers)
    with Catalog.create("catalog.h5", "dinov2:model=model+color") as catalog:
        catalog.add(write_images("photos", range(3)))
        assert catalog.search(Image.open("photos/1.png"))[0].distance < 1e-3
    small_dinov2(transformers, seed=1)
    network.load.cache_clear()
    fingerprint.cache_clear()
    with Catalog.open("catalog.h5") as catalog, pytest.raises(StaleError):
        catalog.search(Image.open("photos/1.png"))


@pytest.mark.parametrize(("starts", "runs"), [(True, True), (True, False), (False, True)])
def test_a_gpu_gets_float32_and_its_catalog_suits_a_processor(transformers, cache, monkeypatch, capsys, starts, runs):
    extractor = small_dinov2(transformers)
    exact = extractor.extract_exactly(drawn())
    onnxruntime = sys.modules["onnxruntime"]  # importing it here first would leave its telemetry on

    class OnGpu(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers):
            self.asked = providers
            if len(providers) > 1:
                print("EP Error")
            super().__init__(path, options, providers[-1:])

        def get_providers(self):
            return self.asked if starts else self.asked[-1:]

        def run(self, *arguments):
            if len(self.asked) > 1 and not runs:
                raise RuntimeError("cuDNN is not installed")
            return super().run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"])
        patch.setattr(onnxruntime, "InferenceSession", OnGpu)
        assert (error(extractor.extract(drawn()), exact) < 1e-5) == (starts and runs)
        assert not capsys.readouterr().out
        with Catalog.create("catalog.h5", extractor.spec) as catalog:
            catalog.add(write_images("photos", range(3)))
    shutil.rmtree(cache)
    network.load.cache_clear()
    fingerprint.cache_clear()
    with Catalog.open("catalog.h5") as catalog:
        assert catalog.search(Image.open("photos/1.png"))[0].path.name == "1.png"


def test_a_damaged_or_half_made_graph_is_made_again(transformers, cache):
    extractor = small_dinov2(transformers)
    expected = extractor.extract(drawn())
    (weights,) = cache.rglob("graph.weights")
    for damage in (lambda: weights.write_bytes(bytes(weights.stat().st_size)), weights.with_name("checksum").unlink):
        network.load.cache_clear()
        damage()
        assert np.array_equal(extractor.extract(drawn()), expected)
        assert weights.with_name("checksum").exists()
    assert os.name == "nt" or cache.stat().st_mode & 0o077 == 0


def test_processes_that_start_together_make_a_folder_once(extra):
    program = """if True:
        import pathlib, time, platformdirs
        from cbir_plugins.deep.cache import cached
        platformdirs.user_cache_path = lambda name: pathlib.Path("cache")
        def make(folder):
            print("made")
            (folder / "file").write_text("half")
            time.sleep(1)
            (folder / "file").write_text("whole")
        print((cached("key", make) / "file").read_text())
    """
    processes = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert sorted(word for each in processes for word in each.communicate()[0].split()) == ["made", *["whole"] * 3]


def test_once_prepared_it_needs_only_the_runtime(extra, cli, tmp_path):
    cli("add", PLAID, "--scheme", "dinov2")
    cli.process("search", SWATCHES / "plaid/red-2.jpg", env=without(LIBRARIES[1:]), check=True)
    assert not list(tmp_path.glob("*.imported"))


def test_the_runtimes_telemetry_is_off_before_it_loads(cli):
    environment = without(["onnxruntime"])
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    Path("blocked/onnxruntime.py").write_text("import os; os.mkdir(os.environ['ORT_DISABLE_TELEMETRY'])")
    cli.process("add", PLAID, "--scheme", "dinov2:model=/nowhere", env=environment)
    assert Path("1").is_dir()


def test_a_hub_cache_that_lacks_a_file(cache, monkeypatch, tmp_path):
    pinned = Checkpoint(DINOV2)
    files = [pinned.file(name) for name in ("config.json", "model.safetensors", "preprocessor_config.json")]
    snapshot = tmp_path / "hub/models--facebook--dinov2-small/snapshots" / pinned.revision
    snapshot.mkdir(parents=True)
    for file in files[:2]:
        shutil.copy(file, snapshot)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(PluginError, match=r"Cannot download preprocessor_config\.json"):
        Dinov2().extract(drawn())
    shutil.copy(files[2], snapshot)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it used the network"))
    assert Dinov2().extract(drawn()).shape == (384,)


def test_a_download_is_announced_once(extra, monkeypatch, tmp_path, caplog):
    weights = Checkpoint(DINOV2).file("model.safetensors")
    caplog.clear()
    Checkpoint(DINOV2).file("model.safetensors")
    assert not caplog.text
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: weights)
    Checkpoint(DINOV2).file("model.safetensors")
    assert f"{DINOV2} ({weights.stat().st_size / 1e6:.0f} MB) from huggingface.co" in caplog.text


def test_a_download_that_breaks_off_has_a_remedy(extra, monkeypatch):
    class ReadTimeout(Exception):
        """Like the errors of httpx, it is no OSError, and may have no message."""

    def break_off(*_, **__):
        raise ReadTimeout

    monkeypatch.setattr("huggingface_hub.hf_hub_download", break_off)
    with pytest.raises(PluginError, match=r"Cannot download .*ReadTimeout\n.*try again.*hf download"):
        Checkpoint(DINOV2).file("model.safetensors")


def test_models_that_cannot_be_run_are_refused(transformers, cache, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("it downloaded"))
    with pytest.raises(PluginError, match="not on this machine"):
        Catalog.create("catalog.h5", "dinov2:model=someone/else")
    extractor = small_dinov2(transformers)
    with pytest.raises(PluginError, match="is a 'dinov2', not a 'siglip'"):
        Catalog.create("catalog.h5", "siglip:model=model")
    Path("model/model.safetensors").rename("model/pytorch_model.bin")
    with pytest.raises(PluginError, match=r"lacks model\.safetensors"):
        Catalog.create("catalog.h5", extractor.spec)
