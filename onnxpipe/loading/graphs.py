"""Chooses a model's graphs for one device, builds them if need be, and opens them."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from onnxpipe.configs.presets import DEFAULT_PRESETS
from onnxpipe.configs.schema import Graphs, Precision, Role
from onnxpipe.errors import DeviceError, ModelError, notify
from onnxpipe.families.registry import model_types
from onnxpipe.loading.resolution import ResolvedModel
from onnxpipe.runtime.devices import GPUS, Device
from onnxpipe.runtime.sessions import Session
from onnxpipe.runtime.targets import BUILT_PRECISIONS, Target
from onnxpipe.store.checksums import sha256
from onnxpipe.store.files import FolderFiles
from onnxpipe.store.graph_cache import (
    cached_folder,
    damaged_file,
    folder_name,
    label_of,
    optional_folder,
)
from onnxpipe.store.verdicts import Verdict

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")
GRAPHS_FOLDER = "graphs"  # In a model's folder, it has graphs that were built ahead of time.
# Where `auto` means a published graph of the first precision, it is rebuilt at the second.
REBUILT_FROM: Precision = "fp32"
_REBUILT_AT: Precision = "int8"
_HIGHER: Mapping[Precision, Precision] = {"int4": "int8", "int8": "fp32", "fp16": "fp32"}
_REPLICABLE_BYTES = 140_000_000  # A replica holds the weights again, so larger models get none.


class GraphChoice(NamedTuple):
    """The graphs that a model gets on one device.

    Attributes:
        published: The files of a published export. It is empty if the graphs are built.
        target: The form to build them in, if they are.
        rebuilds: Whether to try building `target` from the published export's weights.
        is_automatic: Whether the user has left the precision open.
    """

    device: Device
    precision: Precision
    published: Mapping[Role, str]
    target: Target
    rebuilds: bool = False
    is_automatic: bool = False


class OpenedGraphs(NamedTuple):
    """A model's open graphs.

    Attributes:
        choice: What was chosen, with the precision that is in use.
        built: The folder of the graphs, if they were built or rebuilt.
        verdict: How the build compared with fp32, or a rebuilt graph with the published one.
    """

    choice: GraphChoice
    sessions: Mapping[Role, Session]
    built: Path | None
    verdict: Verdict | None = None


def _published(model: ResolvedModel, device: Device) -> Graphs:
    """Returns the preset's graphs for a device: only those that the files hold, if any are."""

    def present(files: Mapping[Role, str]) -> bool:
        return all(map(model.files.has, files.values()))

    graphs = dict(model.preset.graphs)
    if device.kind in GPUS:
        graphs |= {key: files for key, files in model.preset.gpu_graphs.items() if present(files)}
    return {key: files for key, files in graphs.items() if present(files)} or graphs


def choose_graphs(model: ResolvedModel, device: Device, precision: str) -> GraphChoice:
    """Settles the precision. For `auto`, the preset's wish comes first and then the device's."""
    preset, published = model.preset, _published(model, device)
    offered: list[Any] = list(published or BUILT_PRECISIONS)
    liked: list[Any] = [preset.precision]
    if device.kind != "cpu":
        liked += [*preset.gpu_graphs, "fp16", "fp32"] if device.kind in GPUS else ["fp32"]
    chosen = next(
        (p for p in (*liked, *offered) if p in offered and precision in (p, "auto")), None
    )
    if chosen is None:
        raise ModelError(
            f"'{preset.name}' doesn't come in {precision}. Use one of: {', '.join(offered)}."
        )
    files = published[chosen] if preset.graphs else {}
    is_open = precision == "auto" and not preset.precision and device.kind == "cpu"
    rebuilds = is_open and chosen == REBUILT_FROM and bool(files and model.family.rebuilder)
    target = model.family.target(_REBUILT_AT if rebuilds else chosen, device)
    return GraphChoice(device, chosen, files, target, rebuilds, precision == "auto")


def build_name(model: ResolvedModel, target: Target) -> str:
    """Names a build in the cache. The name changes with everything that its graphs depend on."""
    if model.preset.graphs:
        identity = "".join(
            map(model.files.graph_identity, model.preset.graphs[REBUILT_FROM].values())
        )
    else:
        identity = model.files.identity()
    if adapter := model.preset.source.adapter:
        identity += "".join(sha256(Path(adapter, name)) for name in ADAPTER_FILES)
    if layers := model.preset.source.layers:
        identity += f" {layers} layers"
    return folder_name(model.preset.name, target.precision, f"{identity}\n{target.cache_key}")


