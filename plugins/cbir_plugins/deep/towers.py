"""DINOv2 and SigLIP as graphs, from the weights and the config.json that transformers saves.

`tests/test_deep.py` compares the graphs with transformers, which the `reference` extra brings. After a change here or
in `graph.py`, raise `_RECIPE` in `network.py`. The catalog in `tests/data/neural-torch.h5.xz` has vectors that torch
made, and must keep answering.
"""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cbir_core import Array, PluginError
from cbir_plugins.deep.checkpoint import Checkpoint
from cbir_plugins.deep.graph import Graph

# A config.json leaves out what equals these.
_DEFAULTS: dict[str, Any] = {"num_hidden_layers": 12, "num_attention_heads": 12, "layer_norm_eps": 1e-6}
_GELUS = {"gelu": "none", "gelu_pytorch_tanh": "tanh", "gelu_new": "tanh"}


class _Tower:
    """The layers that all have in common. Each method takes a value and the name of its weights."""

    def __init__(self, graph: Graph, weights: Mapping[str, Callable[[], Array]], config: dict[str, Any]) -> None:
        self.graph, self.op, self.config, self._weights = graph, graph.op, _DEFAULTS | config, weights

    def __getitem__(self, name: str) -> Array:
        if name not in self._weights:
            raise PluginError(f"The model has no weights called '{name}'.")
        return self._weights[name]()

    def layer(self, name: str, gain: Array | None = None) -> tuple[Array, Array]:
        """Weight and bias, with each output multiplied by its gain."""
        weight = self[f"{name}.weight"]
        bias = self[f"{name}.bias"] if f"{name}.bias" in self._weights else np.zeros(len(weight), np.float32)
        return (weight, bias) if gain is None else (weight * gain[:, None], bias * gain)

    def patches(self, name: str) -> str:
        """The input, as 1 × channels × rows × columns of patches."""
        weight, bias = self.layer(name)
        pixels = self.op("Unsqueeze", self.graph.input(np.float32, 3, "height", "width"), [0])
        return self.op("Conv", pixels, weight, bias, strides=weight.shape[2:])

    def tokens(self, patches: str) -> str:
        return self.op("Transpose", self.op("Flatten", patches, axis=2))

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.layer(name), epsilon=float(self.config["layer_norm_eps"]))

    def attention(self, x: str, inputs: list[str], output: str, gain: Array | None = None) -> str:
        queries, keys, values = self.graph.linears(x, *map(self.layer, inputs))
        weight, bias = self.layer(output, gain)
        answers = self.graph.attention(queries, keys, values, len(bias), self.config["num_attention_heads"])
        return self.graph.linear(answers, weight, bias)

    def mlp(self, x: str, name: str, gain: Array | None = None) -> str:
        if self.config.get("use_swiglu_ffn"):
            halves = zip(*(np.split(each, 2) for each in self.layer(f"{name}.weights_in")), strict=True)
            gates, values = self.graph.linears(x, *halves)
            hidden = self.op("Mul", self.op("Mul", gates, self.op("Sigmoid", gates)), values)
            return self.graph.linear(hidden, *self.layer(f"{name}.weights_out", gain))
        if (activation := self.config["hidden_act"]) not in _GELUS:
            raise PluginError(f"The model's activation is '{activation}', but only {', '.join(_GELUS)} can be run.")
        hidden = self.op("Gelu", self.graph.linear(x, *self.layer(f"{name}.fc1")), approximate=_GELUS[activation])
        return self.graph.linear(hidden, *self.layer(f"{name}.fc2", gain))


def _dinov2(tower: _Tower) -> str:
    """The class token, then each patch's."""
    op, positions = tower.op, tower["embeddings.position_embeddings"][0]
    patches = tower.patches("embeddings.patch_embeddings.projection")
    x = op("Add", tower.tokens(patches), _resampled(tower, positions[1:], patches))
    x = op("Concat", tower["embeddings.cls_token"][0] + positions[:1], x, axis=0)
    for layer in (f"encoder.layer.{at}" for at in range(tower.config["num_hidden_layers"])):
        inputs = [f"{layer}.attention.attention.{part}" for part in ("query", "key", "value")]
        first, second = (tower[f"{layer}.layer_scale{at}.lambda1"] for at in (1, 2))
        normed = tower.norm(x, f"{layer}.norm1")
        x = op("Add", x, tower.attention(normed, inputs, f"{layer}.attention.output.dense", first))
        x = op("Add", x, tower.mlp(tower.norm(x, f"{layer}.norm2"), f"{layer}.mlp", second))
    return tower.norm(x, "layernorm")


