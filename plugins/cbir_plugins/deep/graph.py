"""Writes an ONNX graph of a transformer's layers, in float32 or with 8-bit matrix products."""

import math
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.linalg import hadamard

from cbir_core import Array, require

onnx = require("onnx", "deep")

_OPSET, _IR_VERSION, _RUNTIME_OPERATORS = 20, 9, "com.microsoft"
_MIXED_CHANNELS = 32
_LARGEST_WEIGHT = 63  # without VNNI, x86 sums two products in 16 bits, which 2 × 255 × 127 would overflow
_INLINE_BYTES, _ALIGNMENT = 8192, 64


class Graph:
    """Values are known by name. They are tokens × channels of one image or text: there is no batch."""

    def __init__(self, weights: IO[bytes], quantized: bool) -> None:
        """Large constants go straight to the open file `weights`, since an ONNX file holds at most 2 GB."""
        self._weights, self._quantized = weights, quantized
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []

    def input(self, dtype: type, *shape: int | str) -> str:
        kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(onnx.helper.make_tensor_value_info("input", kind, shape))
        return "input"

    def op(self, kind: str, *inputs: str | Array | list[int], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def linear(self, x: str, weight: Array, bias: Array) -> str:
        """x weightᵀ + bias, for a weight of outputs × inputs."""
        return self._linear(self._mixed(x, weight.shape[1]), weight, bias)

    def linears(self, x: str, *layers: tuple[Array, Array]) -> list[str]:
        """Several of one input."""
        mixed = self._mixed(x, layers[0][0].shape[1])
        return [self._linear(mixed, weight, bias) for weight, bias in layers]

    def attention(self, queries: str, keys: str, values: str, width: int, heads: int) -> str:
        """softmax(Q Kᵀ / √d) V for each head of d channels."""

        def by_head(x: str, order: list[int]) -> str:
            return self.op("Transpose", self.op("Reshape", x, [0, heads, width // heads]), perm=order)

        scores = self.op("MatMul", by_head(queries, [1, 0, 2]), by_head(keys, [1, 2, 0]))
        shares = self.op("Softmax", self.op("Mul", scores, np.array((heads / width) ** 0.5, np.float32)))
        answers = self.op("MatMul", shares, by_head(values, [1, 0, 2]))
        return self.op("Reshape", self.op("Transpose", answers, perm=[1, 0, 2]), [0, width])

    def save(self, output: str, path: Path) -> None:
        result = onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, ["tokens", "channels"])
        graph = onnx.helper.make_graph(self._nodes, path.stem, self._inputs, [result], self._constants)
        opsets = [onnx.helper.make_opsetid("", _OPSET), onnx.helper.make_opsetid(_RUNTIME_OPERATORS, 1)]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        path.write_bytes(model.SerializeToString())

    def _mixed(self, x: str, width: int) -> str:
        """A few channels are far larger than the rest, and would use up the 8 bits. A rotation spreads them out."""
        if not self._quantized:
            return x
        rotation = _rotation(width)
        blocks = self.op("Reshape", x, [-1, len(rotation)])
        return self.op("Reshape", self.op("MatMul", blocks, rotation), [-1, width])

    def _linear(self, mixed: str, weight: Array, bias: Array) -> str:
        if not self._quantized:
            return self.op("Gemm", mixed, weight, bias, transB=1)
        rotation = _rotation(weight.shape[1])
        weight = (weight.reshape(-1, len(rotation)) @ rotation).reshape(weight.shape)
        steps = np.maximum(np.abs(weight).max(axis=1), 1e-20) / _LARGEST_WEIGHT
        levels = np.rint(weight.T / steps).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", mixed, levels, steps, "", bias, domain=_RUNTIME_OPERATORS)

    def _constant(self, array: Array) -> str:
        tensor = onnx.numpy_helper.from_array(array, f"constant{len(self._constants)}")
        if array.nbytes > _INLINE_BYTES:
            self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
            place = Path(self._weights.name).name, self._weights.tell(), array.nbytes
            onnx.external_data_helper.set_external_data(tensor, *place)
            self._weights.write(tensor.raw_data)
            tensor.ClearField("raw_data")
        self._constants.append(onnx.TensorProto.FromString(tensor.SerializeToString()))  # a copy frees the data
        return tensor.name


def _rotation(width: int) -> Array:
    """An orthogonal matrix for blocks of channels. Applied to both factors, it leaves their product as it was."""
    size = math.gcd(width, _MIXED_CHANNELS)
    return (hadamard(size) / size**0.5).astype(np.float32)
