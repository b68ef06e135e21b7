"""Runs a preset's probes, and compares a device's results with the CPU's."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

import numpy as np

from onnxpipe.arrays import Floats
from onnxpipe.configs.schema import Probe
from onnxpipe.errors import OnnxpipeError, redirect_notices
from onnxpipe.families.base.transcription import WindowRequest
from onnxpipe.loading.model import LoadedModel, load_model
from onnxpipe.loading.options import LoadOptions
from onnxpipe.pipelines.base import pipeline_around
from onnxpipe.store import verdicts

Verdict = Literal["ok", "near", "differs", "skipped", "FAILED"]

# The worst difference in a unit vector's values or in a cosine: at equal precision, and else.
_EQUAL, _NEAR = 1e-3, 0.03
_SHARED_TEXT = 0.6  # The least share of a near text.
_CLIP_SCALE, _ANSWER_TOKENS = 100, 24
_RERANKER_SCALE = 10  # Brings the logits of a cross-encoder to about the range of a cosine.
# A self-check's measurement. Its other results quote errors, which may name files.
_MEASURED = re.compile(r"[a-z', ]+ is [\w.]+, and may be [\d.]+")
_SAMPLE = Probe("The old house by the river was sold last week.")


@dataclass(frozen=True)
class Finding:
    """One line of what `onnxpipe verify` prints.

    Its `subject` and `detail` may quote a user's texts and paths. Its `facts` go into bug reports,
    so they hold only numbers and our own words.
    """

    verdict: Verdict
    subject: str
    detail: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)


def rising_tone() -> Floats:
    """Returns two seconds of sound, for probing a speech model with no recording at hand."""
    return (np.sin(1000 * np.linspace(0, 2, 32_000) ** 2) / 4).astype(np.float32)


class _Prober:
    """Runs probes on one model. Each gives {what: (our result, the known one or None)}."""

    def __init__(self, options: LoadOptions, model: LoadedModel[Any], files: Path) -> None:
        self._family, self._files, self._precision = model.family, files, model.precision
        self._pipeline = pipeline_around(model, options)
        self.run = getattr(self, f"_{model.family.task}")

    def _punctuate(self, probe: Probe) -> dict[str, tuple[Any, Any]]:
        text, comparable = self._pipeline(probe.text), self._family.comparable
        return {"output": (comparable(text), probe.output and comparable(probe.output))}

    def _translate(self, probe: Probe) -> dict[str, tuple[Any, Any]]:
        family, languages = self._family, self._family.languages
        to = probe.to or next(iter(family.preset.translate.prefixes), "de")
        text = self._pipeline(probe.text, to=to, source=probe.source, beams=probe.beams)
        found: dict[str, tuple[Any, Any]] = {"output": (text, probe.output)}
        if probe.ids:
            prefix = family.source_prefix(languages.source(probe.source), languages.target(to))
            found["ids"] = (*prefix, *family.encode(probe.text), family.end_id), probe.ids
        return found

    def _embed(self, probe: Probe) -> dict[str, tuple[Any, Any]]:
        embed = self._pipeline
        vector = embed.images(self._files / probe.file) if probe.file else embed(probe.text)
        if not probe.labels:
            return {"vector": (vector[: len(probe.vector) or None], probe.vector or None)}
        cosines = embed(probe.labels) @ vector
        if probe.logits:
            return {"cosines": (cosines, np.divide(probe.logits, _CLIP_SCALE))}
        known = np.log(probe.probabilities or [1]) / _CLIP_SCALE
        return {"cosines' gaps": (cosines - cosines[0], known - known[0])}

    def _rerank(self, probe: Probe) -> dict[str, tuple[Any, Any]]:
        logits = np.array(self._pipeline(probe.text, probe.labels or [probe.text]))
        known = np.divide(probe.logits, _RERANKER_SCALE) if probe.logits else None
        return {"scores": (logits / _RERANKER_SCALE, known)}

    def _generate(self, probe: Probe) -> dict[str, tuple[Any, Any]]:
        tokenizer = self._family.tokenizer
        turns = {"system": probe.system, "user": probe.text}
        messages = [{"role": role, "content": text} for role, text in turns.items() if text]
        limit = len(probe.output_ids) or _ANSWER_TOKENS
        text = self._pipeline(messages, temperature=0, repetition_penalty=1, max_tokens=limit).text
        known = tokenizer.decode(probe.output_ids) if probe.output_ids else probe.output
        if known and probe.precision != self._precision:
            text = text[: len(known)]  # Whether an answer ends or goes on is often a close choice.
        found: dict[str, tuple[Any, Any]] = {"output": (text, known)}
        if probe.ids:
            found["ids"] = tuple(tokenizer.encode_chat(messages)), probe.ids
        return found

    def _transcribe(self, probe: Probe) -> dict[str, tuple[Any, Any]]:
        if probe.file:
            return {"output": (self._pipeline(self._files / probe.file).text, probe.output)}
        # With no recording at hand, the model's scores for a rising tone have to do.
        (decoded,) = self._family.decode([WindowRequest(rising_tone(), "en")])
        return {"probabilities": (np.array([decoded.no_speech]), probe.probabilities or None)}


def _distance(got: Any, known: Any) -> float:
    """Returns the worst difference between numbers, or the share of a text that differs."""
    if isinstance(got, np.ndarray):
        return float(np.abs(got - known).max()) if len(got) == len(known) else np.inf
    return 1 - SequenceMatcher(None, got, known).ratio()


def compare(got: Any, known: Any, *, exact: bool) -> tuple[Verdict, str]:
    """Compares texts, ids or numbers. Unless `exact`, near ones pass, but never near ids."""
    gap = _distance(got, known)
    if isinstance(got, np.ndarray):
        equal, near, detail = gap <= _EQUAL, gap <= _NEAR, f"off by {gap:.4f}"
    else:
        near = isinstance(got, str) and 1 - gap >= _SHARED_TEXT
        equal, detail = got == known, f"{got!r}, not {known!r}"
    return ("ok", "") if equal else ("near" if near and not exact else "FAILED", detail)


def _facts(number: int, what: str, against: str, got: Any, known: Any) -> dict[str, Any]:
    gap = _distance(got, known)
    distance = round(gap, 5) if np.isfinite(gap) else str(gap)  # JSON has no NaN.
    return {"check": what, "probe": number, "against": against, "off_by": distance}


def _subject(probe: Probe) -> str:
    return repr(probe.file or probe.text[:40])


def _against_known(
    number: int, probe: Probe, results: Mapping[str, tuple[Any, Any]], model: LoadedModel[Any]
) -> Iterator[Finding]:
    exact = probe.precision == model.precision and model.graph != "rebuilt"
    for what, (got, known) in results.items():
        if known is not None:
            verdict, detail = compare(got, known, exact=exact)
            if verdict == "FAILED" and probe.soft and what != "ids":
                verdict = "differs"
            facts = _facts(number, what, "known", got, known)
            yield Finding(verdict, f"{what} for {_subject(probe)}", detail, facts)


def first_verdict(model: LoadedModel[Any], options: LoadOptions) -> verdicts.Verdict:
    """Runs the probes that need no file, up to the first that fails."""
    prober = _Prober(options, model, Path())
    for number, probe in enumerate(model.family.preset.probes, 1):
        try:
            with redirect_notices(lambda _: None):  # They aren't about the user's text.
                results = {} if probe.file else prober.run(probe)
        except OnnxpipeError as error:
            return verdicts.Verdict(False, f"{_subject(probe)} didn't run: {error}".rstrip("."))
        for found in _against_known(number, probe, results, model):
            if found.verdict == "FAILED":
                return verdicts.Verdict(False, f"its {found.subject} is {found.detail}")
    return verdicts.Verdict(True, "")


def _loaded(subject: str, model: LoadedModel[Any]) -> Finding:
    facts = {"check": "load", "task": model.family.task, "family": model.family.name}
    facts |= {"device": str(model.device), "precision": model.precision}
    return Finding("ok", subject, facts=facts | {"graph": model.graph, "kernels": model.kernels})


def _speed(prober: _Prober, probe: Probe) -> Finding:
    """Times a probe after a first run, which loads the pipeline and warms it up."""
    prober.run(probe)
    started = perf_counter()
    prober.run(probe)
    seconds = round(perf_counter() - started, 4)
    return Finding(
        "ok", "speed", f"a probe takes {seconds} s", {"check": "speed", "seconds": seconds}
    )


def verify(options: LoadOptions, files: Path, *, timed: bool = False) -> Iterator[Finding]:
    """Checks a model's files in full and runs its probes.

    `files` has any that the probes name. If `timed`, the first probe that needs no file is timed.
    """
    model = load_model(options, None, rehash=True)
    preset, in_use = model.family.preset, _Prober(options, model, files)
    yield _loaded(f"loads at {model.precision} on {model.device}", model)
    ours, check = in_use, model.verdict
    if check:
        measured = _MEASURED.fullmatch(check.detail)
        facts = {
            "check": "self-check",
            "agrees": check.agrees,
            "raised": check.raised,
            "measured": measured and measured[0],
        }
    if check and model.graph == "rebuilt":
        yield Finding("ok", "is rebuilt, and agrees with the published graph", check.detail, facts)
        # The known outputs are the published graph's, and only it can be held to them exactly.
        options = replace(options, precision=model.named_precision)
        model = load_model(options, None)
        ours = _Prober(options, model, files)
        yield _loaded(f"the published graph loads at {model.precision}, for the probes", model)
    elif check and model.graph == "built":
        raised = f", with {check.raised} products at a higher precision" * bool(check.raised)
        yield Finding(
            "ok" if check.agrees else "FAILED", f"against fp32{raised}", check.detail, facts
        )
    elif check:
        yield Finding("skipped", "a faster, rebuilt graph", check.detail, facts)
    on_cpu = replace(options, device="cpu", precision=model.precision)
    reference = (
        None if model.device.kind == "cpu" else _Prober(on_cpu, load_model(on_cpu, None), files)
    )
    if not preset.probes:
        yield Finding("skipped", "known outputs", "the preset has none", {"check": "probes"})
    for number, probe in enumerate(preset.probes or [_SAMPLE], 1):
        subject = _subject(probe)
        if probe.file and not (files / probe.file).is_file():
            detail = f"it isn't in {files.absolute()}. See {probe.origin}"
            yield Finding("skipped", subject, detail, {"check": "file", "probe": number})
            continue
        results = ours.run(probe)
        yield from _against_known(number, probe, results, model)
        if reference:
            what, (known, _) = next(iter(reference.run(probe).items()))
            verdict, detail = compare(results[what][0], known, exact=model.precision == "fp32")
            facts = _facts(number, what, "cpu", results[what][0], known)
            yield Finding(verdict, f"{what} for {subject}, against the CPU's", detail, facts)
    if timed:
        yield _speed(in_use, next((probe for probe in preset.probes if not probe.file), _SAMPLE))
