"""From a graph's values to the bytes of an ONNX file. Only this module imports the onnx package."""

import hashlib
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from riskmin.service.models.signature import Tensor
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.graph.values import Value

MOST_BYTES = 2**31 - 2**20  # protobuf's limit, less some room for what is not counted
_BYTES_A_NAME = 32  # with what frames a node or a constant
_OPSET = 18
_ML = "ai.onnx.ml"
_ML_OPSETS = {"LabelEncoder": 2, "TreeEnsemble": 5}  # a file asks for no more than its operators need
# Before 1.24, onnxruntime can send a row down the wrong branch of a tree. It refuses a file of this version.
_IR_VERSION_OF_TREES = 12


def serialised(
    inputs: dict[Tensor, Value], outputs: dict[Tensor, Value], facts: dict[str, str], release: str
) -> bytes:
    model = onnx.ModelProto(producer_name="riskmin", producer_version=release)
    helper.set_model_props(model, facts)
    graph = model.graph
    graph.name = "riskmin"
    graph.input.extend(map(_described, inputs))
    graph.output.extend(map(_described, outputs))
    writer = _Writer(graph, {value: tensor.name for tensor, value in inputs.items()}, model.ByteSize())
    for tensor, value in outputs.items():
        graph.node.append(helper.make_node("Identity", [writer.write(value)], [tensor.name]))

    model.opset_import.append(helper.make_opsetid("", _OPSET))
    if needed := [_ML_OPSETS[node.op_type] for node in graph.node if node.domain == _ML]:
        model.opset_import.append(helper.make_opsetid(_ML, max(needed)))
    model.ir_version = helper.find_min_ir_version_for(list(model.opset_import))
    if any(node.op_type == "TreeEnsemble" for node in graph.node):
        model.ir_version = _IR_VERSION_OF_TREES
    return model.SerializeToString(deterministic=True)


def _described(tensor: Tensor) -> onnx.ValueInfoProto:
    shape: list[str | int] = ["N"] if tensor.width is None else ["N", tensor.width]
    return helper.make_tensor_value_info(tensor.name, getattr(onnx.TensorProto, tensor.type.upper()), shape)


class _Writer:
    """Adds nodes and constants to a graph, and each only once however often it is asked for."""

    def __init__(self, graph: onnx.GraphProto, inputs: dict[Value, str], size: int) -> None:
        self._graph, self._names, self._size = graph, dict(inputs), size
        self._by_content: dict[bytes, str] = {}
        self._prefix = "_"  # no column's name may be taken for a node's
        while any(name.startswith(self._prefix) for name in inputs.values()):
            self._prefix += "_"

    def write(self, value: Value) -> str:
        """Its name in the graph. A sum over thousands of columns is too deep for recursion."""
        waiting = [value]
        while waiting:
            last = waiting[-1]
            unwritten = [each for each in last.inputs if isinstance(each, Value) and each not in self._names]
            if unwritten:
                waiting += reversed(unwritten)
            elif waiting.pop() not in self._names:
                self._names[last] = self._node(last)
        return self._names[value]

    def _node(self, value: Value) -> str:
        inputs = [
            self._names[each] if isinstance(each, Value) else self._constant(each) for each in value.inputs
        ]
        node = onnx.NodeProto(op_type=value.operator, input=inputs)
        if value.operator in _ML_OPSETS:
            node.domain = _ML
        attributes = [_attribute(*each) for each in value.attributes.items()]
        _check_size(sum(each.ByteSize() for each in attributes))  # or the node itself could not be measured
        node.attribute.extend(attributes)
        name, is_new = self._name(node)
        if is_new:
            node.name = name  # an older onnxruntime names what it fuses after this, and refuses twins
            node.output.append(name)
            self._graph.node.append(node)
        return name

    def _constant(self, array: np.ndarray) -> str:
        tensor = _tensor(array)
        tensor.name, is_new = self._name(tensor)
        if is_new:
            self._graph.initializer.append(tensor)
        return tensor.name

    def _name(self, part: onnx.NodeProto | onnx.TensorProto) -> tuple[str, bool]:
        content = part.SerializeToString(deterministic=True)
        digest = hashlib.sha256(content).digest()
        if is_new := digest not in self._by_content:
            self._size += len(content) + 2 * len(self._prefix) + _BYTES_A_NAME
            _check_size(self._size)
            self._by_content[digest] = f"{self._prefix}{len(self._by_content)}"
        return self._by_content[digest], is_new


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.ndarray):
        value = _tensor(value)
    elif isinstance(value, np.dtype):
        value = helper.np_dtype_to_tensor_dtype(value)
    elif isinstance(value, list) and isinstance(value[0], int):  # the helper would check each one's type
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=value)
    return helper.make_attribute(name, value)


def _tensor(array: np.ndarray) -> onnx.TensorProto:
    _check_size(array.nbytes)
    return numpy_helper.from_array(array)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise Unsupported(
            "Its graph would pass the 2 GB that an ONNX file can hold. Train a smaller model, such as one "
            "with fewer trees or with kernel.landmarks."
        )
