"""From what the user named to a preset, its files and its sessions."""

import copy
import hashlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from onnxpipe.configs.presets import (
    DEFAULT_PRESETS,
    Precision,
    Preset,
    Role,
    Task,
    builtin_presets,
    load_preset,
    presets_for,
)
from onnxpipe.errors import DeviceError, InputError, ModelError, check_count, notify, suggestion
from onnxpipe.formats.files import read_bytes
from onnxpipe.pipelines.detection import check_family, detect_preset
from onnxpipe.runtime.devices import Device, choose_devices
from onnxpipe.runtime.graph_cache import BUILT_PRECISIONS, Target, cached_graphs
from onnxpipe.runtime.sessions import Session
from onnxpipe.runtime.store import FolderStore, HubStore, Store
from onnxpipe.tokenizers.common import FilePath

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Request:
    """The arguments that every pipeline takes."""

    model: FilePath | None = None
    path: FilePath | None = None
    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None

    def check(self) -> list[Device]:
        """Refuses the options that no model could take, and returns the devices to try."""
        if self.threads is not None:
            check_count("threads", self.threads, 1, _MOST_THREADS)
        if self.precision not in ("auto", *get_args(Precision)):
            raise InputError(
                f"Unknown precision {self.precision!r}. Use auto, fp32, fp16, int8 or int4."
            )
        return choose_devices(self.device)


def _advice(task: Task, failed: str) -> str:
    others = ", ".join(name for name in presets_for(task) if name != failed)
    return f"With the files at hand, give their folder as the path. Other presets: {others}."


def _find(model: str, task: Task) -> Preset | tuple[Preset, Store]:
    presets, local = builtin_presets(), Path(model).expanduser()
    if model in presets:
        return presets[model]
    if local.suffix.lower() == ".toml":
        return load_preset(local)
    store: Store
    if model and os.path.isdir(local):  # noqa: PTH112  (this one never raises)
        store = FolderStore(local)
    elif os.path.isfile(local):  # noqa: PTH113
        raise ModelError(f"{model} is a file. Name the model's folder, or a preset's .toml file.")
    elif _HUB_ID.fullmatch(model):
        for preset in presets.values():
            if preset.source.repo == model and not preset.source.adapter:
                return preset
        store = HubStore(model, "main", (), _advice(task, model))
    else:
        raise ModelError(
            f"'{model}' isn't a preset, a folder or a hub id.{suggestion(model, presets)} "
            f"The presets to {task} with are: {', '.join(presets_for(task))}."
        )
    return detect_preset(store, model, task), store


def _resolve(model: FilePath | None, path: FilePath | None, task: Task) -> tuple[Preset, Store]:
    model = DEFAULT_PRESETS[task] if model is None else model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"The model must be a name or a path, not {model!r}.")
    found = _find(os.fspath(model), task)
    preset, store = found if isinstance(found, tuple) else (found, None)
    if preset.task != task:
        raise ModelError(
            f"'{preset.name}' is a model to {preset.task} with, and can't {task}. "
            f"Use one of: {', '.join(presets_for(task))}."
        )
    source = preset.source
    if store and path:
        raise InputError(
            f"A path holds a preset's files, and '{model}' is no preset. Give just one."
        )
    if folder := path or source.folder:
        store = FolderStore(Path(folder).expanduser())
    if store:
        return preset, store
    if not source.repo:
        raise ModelError(f"The preset '{preset.name}' has no source. Add one, or give a path.")
    return preset, HubStore(source.repo, source.revision, source.files, _advice(task, preset.name))


class Model:
    """A model ready to be opened. Making one checks the request, and downloads no weights."""

    def __init__(self, request: Request, task: Task) -> None:
        self._devices, self._threads = request.check(), request.threads
        self.preset, self.store = _resolve(request.model, request.path, task)
        self.store.notice = self.preset.notice
        self.precision = self._choose_precision(request.precision)
        self._images = False

    def image_tower(self) -> "Model":
        """A CLIP model's other half. In a folder, one from a repo of its own lies in `vision`."""
        images, tower = self.preset.images, copy.copy(self)
        if self.preset.family != "clip" or (self.preset.graphs and not images.graphs):
            raise ModelError(f"'{self.preset.name}' can't embed pictures. Use the preset clip.")
        if isinstance(self.store, FolderStore) and images.source:
            tower.store = FolderStore(Path(str(self.store), "vision"))
        elif (source := images.source) and source.repo:
            advice = _advice("embed", self.preset.name)
            tower.store = HubStore(source.repo, source.revision, source.files, advice)
        graphs: dict[Precision, dict[Role, str]] = {
            p: {"model": f} for p, f in images.graphs.items()
        }
        tower.preset = replace(self.preset, graphs=graphs if self.preset.graphs else {})
        tower.precision, tower._images = tower._choose_precision(self.precision), True
        return tower

    def config(self) -> dict[str, Any]:
        return self.store.json("config.json")

    def has_graph(self, role: Role) -> bool:
        """Whether this is a published export with such a graph."""
        return role in self.preset.graphs.get(self.precision, {})

    def open(self, *roles: Role) -> list[Session]:
        """Sessions on the first device that starts, building the graphs if they are new."""
        for device in self._devices[:-1]:
            try:
                return self._open_on(device, roles)
            except DeviceError as error:
                notify(f"Falling back from {device}. {error}")
        return self._open_on(self._devices[-1], roles)

    def _choose_precision(self, asked: Any) -> Precision:
        graphs = self.preset.graphs
        present = [name for name in graphs if all(map(self.store.has, graphs[name].values()))]
        offered: list[Any] = present or list(graphs or BUILT_PRECISIONS)
        if asked == "auto":
            asked = self.preset.precision if self.preset.precision in offered else offered[0]
        if asked not in offered:
            raise ModelError(
                f"'{self.preset.name}' doesn't come in {asked}. Use one of: {', '.join(offered)}."
            )
        chosen: Precision = asked
        return chosen

    def _open_on(self, device: Device, roles: tuple[Role, ...]) -> list[Session]:
        if not self.preset.graphs:
            folder = self._built(Target.of(self.precision, device))
            return [Session(folder / f"{role}.onnx", device, self._threads) for role in roles]
        files = self.preset.graphs[self.precision]
        if files.keys() != set(roles):
            raise ModelError(
                f"The graphs of '{self.preset.name}' must be named {' and '.join(roles)}."
            )
        if device.kind == "directml" and self.preset.family == "chat":
            raise DeviceError(
                "Published chat exports can give wrong text on DirectML. Use a checkpoint, such as "
                "the preset lfm2-350m, or the cpu device."
            )
        return [Session(self.store.graph(files[role]), device, self._threads) for role in roles]

    def _built(self, target: Target) -> Path:
        config = self.config()
        check_family(self.store, self.preset, config)
        target = replace(target, token_classes=self.preset.task == "punctuate", images=self._images)
        adapter = Path(given) if (given := self.preset.source.adapter) else None
        identity = self.store.identity()
        if adapter:
            for name in ("adapter_config.json", "adapter_model.safetensors"):
                identity += hashlib.sha256(read_bytes(adapter / name)).hexdigest()

        def build(folder: Path) -> None:
            from onnxpipe.graphs import build_graphs

            build_graphs(config, self.store.weights(), target, folder, adapter)

        label = re.sub(r"[^\w.]+", "-", Path(self.preset.name).name)[:40].strip(".") or "model"
        return cached_graphs(label, identity, target, build)
