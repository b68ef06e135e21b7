"""The shipped weights of our punctuation models, as PyTorch modules that take a graph's inputs."""

from pathlib import Path

import onnx
import torch
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from onnxpipe.configs.presets import builtin_presets
from training.tiny_model import EMBEDDING, HIDDEN, TinyPunctuator


class Adapted(nn.Module):
    def __init__(self) -> None:
        import peft
        from transformers import AutoModelForTokenClassification

        from training.adapter_model import OUTPUTS

        super().__init__()
        source = builtin_presets()["punct-en"].source
        options = {"revision": source.revision, "num_labels": OUTPUTS}
        base = AutoModelForTokenClassification.from_pretrained(source.repo, **options)
        self.model = peft.PeftModel.from_pretrained(base, source.adapter).merge_and_unload()

    def forward(self, feed: dict[str, Tensor]) -> list[Tensor]:
        return [self.model(feed["input_ids"], feed["attention_mask"]).logits]


class Tiny(TinyPunctuator):
    """Undoes `training.export_tiny`."""

    def __init__(self) -> None:
        super().__init__(torch.zeros(1, EMBEDDING))
        model = onnx.load(Path(builtin_presets()["punct-en-tiny"].source.folder, "model.onnx"))
        feed = {"input_ids": torch.ones(1, 2).long().numpy(), "lengths": torch.tensor([2]).numpy()}
        values = ReferenceEvaluator(model).run(None, feed, intermediate=True)

        def inputs(kind: str, *places: int) -> list[list[Tensor]]:
            nodes = (node for node in model.graph.node if node.op_type == kind)
            return [[torch.tensor(values[node.input[at]]) for at in places] for node in nodes]

        (steps,), (scales,) = inputs("Gather", 0)
        self.table = steps * scales
        for lstm, (given, hidden, bias) in zip(self.lstms, inputs("LSTM", 1, 2, 3), strict=True):
            parts = {"weight_ih": given, "weight_hh": hidden}
            parts["bias_ih"], parts["bias_hh"] = bias.chunk(2, 1)
            for name, both in parts.items():
                both = both.unflatten(1, (4, HIDDEN))[:, [0, 2, 3, 1]].flatten(1, 2)
                for suffix, own in zip(("l0", "l0_reverse"), both, strict=True):
                    getattr(lstm, f"{name}_{suffix}").data.copy_(own)
        for norm, parts in zip(self.norms, inputs("LayerNormalization", 1, 2), strict=True):
            norm.weight.data, norm.bias.data = parts
        linears = (self.gap, self.mark, self.case), inputs("MatMul", 1), inputs("Add", 1)[-3:]
        for layer, (weight,), (bias,) in zip(*linears, strict=True):
            layer.weight.data, layer.bias.data = weight.T.contiguous(), bias

    def embed(self, ids: Tensor) -> Tensor:
        return self.table[ids]

    def forward(self, feed: dict[str, Tensor]) -> list[Tensor]:
        return list(super().forward(feed["input_ids"])[:2])


NETWORKS = {"punct-en": Adapted, "punct-en-tiny": Tiny}
