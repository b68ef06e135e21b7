"""Writes a checkpoint of `training.train_adapter` in PEFT's format.

python -m training.export_adapter adapter.pt onnxpipe/models/punct-en
"""

import argparse
import json
from pathlib import Path

import torch
from safetensors.torch import save

from training.adapter_model import BASE, BASE_REVISION, LAYERS, MODULES, RANK
from training.corpus import MARKS

MARK_BIAS = 1.2
BLEND = (0.0, 1.0, 1.0, 0.0)  # The weight of each corpus's style, in the order of training.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mark-bias", type=float, default=MARK_BIAS)
    parser.add_argument("--blend", type=float, nargs=len(BLEND), default=BLEND)
    args = parser.parse_args()

    state = {name: tensor.detach() for name, tensor in torch.load(args.checkpoint)["model"].items()}
    style = torch.tensordot(torch.tensor(args.blend), state.pop("styles"), 1) / sum(args.blend)
    state["classifier.weight"] += style[:-1].T
    state["classifier.bias"] += style[-1]
    state["classifier.bias"][1 : len(MARKS)] += args.mark_bias
    tensors = {f"base_model.model.{name}": tensor.half() for name, tensor in state.items()}
    args.folder.mkdir(parents=True, exist_ok=True)
    (args.folder / "adapter_model.safetensors").write_bytes(save(tensors, {"format": "pt"}))
    config = {
        "peft_type": "LORA",
        "task_type": "TOKEN_CLS",
        "base_model_name_or_path": BASE,
        "revision": BASE_REVISION,
        "r": RANK,
        "lora_alpha": RANK,
        "target_modules": MODULES,
        "layers_to_transform": LAYERS,
        "layers_pattern": "layer",
        "modules_to_save": ["classifier"],
        "inference_mode": True,
    }
    (args.folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")


if __name__ == "__main__":
    main()
