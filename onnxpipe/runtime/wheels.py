"""Imports ONNX Runtime, whose several wheels all write over one folder."""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from onnxpipe.errors import DeviceError, first_line

PLAIN = "onnxruntime"
_REQUIREMENTS = {"onnxruntime-gpu": '"onnxruntime-gpu[cuda,cudnn]"'}


def _owns_the_package(metadata: Path) -> bool:
    try:
        return b"onnxruntime/capi/_pybind_state.py" in (metadata / "RECORD").read_bytes()
    except OSError:
        return False


@cache
def installed_wheels() -> dict[str, str]:
    """Each wheel's version, in the first folder on the path that has any."""
    for folder in sys.path:
        found = filter(_owns_the_package, sorted(Path(folder).glob("onnxruntime*.dist-info")))
        if parts := [path.stem.partition("-") for path in found]:
            return {name.replace("_", "-"): version for name, _, version in parts}
    return {}


def install_command(wheel: str | None = None) -> str:
    """Leaves just `wheel`, by default the one that isn't the plain one.

    All are taken out first, because removing one later would take the other's files with it.
    """
    present = installed_wheels()
    wheel = wheel or next((name for name in present if name != PLAIN), PLAIN)
    removal = f"pip uninstall -y {' '.join(present)} && " if present else ""
    return f"{removal}pip install {_REQUIREMENTS.get(wheel, wheel)}"


def clash() -> str:
    """What is wrong and its fix, if several wheels are installed."""
    if len(present := installed_wheels()) < 2:
        return ""
    return (
        f"The wheels {' and '.join(present)} are installed over each other, which can hide a GPU. "
        f"Run: {install_command()}"
    )


@cache
def runtime() -> Any:
    """The `onnxruntime` module, with its telemetry off."""
    try:
        module = import_module("onnxruntime")
        module.disable_telemetry_events()  # Windows builds ignore the environment variable.
    except (ImportError, AttributeError) as error:  # The second is a half-removed package.
        raise DeviceError(
            f"ONNX Runtime doesn't load: {first_line(error)}. Run: {install_command()}"
        ) from error
    return module
