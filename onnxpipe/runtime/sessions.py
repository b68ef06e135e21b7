"""One ONNX graph on one device, with its contract read off the session."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from onnxpipe.arrays import Array
from onnxpipe.errors import DeviceError, ModelError, OnnxpipeError, first_line
from onnxpipe.runtime.devices import Device

# Windows builds ignore the environment variable that the package sets.
onnxruntime.disable_telemetry_events()

_NUMPY_NAMES = {"float": "float32", "double": "float64"}
_FATAL_ONLY = 4


@dataclass(frozen=True)
class Port:
    """An input or output of a graph. An axis of free size is None."""

    type: str
    shape: tuple[int | None, ...]

    @classmethod
    def of(cls, argument: Any) -> "Port":
        shape = tuple(size if isinstance(size, int) else None for size in argument.shape)
        return cls(argument.type.removeprefix("tensor(").removesuffix(")"), shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_NUMPY_NAMES.get(self.type, self.type))


def _options(device: Device, threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY  # Failures reach the caller as exceptions.
    if threads is None and hasattr(os, "sched_getaffinity"):
        # ONNX Runtime counts the machine's cores, even where the process may use only a few.
        allowed = len(os.sched_getaffinity(0))
        threads = allowed if allowed < (os.cpu_count() or 0) else None
    options.intra_op_num_threads = threads or 0
    # Workers that spin on after a run take cores from the next session and from the caller.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if device.kind == "directml":
        options.enable_mem_pattern = False
        options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
    return options


class Session:
    """Runs a graph. Safe to share between threads."""

    def __init__(self, path: Path, device: Device, threads: int | None = None) -> None:
        self.path, self.device = path, device
        try:
            self._session = onnxruntime.InferenceSession(
                str(path),
                _options(device, threads),
                providers=[(device.provider, device.provider_options)],
                enable_fallback=0,
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise self._failure("load", error) from error
        if device.provider not in self._session.get_providers():
            raise DeviceError(
                f"ONNX Runtime could not start {device}. "
                "Check its driver and libraries, or use the cpu device."
            )
        self.inputs = {port.name: Port.of(port) for port in self._session.get_inputs()}
        self.outputs = {port.name: Port.of(port) for port in self._session.get_outputs()}
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._turn: AbstractContextManager[object] = (
            threading.Lock() if device.kind == "directml" else nullcontext()
        )

    def run(self, offered: Mapping[str, Any], wanted: Sequence[str]) -> dict[str, Array]:
        """Feeds those of the `offered` values that the graph declares, in its own dtypes."""
        if absent := [name for name in wanted if name not in self.outputs]:
            raise self._mismatch(f"has no output named '{absent[0]}'")
        if absent := [name for name in self.inputs if name not in offered]:
            raise self._mismatch(f"needs an input named '{absent[0]}'")
        feed = {name: np.asarray(offered[name], port.dtype) for name, port in self.inputs.items()}
        try:
            with self._turn:
                return dict(zip(wanted, self._session.run(wanted, feed), strict=True))
        except Exception as error:
            raise self._failure("run", error) from error

    def bind(self, buffers: Mapping[str, tuple[str, Array]]) -> "Binding":
        """A way to run with `buffers`, {input: (output, array)}, updated where they lie."""
        return Binding(self, buffers)

    def _mismatch(self, problem: str) -> ModelError:
        return ModelError(f"{self.path} {problem}. Use an export that was made for this task.")

    def _failure(self, action: str, error: Exception) -> OnnxpipeError:
        cause = f"Could not {action} {self.path} on {self.device}: {first_line(error)}."
        if self.device.kind == "cpu":
            return ModelError(f"{cause} If the file is damaged, delete it and get it again.")
        return DeviceError(f"{cause} Check the driver and libraries, or use the cpu device.")


class Binding:
    """A session tied to arrays that it reads and writes in place. For one caller at a time."""

    def __init__(self, session: Session, buffers: Mapping[str, tuple[str, Array]]) -> None:
        self._owner = session
        self._buffers = dict(buffers)  # The binding holds their addresses, so they must live.
        self._free = {name: p.dtype for name, p in session.inputs.items() if name not in buffers}
        self._binding = session._session.io_binding()
        for name, (output, array) in buffers.items():
            value = onnxruntime.OrtValue.ortvalue_from_numpy(array)
            self._binding.bind_ortvalue_input(name, value)
            self._binding.bind_ortvalue_output(output, value)
        self._slots = {output: slot for slot, (output, _) in enumerate(buffers.values())}

    def run(self, offered: Mapping[str, Any], wanted: Sequence[str]) -> dict[str, Array]:
        """As `Session.run`, for the inputs and outputs that aren't bound."""
        feed = {name: np.asarray(offered[name], dtype, "C") for name, dtype in self._free.items()}
        for name, array in feed.items():
            self._binding.bind_cpu_input(name, array)
        for name in wanted:
            self._slots.setdefault(name, len(self._slots))
        # Binding an output afresh lets its shape differ from the last run's.
        for name in list(self._slots)[len(self._buffers) :]:
            self._binding.bind_output(name)
        try:
            self._owner._session.run_with_iobinding(self._binding)
        except Exception as error:
            raise self._owner._failure("run", error) from error
        values = self._binding.get_outputs_as_ortvaluevector()
        return {name: values[self._slots[name]].numpy() for name in wanted}