def _architecture(model: ResolvedModel, model_type: object) -> str:
    """Names the function that builds a checkpoint, if it is of the preset's family."""
    if found := model.family.architectures.get(str(model_type)):
        return found
    if model_type in model_types():
        raise ModelError(
            f"{model.files} holds a {model_type} model, which doesn't fit the preset "
            f"'{model.preset.name}'. Name the folder itself as the model, or use another preset."
        )
    raise ModelError(
        f"onnxpipe can't build a model of type {model_type!r}. "
        f"Use one of these types: {', '.join(model_types())}."
    )


def _pulled_folder(model: ResolvedModel, name: str) -> Path | None:
    """Returns the build of this name in the model's own folder, if it is there and undamaged."""
    if not isinstance(files := model.files, FolderFiles):
        return None
    folder = files.folder / GRAPHS_FOLDER / name
    return None if damaged_file(folder, rehash=files.rehash) else folder


def built_folder(model: ResolvedModel, choice: GraphChoice, threads: int | None) -> Path:
    """Returns a checkpoint's graphs: from its own folder, from the cache, or newly built.

    A new build at any precision but fp32 is checked, and its folder has the verdict.
    """
    files, adapter, target = model.files, model.preset.source.adapter, choice.target
    config = files.json("config.json")
    if layers := model.preset.source.layers:
        config |= dict.fromkeys(("num_hidden_layers", "n_layers"), layers)
    architecture, name = _architecture(model, config.get("model_type")), build_name(model, target)

    def build(folder: Path) -> None:
        from onnxpipe.graphs import build_graphs
        from onnxpipe.loading.checking import BuildCheck

        merged = Path(adapter) if adapter else None
        write = partial(
            build_graphs, resolve_name(architecture), config, files.weights(), adapter=merged
        )
        if target.precision == "fp32":
            write(target, folder)
        elif verdict := BuildCheck(model, threads).build(write, target, choice.device, folder):
            verdict.save(folder)

    return _pulled_folder(model, name) or cached_folder(name, build, rehash=files.rehash)


def _sound_build(
    model: ResolvedModel, choice: GraphChoice, threads: int | None
) -> tuple[GraphChoice, Path, Verdict | None]:
    """Returns the chosen build or, if it failed its check and `auto` chose it, a more exact one."""
    verdict = Verdict.load(folder := built_folder(model, choice, threads))
    if not verdict or verdict.agrees:
        return choice, folder, verdict
    higher = _HIGHER[choice.precision]
    fault = f"At {choice.precision}, '{model.preset.name}' strays from its fp32 results"
    if not choice.is_automatic:
        notify(f"{fault}: {verdict.detail}. Use the precision {higher}, or auto.")
        return choice, folder, verdict
    notify(f"{fault}: {verdict.detail}. So it runs at {higher}, which is slower.")
    instead = choose_graphs(model, choice.device, higher)._replace(is_automatic=True)
    return _sound_build(model, instead, threads)


def _rebuilt_folder(
    model: ResolvedModel, published: Path, target: Target, threads: int | None
) -> Path | None:
    """Returns the folder with the verdict on a published graph, unless none can be stored."""

    def build(folder: Path) -> None:
        from onnxpipe.loading.rebuilding import rebuild

        rebuild(model, published, target, threads, folder)

    name = build_name(model, target)
    return _pulled_folder(model, name) or optional_folder(name, build, rehash=model.files.rehash)


def prepare_graphs(
    model: ResolvedModel, choice: GraphChoice, threads: int | None
) -> Callable[[], OpenedGraphs]:
    """Finds, downloads or builds the chosen graphs, and returns a function that opens them."""
    name, family, device = model.preset.name, model.family, choice.device
    roles, built, verdict, replicable = family.roles(choice.published), None, None, False
    if not model.preset.graphs:
        choice, built, verdict = _sound_build(model, choice, threads)
    elif choice.published.keys() != set(roles):
        raise ModelError(f"The graphs of '{name}' must be named {' and '.join(sorted(roles))}.")
    elif device.kind == "directml" and not family.runs_on_directml(choice.published):
        raise DeviceError(
            f"The published decoder of '{name}' can fail or give wrong text on DirectML. "
            f"Use a checkpoint, such as the preset {DEFAULT_PRESETS[family.task]}."
        )
    else:
        paths = {role: model.files.graph(choice.published[role], label_of(name)) for role in roles}
        folder = choice.rebuilds and _rebuilt_folder(model, paths["model"], choice.target, threads)
        if folder and (verdict := Verdict.load(folder)) and verdict.agrees:
            built, choice = folder, choice._replace(precision=_REBUILT_AT)
    if built:
        paths = {role: built / f"{role}.onnx" for role in roles}
        size = sum(path.stat().st_size for path in built.iterdir())
        replicable = device.kind == "cpu" and size <= _REPLICABLE_BYTES

    def open_graphs() -> OpenedGraphs:
        sessions = {
            role: Session(paths[role], device, threads, replicable=replicable) for role in roles
        }
        return OpenedGraphs(choice, sessions, built, verdict)

    return open_graphs
