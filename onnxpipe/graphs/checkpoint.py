"""Reads a checkpoint's settings, and its tensors one at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open

from onnxpipe.arrays import Array
from onnxpipe.errors import ModelError
from onnxpipe.formats.files import malformed
from onnxpipe.graphs.pickled import pickled_tensors

_FLOATS = {"F64", "F32", "F16", "BF16"}
# An adapter and a task head nest the base model's tensors under these.
_PREFIXES = ("base_model.model.", "model.", "bert.", "distilbert.", "roberta.", "text_model.")


def _short(name: str) -> str:
    for prefix in _PREFIXES:
        name = name.removeprefix(prefix)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")


class Config(dict[str, Any]):
    """config.json, where a missing setting is the user's error and a null counts as missing."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__({key: value for key, value in settings.items() if value is not None})

    def __missing__(self, key: str) -> Any:
        raise ModelError(f"config.json has no '{key}'. Use the file that came with the weights.")


def _read(path: Path, name: str) -> Array:
    """The file is closed again, which frees its pages."""
    with safe_open(path, "np") as file:
        if (dtype := file.get_slice(name).get_dtype()) not in _FLOATS:
            raise ModelError(
                f"{path} stores '{name}' as {dtype}. Use an fp32, fp16 or bf16 checkpoint."
            )
        return np.asarray(file.get_tensor(name))


def _tensors(path: Path) -> Iterator[tuple[str, list[int], Callable[[], Array]]]:
    """Each tensor's name, its shape, and a function that reads it."""
    if path.suffix == ".bin":
        yield from pickled_tensors(path)
        return
    try:
        with safe_open(path, "np") as file:
            for name in file.keys():  # noqa: SIM118
                yield name, file.get_slice(name).get_shape(), partial(_read, path, name)
    except SafetensorError as error:
        raise malformed(path, error) from error


class Checkpoint:
    """The tensors of one or more weight files, named without the base model's prefix."""

    def __init__(self, config: dict[str, Any], files: Sequence[Path]) -> None:
        self.config = Config(config)
        self._folder = files[0].parent
        self._readers: dict[str, Callable[[], Array]] = {}
        self._shapes: dict[str, list[int]] = {}
        for path in files:
            for name, shape, read in _tensors(path):
                self._readers[_short(name)], self._shapes[_short(name)] = read, shape

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __getitem__(self, name: str) -> Array:
        """A tensor in its stored float type."""
        return self._readers[self.first(name)]()

    def shape(self, name: str) -> list[int]:
        return self._shapes[self.first(name)]

    def first(self, *names: str) -> str:
        """The first of `names` that the checkpoint has."""
        for name in names:
            if name in self:
                return name
        raise ModelError(
            f"The checkpoint in {self._folder} has no tensor '{names[0]}'. "
            "Check that its config.json and weights belong together and are complete."
        )

    def output_weights(self, embedding: str) -> str:
        """The name of the output layer's weights: `embedding` itself where the two are tied."""
        head = "lm_head.weight"
        if head not in self and not self.config.get("tie_word_embeddings", True):
            self.first(head)
        tied = head == embedding or head not in self or np.array_equal(self[head], self[embedding])
        return embedding if tied else head
