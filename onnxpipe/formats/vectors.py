"""Vectors as files."""

import io
import json
from pathlib import Path

import numpy as np

from onnxpipe.arrays import Floats
from onnxpipe.errors import InputError


def vector_format(target: Path | None) -> str:
    """The format that a file's name asks for. Standard output gets JSON Lines."""
    suffix = target.suffix.lower() if target else ".jsonl"
    if suffix not in (".npy", ".jsonl"):
        raise InputError(f"Can't tell what to write to {target}. End its name in .npy or .jsonl.")
    return suffix


def encode_vectors(texts: list[str], vectors: Floats, suffix: str) -> bytes:
    """A float32 matrix, or a line of {"text", "embedding"} for each text."""
    if suffix == ".npy":
        np.save(buffer := io.BytesIO(), vectors)
        return buffer.getvalue()
    # A float32's own shortest spelling reads back exactly, and is half as long as a float64's.
    records = (
        {"text": text, "embedding": [float(str(value)) for value in vector]}
        for text, vector in zip(texts, vectors, strict=True)
    )
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
