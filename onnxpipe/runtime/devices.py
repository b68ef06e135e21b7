"""Turns a device's name into ONNX Runtime's provider for it. No other module knows providers."""

import re
from dataclasses import dataclass

import onnxruntime

from onnxpipe.errors import DeviceError

_PROVIDERS = {
    "cuda": "CUDAExecutionProvider",
    "directml": "DmlExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_WHEELS = {"cuda": "onnxruntime-gpu", "directml": "onnxruntime-directml"}


@dataclass(frozen=True)
class Device:
    """A kind of device, and which one of that kind."""

    kind: str
    index: int = 0

    def __str__(self) -> str:
        return self.kind if self.kind == "cpu" else f"{self.kind}:{self.index}"

    @property
    def provider(self) -> str:
        return _PROVIDERS[self.kind]

    @property
    def provider_options(self) -> dict[str, str]:
        return {} if self.kind == "cpu" else {"device_id": str(self.index)}


def choose_devices(name: str) -> list[Device]:
    """The devices to try, in order. Only `auto` gives more than one."""
    installed = onnxruntime.get_available_providers()
    found = re.fullmatch(r"auto|cpu|(cuda|directml)(?::([0-9]{1,4}))?", str(name).lower())
    if not found:
        raise DeviceError(f"Unknown device {name!r}. Use auto, cpu, cuda[:N] or directml[:N].")
    if found[0] == "auto":
        return [Device(kind) for kind, provider in _PROVIDERS.items() if provider in installed]
    device = Device(found[1] or "cpu", int(found[2] or 0))
    if device.provider not in installed:
        raise DeviceError(
            f"The installed ONNX Runtime has no {device.kind} support. Use the cpu device, or "
            f"run: pip uninstall -y onnxruntime && pip install {_WHEELS[device.kind]}"
        )
    return [device]
