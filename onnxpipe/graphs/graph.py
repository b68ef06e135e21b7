"""A thin writer of ONNX graphs, which streams large weights to one external data file."""

import mmap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from onnxpipe.arrays import Array
from onnxpipe.graphs.checkpoint import Checkpoint
from onnxpipe.runtime.targets import FEATURES_KEY, Target

OPSET = 20  # The highest that DirectML takes.
IR_VERSION = 9
DATA_FILE = "weights.onnx_data"
_INLINE_BYTES = 1024

Shape = Sequence[int | str]


class Build:
    """The files of one build. Its graphs share a data file, so a tied weight is stored once."""

    def __init__(self, folder: Path, target: Target) -> None:
        self.folder, self.target = folder, target
        self._data = (folder / DATA_FILE).open("wb")
        self._count = 0
        self._stored: dict[str, list[TensorProto]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._data.close()

    def tensor(self, array: Array) -> TensorProto:
        self._count += 1
        name = f"w{self._count}"
        if array.nbytes < _INLINE_BYTES:
            return numpy_helper.from_array(array, name)
        # Aligned to a page, so that ONNX Runtime can map the tensor instead of copying it.
        self._data.write(bytes(-self._data.tell() % mmap.PAGESIZE))
        tensor = TensorProto(name=name, dims=array.shape, data_type=onnx_type(array.dtype))
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": DATA_FILE, "offset": self._data.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._data.write(np.ascontiguousarray(array).data)
        return tensor

    def once(self, key: str, make: Callable[[], Sequence[Array]]) -> list[TensorProto]:
        if key not in self._stored:
            self._stored[key] = [self.tensor(array) for array in make()]
        return self._stored[key]


def onnx_type(dtype: Any) -> int:
    """ONNX's code for a NumPy dtype."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """One graph under construction. A value is its name.

    `outliers` says that a few of the model's activations dwarf the rest of their row, so that
    8-bit products must even them out first.
    """

    def __init__(self, build: Build, weights: Checkpoint, *, outliers: bool = False) -> None:
        self.weights, self.target, self.outliers = weights, build.target, outliers
        self.float = np.dtype(build.target.float_type)
        self.features: set[str] = set()
        self.packing: tuple[str, str] | None = None  # See `attention.pack`.
        # For some values, a way to make them times constant factors with no further operator.
        self.scalable: dict[str, Callable[[Array], str]] = {}
        self._build = build
        self._proto = onnx.GraphProto(name="onnxpipe")
        self._declared: set[str] = set()
        self._renamed: dict[str, str] = {}

    def input(self, name: str, dtype: Any, shape: Shape) -> str:
        self._proto.input.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: Shape) -> None:
        """Publishes a node's result under `name`, with no copy between the two."""
        self._renamed[value] = name
        self._proto.output.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))

    def shared(self, key: str, make: Callable[[], Sequence[Array]]) -> list[str]:
        """Constants that `make` computes only the first time that the build asks for `key`."""
        return [self._declare(tensor) for tensor in self._build.once(key, make)]

    def constant(self, value: Any, dtype: Any = None) -> str:
        """A constant, by default of the graph's float type."""
        array = np.asarray(value).astype(dtype or self.float, copy=False)
        return self._declare(self._build.tensor(array))

    def ints(self, value: int | Sequence[int] | Array) -> str:
        return self.constant(value, np.int64)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.multi(kind, 1, *inputs, **attributes)[0]

    def multi(self, kind: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """A node with `count` outputs. `kind` may start with a domain: `com.microsoft.Gelu`."""
        domain, _, kind = kind.rpartition(".")
        name = f"{kind}{len(self._proto.node)}"
        outputs = [f"{name}.{index}" for index in range(count)]
        node = helper.make_node(kind, inputs, outputs, name, domain=domain, **attributes)
        self._proto.node.append(node)
        return outputs

    def cast(self, value: str, dtype: Any) -> str:
        return self.op("Cast", value, to=onnx_type(dtype))

    def times(self, value: str, factors: Array) -> str:
        """With a constant factor for each place on the last axis."""
        if value in self.scalable:
            return self.scalable[value](factors)
        return self.op("Mul", value, self.constant(factors))

    def reshape(self, value: str, *shape: int) -> str:
        """As ONNX's Reshape: 0 keeps an axis and -1 takes what is left."""
        return self.op("Reshape", value, self.ints(shape))

    def size(self, value: str, axis: int) -> str:
        """The size of an axis, as a scalar."""
        return self.op("Gather", self.op("Shape", value), self.ints(axis))

    def split(self, value: str, sizes: Sequence[int], axis: int = -1) -> list[str]:
        return self.multi("Split", len(sizes), value, self.ints(sizes), axis=axis)

    def save(self, role: str) -> None:
        for node in self._proto.node:
            for names in (node.input, node.output):
                names[:] = [self._renamed.get(name, name) for name in names]
        used = {port.name for port in self._proto.output}
        for index, node in reversed(list(enumerate(self._proto.node))):
            if used.isdisjoint(node.output):
                del self._proto.node[index]
            else:
                used.update(node.input)
        for index in reversed(range(len(self._proto.initializer))):
            if self._proto.initializer[index].name not in used:
                del self._proto.initializer[index]
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(
            self._proto, opset_imports=opsets, ir_version=IR_VERSION, producer_name="onnxpipe"
        )
        helper.set_model_props(model, {FEATURES_KEY: " ".join(sorted(self.features))})
        (self._build.folder / f"{role}.onnx").write_bytes(model.SerializeToString())

    def _declare(self, tensor: TensorProto) -> str:
        if tensor.name not in self._declared:
            self._declared.add(tensor.name)
            self._proto.initializer.append(tensor)
        return tensor.name