def _resampled(tower: _Tower, positions: Array, patches: str) -> str:
    """A square grid of position embeddings, scaled bicubically to the grid of patches. One row for each patch.

    Resizing an identity matrix gives the weights along one axis, and two products are far quicker than Resize is.
    """
    op, (count, width) = tower.op, positions.shape
    side = math.isqrt(count)
    down, across = (
        op("Resize", np.eye(side, dtype=np.float32), "", "", op("Concat", length, [side], axis=0), mode="cubic")
        for length in (op("Shape", patches, start=axis, end=axis + 1) for axis in (2, 3))
    )
    rows = op("Reshape", op("MatMul", down, positions.reshape(side, -1)), [0, side, width])
    return op("Reshape", op("MatMul", across, rows), [-1, width])


def _siglip_layers(tower: _Tower, x: str) -> str:
    for layer in (f"encoder.layers.{at}" for at in range(tower.config["num_hidden_layers"])):
        inputs = [f"{layer}.self_attn.{part}_proj" for part in "qkv"]
        normed = tower.norm(x, f"{layer}.layer_norm1")
        x = tower.op("Add", x, tower.attention(normed, inputs, f"{layer}.self_attn.out_proj"))
        x = tower.op("Add", x, tower.mlp(tower.norm(x, f"{layer}.layer_norm2"), f"{layer}.mlp"))
    return x


def _siglip_image(tower: _Tower) -> str:
    """One token: a learnt query's answer from the patches."""
    op, graph = tower.op, tower.graph
    x = op("Add", tower.tokens(tower.patches("embeddings.patch_embedding")), tower[_POSITIONS])
    x = tower.norm(_siglip_layers(tower, x), "post_layernorm")
    thirds = (np.split(tower[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    (weight, bias), *others = zip(*thirds, strict=True)
    query = op("Identity", tower["head.probe"][0] @ weight.T + bias)
    keys, values = graph.linears(x, *others)
    x = graph.attention(query, keys, values, len(bias), tower.config["num_attention_heads"])
    x = graph.linear(x, *tower.layer("head.attention.out_proj"))
    return op("Add", x, tower.mlp(tower.norm(x, "head.layernorm"), "head.mlp"))


def _siglip_text(tower: _Tower) -> str:
    """One token: the last."""
    op, positions = tower.op, tower[_POSITIONS]
    words = op("Gather", tower["embeddings.token_embedding.weight"], tower.graph.input(np.int64, len(positions)))
    last = op("Gather", _siglip_layers(tower, op("Add", words, positions)), [-1])
    return tower.graph.linear(tower.norm(last, "final_layer_norm"), *tower.layer("head"))


_POSITIONS = "embeddings.position_embedding.weight"
_TOWERS = {
    # Its graph; its part of config.json; what its weights' names may start with; its usual activation.
    ("dinov2", "image"): (_dinov2, None, "dinov2.", "gelu"),
    ("siglip", "image"): (_siglip_image, "vision_config", "vision_model.", "gelu_pytorch_tanh"),
    ("siglip", "text"): (_siglip_text, "text_config", "text_model.", "gelu_pytorch_tanh"),
}


def write_graph(checkpoint: Checkpoint, model_type: str, tower: str, quantized: bool, path: Path) -> None:
    """Its weights go into a second file beside it."""
    build, section, prefix, activation = _TOWERS[model_type, tower]
    config = checkpoint.json("config.json")
    if config.get("model_type") != model_type:
        raise PluginError(f"The model '{checkpoint.model}' is a '{config.get('model_type')}', not a '{model_type}'.")
    config = {"hidden_act": activation} | (config.get(section, {}) if section else config)
    weights = {name.removeprefix(prefix): read for name, read in checkpoint.weights().items()}
    with path.with_suffix(".weights").open("wb") as file:
        graph = Graph(file, quantized)
        graph.save(build(_Tower(graph, weights, config)), path)
