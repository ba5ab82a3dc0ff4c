"""Runs a model with ONNX Runtime, from graphs that are made on first use and cached.

On a processor, images run with 8-bit matrix products. A vector is then 5–10% from the float32 one, with a cosine of
0.995 or more. Words, and images on a GPU, run in float32, which CUDA's TF32 products follow to within 0.2%.

An extractor's probe is always its float32 answer on the processor, so a catalog can move between machines and mix their
vectors. 8-bit vectors differ by 5% between processors, and a tolerance that wide would let a changed model pass.
"""

import contextlib
import functools
import json
import os
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from cbir_core import Array, Picture, require, usable_cores
from cbir_plugins.deep.cache import cached
from cbir_plugins.deep.checkpoint import Checkpoint
from cbir_plugins.deep.inputs import preprocess, tokenize, uncropped

_RECIPE = 1
"""Raise it whenever graph.py or towers.py would write another graph."""
_GRAPH = "graph.onnx"
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_GPUS = (_CUDA, "MIGraphXExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")
_CUDA_CALLS = 4  # one picture leaves a GPU mostly idle, but each call at once takes more of its memory


class Network:
    """One model. Its towers are "image" and perhaps "text", and each gives tokens × channels."""

    def __init__(self, model_type: str, checkpoint: Checkpoint) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers
        self._runtime = require("onnxruntime", "deep")
        self._model_type, self._checkpoint = model_type, checkpoint
        identity = xxhash.xxh3_64_hexdigest(os.fsencode(checkpoint.identity()))
        self._key = f"{model_type}-{identity}-{_RECIPE}"
        self._sessions: dict[str, Any] = {}
        self._lock, self._cuda_calls = threading.Lock(), threading.Semaphore(_CUDA_CALLS)
        self._preprocessing: dict[str, Any] = json.loads(self._copy_of("preprocessor_config.json"))

    def pixels(self, rgb: Array, whole: bool = False) -> Array:
        return preprocess(rgb, uncropped(self._preprocessing) if whole else self._preprocessing)

    def tokens(self, text: str) -> Array:
        return tokenize(text, self._pieces, self._session("text").get_inputs()[0].shape[0])

    def run(self, tower: str, values: Array) -> Array:
        """One input at a time, since the 8-bit scales follow the input, and must not depend on its neighbours."""
        session = self._session(tower)
        if _is_on_gpu(session):
            # DirectML takes one call at a time, and AMD's providers are untried with more.
            with self._cuda_calls if session.get_providers()[0] == _CUDA else self._lock:
                return _run(session, values)
        return _run(session, values)

    def map(self, extract: Callable[[Picture], Array], pictures: Sequence[Picture]) -> list[Array]:
        """A picture to a core, which wastes less than all cores on each does."""
        self._session("image")  # in this thread, where Ctrl-C can stop a download
        threads = ThreadPoolExecutor(usable_cores())
        try:
            return list(threads.map(extract, pictures))
        finally:
            threads.shutdown(cancel_futures=True)

    def run_exactly(self, tower: str, values: Array) -> Array:
        """In float32 on the processor, which every machine agrees on. That graph is large: only its answer is kept."""

        def make(folder: Path) -> None:
            (scratch := folder / "scratch").mkdir()
            self._write_graph(tower, False, scratch)
            np.save(folder / "answer.npy", _run(self._open(scratch, [_CPU]), values))
            shutil.rmtree(scratch)

        return np.load(cached(f"{self._key}/{tower}-{xxhash.xxh3_64_hexdigest(values.tobytes())}", make) / "answer.npy")

    def _session(self, tower: str) -> Any:
        with self._lock:
            if tower not in self._sessions:
                # 8 bits would move a text's vector by up to a quarter, and a search has only one text.
                quantized = tower == "image"
                self._sessions[tower] = self._on_gpu(tower) or self._open(self._graph(tower, quantized), [_CPU])
            return self._sessions[tower]

    def _on_gpu(self, tower: str) -> Any:
        """A session in float32, or None. The runtime lists the GPUs that it was built for, present or not."""
        if not (gpus := [name for name in _GPUS if name in self._runtime.get_available_providers()]):
            return None
        with contextlib.redirect_stdout(sys.stderr):  # it prints its troubles, and stdout may be carrying JSON
            self._runtime.preload_dlls()
            session = self._open(self._graph(tower, quantized=False), [*gpus, _CPU])
            if tower == "image" and _is_on_gpu(session):
                try:  # a session starts without cuDNN, which only its first convolution misses
                    _run(session, self.pixels(np.zeros((64, 64, 3), np.uint8)))
                except Exception as error:  # the runtime's errors have no base of their own
                    print(f"The GPU cannot run the model, so the processor will: {error}")
                    return None
        return session if _is_on_gpu(session) else None

    def _open(self, folder: Path, providers: list[str]) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level, options.enable_mem_pattern = 1, 3, False
        return self._runtime.InferenceSession(str(folder / _GRAPH), options, providers)

    def _graph(self, tower: str, quantized: bool) -> Path:
        key = f"{self._key}/{tower}-{'int8' if quantized else 'float32'}"
        return cached(key, functools.partial(self._write_graph, tower, quantized))

    def _write_graph(self, tower: str, quantized: bool, folder: Path) -> None:
        from cbir_plugins.deep.towers import write_graph  # onnx is slow to import

        write_graph(self._checkpoint, self._model_type, tower, quantized, folder / _GRAPH)

    def _copy_of(self, name: str) -> bytes:
        """A small file of the model, kept so that using it needs neither the hub's library nor its cache."""
        folder = cached(f"{self._key}/{name}", lambda new: shutil.copyfile(self._checkpoint.file(name), new / name))
        return (folder / name).read_bytes()

    @functools.cached_property
    def _pieces(self) -> Any:
        return require("sentencepiece", "deep").SentencePieceProcessor(model_proto=self._copy_of("spiece.model"))


@functools.cache
def load(model_type: str, model: str) -> Network:
    return Network(model_type, Checkpoint(model))


def _is_on_gpu(session: Any) -> bool:
    return session.get_providers()[0] != _CPU


def _run(session: Any, values: Array) -> Array:
    return session.run(None, {"input": values})[0]
