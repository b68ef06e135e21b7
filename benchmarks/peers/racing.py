"""Times entrants in turn, each in a process of its own, so that each has its own peak memory."""

import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_REST = 0.25  # Seconds for the last entrant's threads to stop spinning.


class Entrant:
    """`prepare` converts and builds, in an earlier process. `load` and `run` are what users do."""

    def prepare(self) -> None:
        pass

    def load(self) -> None:
        pass

    def run(self, *, trial: bool) -> float:
        """Does the job, or for a `trial` a part of it, and returns the units of work done."""
        raise NotImplementedError

    def quality(self) -> str:
        return ""

    def megabytes(self) -> float:
        found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return int(found[1]) * 1024 / 1e6 if found else float("nan")


@dataclass(frozen=True)
class Race:
    """`peers` are tools or settings, of which the `finalists` fastest in a trial go on.

    `bits` is the size of our weights, for the kernel limit, and `measure` names the quality.
    """

    name: str
    unit: str
    target: float
    ours: Entrant
    peers: Mapping[str, Entrant]
    bits: int = 8
    measure: str = ""
    finalists: int = 1


@dataclass
class Result:
    label: str
    runs: list[tuple[float, float]] = field(default_factory=list)
    megabytes: float = 0
    quality: str = ""

    @property
    def rate(self) -> float:
        return statistics.median(units / seconds for units, seconds in self.runs)

    @property
    def seconds(self) -> float:
        return statistics.median(seconds for _, seconds in self.runs)


def ratio(ours: Result, peer: Result) -> float:
    """The median over the rounds, since neighbouring runs share the machine's mood."""
    pairs = zip(ours.runs, peer.runs, strict=True)
    return statistics.median(a[0] / a[1] / (b[0] / b[1]) for a, b in pairs)


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(function: Callable[..., T], *arguments: Any) -> T:
    with _process() as process:
        return process.submit(function, *arguments).result()


_loaded: list[Entrant] = []


def _load(entrant: Entrant) -> float:
    entrant.load()
    _loaded.append(entrant)
    entrant.run(trial=True)
    units, seconds = _timed(True)
    return units / seconds


def _timed(trial: bool) -> tuple[float, float]:
    time.sleep(_REST)
    began = time.perf_counter()
    return _loaded[0].run(trial=trial), time.perf_counter() - began


def _report(judged: bool) -> tuple[float, str]:
    return _loaded[0].megabytes(), _loaded[0].quality() if judged else ""


def run(race: Race, rounds: int) -> list[Result]:
    """Ours, and the fastest peer's."""
    with ExitStack() as stack:
        processes, trials = {}, {}
        for label, entrant in {"": race.ours, **race.peers}.items():
            apart(entrant.prepare)
            processes[label] = stack.enter_context(_process())
            trials[label] = processes[label].submit(_load, entrant).result()
        finalists = sorted(race.peers, key=trials.__getitem__)[-race.finalists :]
        results = [Result(label) for label in ("", *finalists)]
        for turn in range(rounds):
            for result in results[:: -1 if turn % 2 else 1]:
                result.runs.append(processes[result.label].submit(_timed, False).result())
        results[1:] = [max(results[1:], key=lambda result: result.rate)]
        for result in results:
            report = processes[result.label].submit(_report, bool(race.measure))
            result.megabytes, result.quality = report.result()
    return results
