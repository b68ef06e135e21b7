"""Checkpoints with seeded weights. Only their shapes are stored, so the fixtures stay small."""

import json
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

FIXTURES = Path(__file__).parent / "fixtures"


def seeded_tensor(name, shape, seed):
    """Every weight is random, norms and biases too. RandomState's stream never changes."""
    values = np.random.RandomState([seed, zlib.crc32(name.encode())]).standard_normal(shape)
    if name.endswith("bias"):
        values *= 0.1
    elif len(shape) <= 1:
        # With scales of either sign, a tied output layer doesn't just repeat its input.
        values = 0.7 * np.sign(values) + 0.4 * values
    elif "relative_attention" not in name:
        values *= shape[-1] ** -0.5
        if ".q.weight" in name:  # T5 leaves attention unscaled.
            values *= 0.4
        elif "fc2" in name:  # Else the source's constant share drowns the last token's.
            values *= 3
    return np.asarray(values, np.float32)


def record(name):
    """A recorded model: its `config`, `shapes` and `seed`, and what `transformers` gave."""
    return json.loads((FIXTURES / "reference" / f"{name}.json").read_text())


def recorded_arrays(name):
    with np.load(FIXTURES / "reference" / f"{name}.npz") as arrays:
        return dict(arrays)


def tensors_of(model):
    return {name: seeded_tensor(name, s, model["seed"]) for name, s in model["shapes"].items()}


def write_checkpoint(folder, config, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def write_adapter(folder, config, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "adapter_config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
    return folder


def padded(rows, value):
    """Right-padded ids and their mask."""
    width = max(map(len, rows))
    ids = np.array([[*row, *[value] * (width - len(row))] for row in rows])
    return ids, np.array([[1] * len(row) + [0] * (width - len(row)) for row in rows])
