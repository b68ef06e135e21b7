"""Writes a trained `punct-en-tiny` as the ONNX graph and tokenizer that the package ships.

python -m training.export_tiny tiny.pt onnxpipe/models/punct-en-tiny
"""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from onnxpipe.runtime.devices import Device
from onnxpipe.runtime.sessions import Session
from training.corpus import CASES, MARKS
from training.tiny_model import WIDTH, TinyPunctuator, base_file

# Added to the marks' logits. Plain argmax is too shy of marks for the best F1.
MARK_BIAS = 0.5


class Writer:
    """Collects nodes and constants. Weights are stored as int8, and computed with as float32."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, output: str = "", **attributes: object) -> str:
        output = output or f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def ints(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def weights(self, array: np.ndarray, rows: str = "") -> str:
        """`array` with a scale for each row, or just the `rows` of it."""
        scales = np.abs(array).max(-1, keepdims=True) / 127
        parts = [self.constant(np.rint(array / scales).astype(np.int8)), self.constant(scales)]
        values, scale = (self.op("Gather", part, rows) if rows else part for part in parts)
        return self.op("Mul", self.op("Cast", values, to=TensorProto.FLOAT), scale)


def lstm_tensor(model: TinyPunctuator, name: str) -> np.ndarray:
    """Both directions of a parameter, gates in ONNX's order: input, output, forget, cell."""
    both = torch.stack([getattr(model.lstm, name), getattr(model.lstm, f"{name}_reverse")])
    return both.unflatten(1, (4, WIDTH))[:, [0, 3, 1, 2]].flatten(1, 2).numpy()


def to_onnx(model: TinyPunctuator, mark_bias: float) -> onnx.ModelProto:
    w = Writer()
    table = model.embed(torch.arange(len(model.features))).numpy()
    x = w.weights(table, rows=w.op("Transpose", "input_ids"))
    for layer in range(model.lstm.num_layers):
        inputs, hidden = (
            w.weights(lstm_tensor(model, f"weight_{k}_l{layer}")) for k in ("ih", "hh")
        )
        bias = w.constant(
            np.hstack([lstm_tensor(model, f"bias_{k}_l{layer}") for k in ("ih", "hh")])
        )
        x = w.op(
            "LSTM", x, inputs, hidden, bias, "lengths", direction="bidirectional", hidden_size=WIDTH
        )
        x = w.op("Reshape", w.op("Transpose", x, perm=[0, 2, 1, 3]), w.ints(0, 0, -1))
    x = w.op("Transpose", x, perm=[1, 0, 2])

    sizes = [len(MARKS), len(MARKS), len(CASES)]
    after, before, case = (
        w.op("MatMul", x, w.constant(part.T.numpy())) for part in model.head.weight.split(sizes)
    )
    after_bias, before_bias, case_bias = (part.numpy() for part in model.head.bias.split(sizes))
    # Padding's states are zero, so a row's last token gets the same scores in any batch.
    following = w.op("Pad", before, w.ints(0, -1, 0, 0, 1, 0))
    lean = mark_bias * (np.arange(len(MARKS)) > 0).astype(np.float32)
    marks = w.op("Add", after, following)
    w.op("Add", marks, w.constant(after_bias + before_bias + lean), output="mark_logits")
    w.op("Add", case, w.constant(case_bias), output="case_logits")

    port = helper.make_tensor_value_info
    graph = helper.make_graph(
        w.nodes,
        "punct-en-tiny",
        [
            port("input_ids", TensorProto.INT64, ["batch", "tokens"]),
            port("lengths", TensorProto.INT32, ["batch"]),
        ],
        [
            port("mark_logits", TensorProto.FLOAT, ["batch", "tokens", len(MARKS)]),
            port("case_logits", TensorProto.FLOAT, ["batch", "tokens", len(CASES)]),
        ],
        w.constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mark-bias", type=float, default=MARK_BIAS)
    args = parser.parse_args()

    state = torch.load(args.checkpoint)["model"]
    model = TinyPunctuator(state["features"]).eval()
    model.load_state_dict(state)
    args.folder.mkdir(parents=True, exist_ok=True)
    onnx.save(to_onnx(model, args.mark_bias), args.folder / "model.onnx")
    tokenizer = json.loads(Path(base_file("tokenizer.json")).read_bytes())
    compact = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
    (args.folder / "tokenizer.json").write_text(compact, encoding="utf-8")

    ids = torch.randint(1000, 8000, (8, 64), generator=torch.Generator().manual_seed(0))
    feed = {"input_ids": ids.numpy(), "lengths": [64] * 8}
    got = Session(args.folder / "model.onnx", Device("cpu")).run(feed, ["mark_logits"])
    wanted = model(ids)[0] + args.mark_bias * (torch.arange(len(MARKS)) > 0)
    error = np.abs(got["mark_logits"] - wanted.numpy())[:, :-1].mean()
    print(f"mean logit error against PyTorch: {error:.4f}")
    if error > 0.05:
        raise SystemExit("The export doesn't match the checkpoint.")


if __name__ == "__main__":
    main()
