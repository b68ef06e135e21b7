"""Lists the tensors of an encoder and its decoder that several sessions read as they lie.

Those are the embeddings that both graphs look up, and the weights of our own operators, which a
session shares with its replica. `runtime/tables.py` maps them once.
"""

import json
from collections.abc import Callable
from pathlib import Path

import onnx

from onnxpipe.kernels.packing import DOMAIN
from onnxpipe.runtime.tables import TABLES_FILE, SharedTable

_LEAST_BYTES = 2**18


def _tables(
    graph: onnx.GraphProto, may_read: Callable[[onnx.NodeProto], bool]
) -> dict[str, SharedTable]:
    """Returns a graph's large tensors that are in a data file, and that only some nodes read."""
    others, found = {name for node in graph.node if not may_read(node) for name in node.input}, {}
    for tensor in graph.initializer:
        place = {entry.key: entry.value for entry in tensor.external_data}
        if tensor.name not in others and place and int(place["length"]) >= _LEAST_BYTES:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).name
            shape = tuple(tensor.dims)
            found[tensor.name] = SharedTable(place["location"], int(place["offset"]), dtype, shape)
    return found


def write_shared_tables(folder: Path) -> None:
    """Writes `TABLES_FILE`, if the folder has several graphs and they have any such tensors."""
    if len(paths := sorted(folder.glob("*.onnx"))) < 2:
        return
    graphs = [onnx.load(path, load_external_data=False).graph for path in paths]
    first, *others = (_tables(graph, lambda node: node.op_type == "Gather") for graph in graphs)
    shared = {name: first[name] for name in sorted(set(first).intersection(*others))}
    for graph in graphs:
        shared |= _tables(graph, lambda node: node.domain == DOMAIN)
    if shared:
        (folder / TABLES_FILE).write_text(json.dumps(shared))
