"""Where built graphs are kept, and what they were built for."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from onnxpipe.errors import StorageError
from onnxpipe.runtime.devices import Device

# Raise this with any change to what `onnxpipe.graphs` writes. Older graphs are then rebuilt.
BUILDER_VERSION = 3
BUILT_PRECISIONS = ("int8", "int4", "fp32")
_MANIFEST = "sizes.json"

# A built decoder lists its abilities under this metadata key, for the driver to use.
FEATURES_KEY = "onnxpipe.features"
IN_PLACE_CACHE = "in_place_cache"
SHARED_ENCODER_ROWS = "shared_encoder_rows"
UNEVEN_ROWS = "uneven_rows"
BANNED_LOGIT = -1e9


@dataclass(frozen=True)
class Target:
    """What a graph is built for. Only the shared layers look at its precision and form.

    `token_classes` asks for an encoder's classifier of tokens, in place of its states, and
    `images` for CLIP's image tower, in place of its text tower.
    """

    precision: str = "fp32"
    fused: bool = True
    float_type: str = "float32"
    token_classes: bool = False
    images: bool = False

    @classmethod
    def of(cls, precision: str, device: Device) -> "Target":
        # DirectML's fused attention ignores the past keys, and CUDA's takes no float32.
        return cls(precision, fused=device.kind == "cpu")


def cache_home() -> Path:
    """`ONNXPIPE_HOME`, or `onnxpipe` in the user's cache folder."""
    if home := os.environ.get("ONNXPIPE_HOME"):
        return Path(home).expanduser()
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return (Path(base) if base else Path.home() / ".cache") / "onnxpipe"


def _sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in folder.glob("*.onnx*")}


def _complete(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _MANIFEST).read_bytes()) == _sizes(folder))
    except (OSError, ValueError):
        return False


def cached_graphs(label: str, identity: str, target: Target, build: Callable[[Path], None]) -> Path:
    """The folder of a source's graphs, which `build` fills if this is their first use.

    A folder gets its final name only when it is complete, so a reader never sees half a build.
    One with a missing or truncated file is built again.
    """
    key = hashlib.sha256(f"{identity}\n{target}\n{BUILDER_VERSION}".encode()).hexdigest()[:16]
    folder = cache_home() / "graphs" / f"{label}-{target.precision}-{key}"
    if _complete(folder):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".building-", dir=folder.parent))
        try:
            (fresh := scratch / "graphs").mkdir()
            build(fresh)
            (fresh / _MANIFEST).write_text(json.dumps(_sizes(fresh)))
            if folder.is_dir() and not _complete(folder):
                shutil.rmtree(folder, ignore_errors=True)
            try:
                fresh.rename(folder)
            except OSError:
                if not _complete(folder):  # Otherwise another process finished this build first.
                    raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        if error.errno is None:  # One of ours, already worded.
            raise
        raise StorageError(
            f"Could not write built graphs to {folder.parent}: {error.strerror}. "
            "Free some space, or set ONNXPIPE_HOME to a writable folder."
        ) from error
    return folder
