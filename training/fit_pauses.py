"""Fits weights for `onnxpipe.pipelines.punctuation.pauses`, and scores them and the shipped ones.

python -m training.fit_pauses TIMED_WORDS CACHE_FOLDER
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onnxpipe import Punctuator
from onnxpipe.pipelines.punctuation.pauses import WEIGHTS, Pauses, PauseWeights
from onnxpipe.pipelines.punctuation.timed import TrackText
from training.corpus import COMMA, MARKS, NONE, PERIOD, QUESTION
from training.timed_calls import UNSEEN_CALL, Sample, mark_logits, read_samples

MODELS = ("punct-en-v2", "punct-en-tiny")
SECONDS = WEIGHTS.seconds
LONGEST_PAUSE = 2.0  # Many longer gaps are faults of the alignment.
OFFSETS = np.arange(-2.5, 0.01, 0.25)
# A larger weight would copy the transcribers' habit of a comma before every filler.
FILLER_WEIGHTS = (0.0, 1.0, 1.5, 2.0)
IS_COMMA, IS_END = np.arange(len(MARKS)) == COMMA, np.arange(len(MARKS)) >= PERIOD


class Call(NamedTuple):
    """A sample of a call, with its pauses and one model's logits."""

    sample: Sample
    pauses: Pauses
    logits: np.ndarray


