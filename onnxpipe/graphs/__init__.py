"""Builds ONNX graphs from checkpoints. Imported only when one has to be built."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from onnxpipe.errors import ModelError, OnnxpipeError, first_line
from onnxpipe.graphs import bert, clip, lfm2, llama, m2m100, marian, t5, whisper
from onnxpipe.graphs.adapter import Adapted
from onnxpipe.graphs.checkpoint import Checkpoint
from onnxpipe.graphs.graph import Build
from onnxpipe.runtime.targets import Target

# Keyed by the `model_type` of config.json.
ARCHITECTURES: dict[str, Callable[[Build, Checkpoint], None]] = {
    "bert": bert.build,
    "distilbert": bert.build,
    "roberta": bert.build,
    "xlm-roberta": bert.build,
    "clip": clip.build,
    "clip_text_model": clip.build,
    "m2m_100": m2m100.build,
    "marian": marian.build,
    "t5": t5.build,
    "lfm2": lfm2.build,
    "llama": llama.build,
    "whisper": whisper.build,
}


def build_graphs(
    config: dict[str, Any],
    weights: Sequence[Path],
    target: Target,
    folder: Path,
    adapter: Path | None = None,
) -> None:
    """Writes `model.onnx`, or `encoder.onnx` and `decoder.onnx`, and their weights to `folder`."""
    architecture = ARCHITECTURES.get(str(config.get("model_type")))
    if architecture is None:
        raise ModelError(
            f"onnxpipe can't build a model of type {config.get('model_type')!r}. "
            f"Use one of these types: {', '.join(ARCHITECTURES)}."
        )
    try:
        with Build(folder, target) as build:
            architecture(
                build, Adapted(config, weights, adapter) if adapter else Checkpoint(config, weights)
            )
    except OnnxpipeError:
        raise
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise ModelError(
            f"Could not build the checkpoint in {weights[0].parent}: {first_line(error)}. "
            "Check that its config.json is intact and belongs to its weights."
        ) from error
