"""Loads a model: its tokenizer, and its graphs on the first device that runs them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, TypeVar, get_args

from onnxpipe.configs.schema import Precision, Task
from onnxpipe.errors import DeviceError, InputError, OnnxpipeError, check_count, notify
from onnxpipe.families.base import Family
from onnxpipe.loading.graphs import (
    REBUILT_FROM,
    OpenedGraphs,
    build_name,
    choose_graphs,
    prepare_graphs,
)
from onnxpipe.loading.options import LoadOptions
from onnxpipe.loading.resolution import ResolvedModel, resolve
from onnxpipe.runtime.devices import Device
from onnxpipe.runtime.kernels import kernels
from onnxpipe.runtime.startup import choose_devices
from onnxpipe.runtime.targets import Target
from onnxpipe.store.graph_cache import is_cached
from onnxpipe.store.hub import HubFiles
from onnxpipe.store.verdicts import Verdict

F = TypeVar("F", bound=Family, covariant=True)

_MOST_THREADS = 1024


@dataclass(frozen=True)
class LoadedModel(Generic[F]):
    """A model that is ready to run. Nothing about it changes after it is loaded.

    Attributes:
        family: The family's instance, which has the preset, the tokenizer and the sessions.
        device: The device in use.
        precision: The precision in use.
        target: The form of the graphs, if they were built.
        built: Their folder, or None for a published export.
        kernels: The instruction set of our own operators, or "standard" if the graphs have none.
        verdict: How the build compared with fp32, or a rebuilt graph with the published one.
    """

    family: F
    device: Device
    precision: Precision
    target: Target
    built: Path | None
    kernels: str = "standard"
    verdict: Verdict | None = None

    @property
    def graph(self) -> str:
        """Says whether the graphs are "built", "published", or "rebuilt" from published ones."""
        if not self.built:
            return "published"
        return "rebuilt" if self.family.preset.graphs else "built"

    @property
    def named_precision(self) -> Precision:
        """Is the precision to name for these graphs, or for those that they were rebuilt from."""
        return REBUILT_FROM if self.graph == "rebuilt" else self.precision


def check_load_options(options: LoadOptions) -> tuple[Device, ...]:
    """Refuses the options that no model could take, and returns the devices to try in order."""
    if options.threads is not None:
        check_count("threads", options.threads, 1, _MOST_THREADS)
    if options.precision not in ("auto", *get_args(Precision)):
        raise InputError(
            f"Unknown precision {options.precision!r}. Use auto, fp32, fp16, int8 or int4."
        )
    return choose_devices(options.device)


def check_model(options: LoadOptions, task: Task | None, *, rehash: bool = False) -> ResolvedModel:
    """Resolves a model, and refuses whatever can be seen to be wrong without its weights."""
    devices = check_load_options(options)
    model = resolve(options, task, rehash=rehash)
    choose_graphs(model, devices[0], options.precision)
    return model


def _open_on_first(
    model: ResolvedModel, devices: Sequence[Device], options: LoadOptions
) -> OpenedGraphs:
    device, *others = devices
    try:
        choice = choose_graphs(model, device, options.precision)
        return prepare_graphs(model, choice, options.threads)()
    except DeviceError as error:
        if not others:
            raise
        notify(f"Using {others[0]} for '{model.preset.name}'. {error}")
    return _open_on_first(model, others, options)


def _start_opening(model: ResolvedModel, options: LoadOptions) -> Callable[[], OpenedGraphs]:
    """Returns a function that gives the open graphs.

    Graphs that are in the cache start to open at once on another thread, while the tokenizer is
    read. Their files are checked on this one, where the many small reads needn't each wait for
    Python's lock. Otherwise nothing is downloaded or built until the function is called.
    """
    devices = choose_devices(options.device)
    choice = choose_graphs(model, devices[0], options.precision)
    with suppress(OnnxpipeError):
        is_built = devices[0].kind == "cpu" and not model.preset.graphs
        is_rebuilt = choice.rebuilds and all(
            map(model.files.is_downloaded, choice.published.values())
        )
        if (is_built or is_rebuilt) and is_cached(build_name(model, choice.target)):
            opening, thread = prepare_graphs(model, choice, options.threads), ThreadPoolExecutor(1)
            opened = thread.submit(opening)
            thread.shutdown(wait=False)
            return opened.result
    return cache(partial(_open_on_first, model, devices, options))


def load_resolved(model: ResolvedModel, options: LoadOptions) -> LoadedModel[Any]:
    """Loads a model that has been resolved, on the device and at the precision in `options`."""
    if isinstance(model.files, HubFiles):
        model.files.notice = model.preset.notice
    graphs = _start_opening(model, options)
    family = model.family(model.preset, model.files, lambda: MappingProxyType(graphs().sessions))
    choice, _, built, verdict = graphs()
    ours = (built and choice.target.kernels and kernels().instruction_set) or "standard"
    return LoadedModel(family, choice.device, choice.precision, choice.target, built, ours, verdict)


def load_model(
    options: LoadOptions, task: Task | None, *, rehash: bool = False
) -> LoadedModel[Any]:
    """Loads the model that `options` name. The other arguments are those of `resolve`."""
    check_load_options(options)
    return load_resolved(resolve(options, task, rehash=rehash), options)