def logistic_regression(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fits a weight to each feature by Newton's method. The shape is [words, labels, features]."""
    size = features.shape[2]
    weights, penalty = np.zeros(size), np.eye(size)
    for _ in range(15):
        scores = features @ weights
        chances = np.exp(scores - scores.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        means = np.einsum("wl,wlf->wf", chances, features)
        spread = (features * np.sqrt(chances)[..., None]).reshape(-1, size)
        gradient = (means - features[np.arange(len(labels)), labels]).sum(0) + penalty @ weights
        weights -= np.linalg.solve(spread.T @ spread - means.T @ means + penalty, gradient)
    return weights


def fit_pauses(calls: Sequence[Call]) -> np.ndarray:
    """Returns the weights of a comma and of a sentence's end at each of `SECONDS`, for one model.

    The model's logits get a fitted scale, so that a model that is too sure doesn't shrink the
    weights. What a fit without pauses finds is subtracted, since that is only these calls' style.
    """
    seconds = np.concatenate([call.pauses.measure(call.sample.words)[0] for call in calls])
    # The word before a filler nearly always has a comma, which says nothing about pauses.
    before_filler = np.concatenate([call.sample.before_filler for call in calls])
    rows = (seconds < LONGEST_PAUSE) & ~before_filler
    logits = np.vstack([call.logits for call in calls])[rows, :, None]
    marks = np.concatenate([call.sample.marks for call in calls])[rows]

    def fit(columns: np.ndarray) -> np.ndarray:
        features = [columns[:, None] * kind[:, None] for kind in (IS_COMMA, IS_END)]
        scale, *weights = logistic_regression(np.concatenate([logits, *features], 2), marks)
        return np.reshape(weights, (2, -1)) / scale

    nearness = np.stack([np.interp(seconds[rows], SECONDS, row) for row in np.eye(len(SECONDS))], 1)
    return fit(nearness) - fit(np.ones((len(marks), 1)))


def fit_question(calls: Sequence[Call]) -> float:
    """Returns the weight of a question mark against a full stop at a change of speaker."""
    turns = [(call, call.pauses.end_turns(call.sample.words)) for call in calls]
    logits = np.vstack([call.logits[rows, PERIOD:] for call, rows in turns])
    asks = [int(call.sample.marks[row] == QUESTION) for call, rows in turns for row in rows]
    features = np.stack([logits, np.broadcast_to([0, 1], logits.shape)], 2)
    scale, weight = logistic_regression(features, np.array(asks))
    return float(weight / scale)


def score(calls: Sequence[Call], biases: Sequence[np.ndarray]) -> tuple[float, float]:
    """Returns the marks' F1, and how many marks in 100 words a person must add, drop or change."""
    logits = np.vstack([call.logits for call in calls])
    got = (logits + np.vstack(biases)[:, : len(MARKS)]).argmax(1)
    ends = np.array([not word.following for call in calls for word in call.sample.words])
    got[ends & (got != QUESTION)] = PERIOD
    true = np.concatenate([call.sample.marks for call in calls])
    correct = np.count_nonzero((got == true) & (true != NONE))
    f1 = 200 * correct / (np.count_nonzero(got) + np.count_nonzero(true))
    return f1, 100 * np.mean(got != true)


def score_weights(calls: Sequence[Call], weights: PauseWeights) -> tuple[float, float]:
    return score(calls, [call.pauses.bias(call.sample.words, weights) for call in calls])


def score_offset(calls: Sequence[Call], offset: float) -> tuple[float, float]:
    """Scores calls without their times, and with `offset` added to the logit of every mark."""
    bias = offset * (IS_COMMA | IS_END)
    return score(calls, [np.broadcast_to(bias, call.logits.shape) for call in calls])


def merit(scores: tuple[float, float]) -> float:
    """Weighs F1 against edits. A point of F1 is about a third of an edit in 100 words."""
    return scores[0] - 3 * scores[1]


def fit_weights(by_model: Sequence[Sequence[Call]]) -> PauseWeights:
    """Returns the mean of the models' weights, with half of the offset that serves them best.

    The whole offset suits these calls, which have few commas, and costs marks in other speech.
    """
    comma, sentence_end = np.mean([fit_pauses(calls) for calls in by_model], 0).round(1).tolist()
    question = round(float(np.mean([fit_question(calls) for calls in by_model])), 1)
    choices = [
        PauseWeights(SECONDS, tuple(comma), tuple(sentence_end), offset, question)
        for offset in OFFSETS.tolist()
    ]
    best = max(choices, key=lambda w: sum(merit(score_weights(calls, w)) for calls in by_model))
    best = best._replace(offset=best.offset / 2)
    fillers = [best._replace(filler=weight) for weight in FILLER_WEIGHTS]
    return max(fillers, key=lambda w: sum(merit(score_weights(calls, w)) for calls in by_model))


def load_calls(samples: dict[str, Sample], model: str, cache: Path) -> dict[str, Call]:
    """Runs a model on the samples, unless the folder `cache` has its logits from an earlier run."""
    if not (path := cache / f"{model}.npz").exists():
        punctuator = Punctuator(model, threads=1)
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **{name: mark_logits(punctuator, s.words) for name, s in samples.items()})
    logits = np.load(path)
    return {n: Call(s, TrackText(s.segments).pauses, logits[n]) for n, s in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timed_words", type=Path)
    parser.add_argument("cache", type=Path)
    args = parser.parse_args()
    samples = read_samples(args.timed_words)
    seen = [name for name in samples if name != UNSEEN_CALL]
    models = {model: load_calls(samples, model, args.cache) for model in MODELS}
    fitting = {model: [calls[name] for name in seen[::2]] for model, calls in models.items()}
    weights = fit_weights(list(fitting.values()))
    print(*(f"{name}={value}," for name, value in weights._asdict().items()), sep="\n")

    print("\n| model | calls | words | no times | the offset alone | with times | fitted again |")
    print("|---" * 7 + "|")
    for model, calls in models.items():
        for title, names in ((f"{len(seen[1::2])} others", seen[1::2]), ("unseen", [UNSEEN_CALL])):
            own = [calls[name] for name in names]
            scores = (
                *(score_offset(own, o) for o in (0, WEIGHTS.offset)),
                *(score_weights(own, each) for each in (WEIGHTS, weights)),
            )
            cells = " | ".join(f"{f1:.1f}, {edits:.1f}" for f1, edits in scores)
            print(f"| `{model}` | {title} | {sum(len(c.logits) for c in own):,} | {cells} |")


if __name__ == "__main__":
    main()
