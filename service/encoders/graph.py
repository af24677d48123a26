"""From an encoder's weights to an ONNX graph, whose one output is a row for each text or picture.

BERT: Devlin et al., 2019. MPNet: Song et al., 2020, with the relative positions of Raffel et al., 2020.
DINOv2: Oquab et al., 2024. The texts of a batch have equally many tokens, so nothing is padded or masked.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard

from riskmin.service.encoders.catalogue import Encoder
from riskmin.solvers.compute import threads

_RUNTIME = "com.microsoft"  # the domain of onnxruntime's fused operators
_FUSED = ("MatMulNBits", "MultiHeadAttention", "Gelu")
_BLOCK = 32  # weights that share a scale
_EPSILON = {"bert": 1e-12, "mpnet": 1e-5, "dinov2": 1e-6}
# The makers' names for a layer's query, key, value, output of attention, and the norm after that.
_ATTENTION = {
    "bert": ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"),
    "mpnet": ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"),
    "dinov2": ("attention.query", "attention.key", "attention.value", "output.dense", ""),
}
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255  # ImageNet's


def converted(encoder: Encoder, weights: Path) -> bytes:
    """The graph must be stored beside `weights`, from which it maps the table of words."""
    builder = _Builder(encoder, weights)
    if encoder.reads == "text":
        given, rows = helper.make_tensor_value_info("input", TensorProto.INT64, ["N", "T"]), builder.text()
    else:
        given = helper.make_tensor_value_info("input", TensorProto.UINT8, ["N", 224, 224, 3])
        rows = builder.pictures()
    output = helper.make_tensor_value_info(builder.op("LpNormalization", rows), TensorProto.FLOAT, None)
    graph = helper.make_graph(builder.nodes, encoder.name, [given], [output], builder.constants)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


class _Builder:
    """A value in the graph is its name."""

    def __init__(self, encoder: Encoder, weights: Path) -> None:
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []
        self._rotated: dict[str, str] = {}
        self._encoder, self._path, self._file = encoder, weights, np.memmap(weights, mode="r")
        # A safetensors file is the length of its header, that header in JSON, and the arrays.
        self._start = 8 + int(self._file[:8].view("<u8")[0])
        self._header = json.loads(self._file[8 : self._start].tobytes())

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name, domain = f"value{len(self.nodes)}", _RUNTIME if operator in _FUSED else ""
        self.nodes.append(helper.make_node(operator, names, [name], domain=domain, **attributes))
        return name

    def text(self) -> str:
        positions, bias = self._array("embeddings.position_embeddings.weight"), ""
        length = self.op("Shape", "input", start=1)
        if self._encoder.architecture == "bert":
            positions = positions + self._array("embeddings.token_type_embeddings.weight")[0]
            placed = self.op("Slice", positions, [0], length)
        else:  # positions count from 2, and pass over the token <pad>, which is 1
            counts = self.op("Cast", self.op("Not", self.op("Equal", "input", 1)), to=TensorProto.INT64)
            placed = self.op("Gather", positions[1:], self.op("Mul", self.op("CumSum", counts, 1), counts))
            table = self._array("encoder.relative_attention_bias.weight")
            buckets = self.op("Slice", _buckets(self._encoder.tokens), [0, 0], self._twice(length))
            bias = self.op("Gather", table.T[None], buckets, axis=2)
        words = self.op("Gather", self._mapped("embeddings.word_embeddings.weight"), "input")
        states = self._norm(self.op("Add", words, placed), "embeddings.LayerNorm")
        for layer in self._layers():
            norm = f"{layer}.attention.{_ATTENTION[self._encoder.architecture][-1]}"
            states = self._norm(self.op("Add", states, self._attention(states, layer, bias)), norm)
            hidden = self.op("Gelu", self._dense(states, f"{layer}.intermediate.dense"))
            change = self._dense(hidden, f"{layer}.output.dense")
            states = self._norm(self.op("Add", states, change), f"{layer}.output.LayerNorm")
        return self.op("ReduceMean", states, [1], keepdims=0)

    def pictures(self) -> str:
        width, name = self._encoder.width, "embeddings.patch_embeddings.projection"
        pixels = self.op(
            "Div", self.op("Sub", self.op("Cast", "input", to=TensorProto.FLOAT), _MEAN), _DEVIATION
        )
        planes = self.op("Transpose", pixels, perm=[0, 3, 1, 2])
        patches = self.op("Conv", planes, *self._weight_and_bias(name), strides=[14, 14])
        # Its positions were learnt for 37 by 37 patches, and a picture has 16 by 16.
        first, others = np.split(self._array("embeddings.position_embeddings")[0], [1])
        grid = self.op("Resize", others.T.reshape(1, width, 37, 37), "", "", [1, width, 16, 16], mode="cubic")
        tokens = self.op("Reshape", self.op("Add", patches, grid), [0, width, -1])
        tokens = self.op("Pad", self.op("Transpose", tokens, perm=[0, 2, 1]), [0, 1, 0, 0, 0, 0])
        leading = np.pad(first + self._array("embeddings.cls_token")[0], [(0, 256), (0, 0)])
        states = self.op("Add", tokens, leading)
        for layer in self._layers():
            scales = [self._array(f"{layer}.layer_scale{number}.lambda1") for number in (1, 2)]
            change = self._attention(self._norm(states, f"{layer}.norm1"), layer)
            states = self.op("Add", states, self.op("Mul", change, scales[0]))
            hidden = self.op("Gelu", self._dense(self._norm(states, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
            states = self.op(
                "Add", states, self.op("Mul", self._dense(hidden, f"{layer}.mlp.fc2"), scales[1])
            )
        return self._norm(self.op("Gather", states, 0, axis=1), "layernorm")

    def _twice(self, length: str) -> str:
        return self.op("Concat", length, length, axis=0)

    def _layers(self) -> list[str]:
        return [f"encoder.layer.{number}" for number in range(self._encoder.layers)]

    def _attention(self, states: str, layer: str, bias: str = "") -> str:
        *parts, output, _ = (f"{layer}.attention.{each}" for each in _ATTENTION[self._encoder.architecture])
        projected = [self._dense(states, part) for part in parts]
        mixed = self.op("MultiHeadAttention", *projected, "", "", bias, num_heads=self._encoder.heads)
        return self._dense(mixed, output)

    def _dense(self, states: str, name: str) -> str:
        threads.check()
        weight, bias = self._weight_and_bias(name)
        if not self._encoder.in_8_bits:
            return self.op("Add", self.op("MatMul", states, weight.T), bias)
        # A few huge values would leave the rest of their block no precision. Rotating the blocks of both
        # factors spreads them out, and keeps the product (Ashkboos et al., "QuaRot", 2024).
        rotation, (outputs, inputs) = (hadamard(_BLOCK) / _BLOCK**0.5).astype(np.float32), weight.shape
        if states not in self._rotated:
            in_blocks = self.op("MatMul", self.op("Reshape", states, [0, -1, _BLOCK]), rotation)
            self._rotated[states] = self.op("Reshape", in_blocks, [0, -1, inputs])
        blocks = weight.reshape(outputs, -1, _BLOCK) @ rotation
        scales = abs(blocks).max(axis=2) / 127
        rounded = (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8)
        form = {"N": outputs, "K": inputs, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        return self.op("MatMulNBits", self._rotated[states], rounded, scales, "", "", bias, **form)

    def _norm(self, states: str, name: str) -> str:
        epsilon = _EPSILON[self._encoder.architecture]
        return self.op("LayerNormalization", states, *self._weight_and_bias(name), epsilon=epsilon)

    def _weight_and_bias(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._array(f"{name}.weight"), self._array(f"{name}.bias")

    def _array(self, name: str) -> np.ndarray:
        entry = self._header[name]
        return np.ndarray(entry["shape"], "<f4", self._file, self._start + entry["data_offsets"][0])

    def _constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def _mapped(self, name: str) -> str:
        """Processes then share it, and read only the words that they meet."""
        shape, (first, end) = self._header[name]["shape"], self._header[name]["data_offsets"]
        tensor = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": self._path.name, "offset": self._start + first, "length": end - first}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.constants.append(tensor)
        return name


def _buckets(tokens: int) -> np.ndarray:
    """For each pair of tokens. Each way, 8 buckets are exact, and 8 more widen up to a distance of 128."""
    ahead = np.arange(tokens) - np.arange(tokens)[:, None]
    widening = 8 + (2 * np.log2(np.maximum(abs(ahead), 8) / 8)).astype(np.int32)
    return (16 * (ahead > 0) + np.minimum(np.minimum(abs(ahead), widening), 15)).astype(np.int32)
