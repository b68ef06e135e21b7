"""Turns a transcript's pauses and changes of speaker into a bias on the logits of its marks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.families.base.labels import SENTENCE_ENDS, Mark
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.punctuation.words import ScannedWord


class PauseWeights(NamedTuple):
    """What is added to the logits of marks. `python -m training.fit_pauses` fits such values.

    Attributes:
        seconds: Lengths of a pause. The weights are interpolated between them, and stay level
            after the last, so that a hesitation ends no sentence.
        comma: The weight of a comma, for a pause of each length.
        sentence_end: The same for a mark that ends a sentence.
        offset: The weight of every mark between words whose pauses are known. Pauses find marks
            that a model would otherwise have to guess at, so fewer guesses are needed.
        question: The weight of a question mark against a full stop, before another speaker.
        filler: The weight of a comma where a filler has been dropped, since speakers hesitate
            between clauses. A mark that ends a sentence gets half of it.
    """

    seconds: Sequence[float]
    comma: Sequence[float]
    sentence_end: Sequence[float]
    offset: float
    question: float
    filler: float = 0.0


WEIGHTS = PauseWeights(
    seconds=(0.0, 0.05, 0.25, 0.5, 1.0),
    comma=(-0.7, 0.3, 0.8, 1.4, 1.4),
    sentence_end=(-1.4, -0.2, 0.8, 1.3, 3.4),
    offset=-0.75,
    question=1.3,
    filler=2.0,
)
# Some recognisers stretch most words to the next, and then the lack of a pause says nothing. Trust
# in it grows from none to full between these shares of words that a pause follows.
_SHARES_WITH_A_PAUSE = (0.04, 0.1)
_SHORTEST_PAUSE = 0.1  # In seconds.
_ENOUGH_GAPS = 10  # To tell what a usual gap is.
# Editors move cues' times for reading, so the gaps between cues say less than those between words.
_CUE_WEIGHT, _SHORTEST_CUE_GAP = 0.5, 0.15
# Matches an ellipsis after which the sentence goes on, up to the word that it goes on with.
_ELLIPSIS = lazy_regex(r"(?:\.\.\.|…)[\s\"'“‘«]{0,4}(?=\p{Ll})")
_ENDS_SENTENCE = np.array([mark in SENTENCE_ENDS for mark in Mark])
_FILLER_SHARES = 0.5 * _ENDS_SENTENCE + [mark == Mark.COMMA for mark in Mark]
_ONLY_SENTENCE_ENDS = np.where(_ENDS_SENTENCE, 0, -np.inf)
# A timed word, or a segment without any: its offsets in the text, its times, and which it is.
_UNIT = np.dtype([("at", int), ("stop", int), ("start", float), ("end", float), ("word", bool)])


class Pauses:
    """The pauses and changes of speaker in one track of a transcript.

    Args:
        text: The track as one text.
        segments: Its segments.
        starts: The offset of each segment in the text.
        located: What `locate_words` yields for each segment.
    """

    def __init__(
        self,
        text: str,
        segments: Sequence[Segment],
        starts: Sequence[int],
        located: Sequence[Sequence[tuple[int, int, int]]],
    ) -> None:
        units = [(-1, -1, 0.0, 0.0, False)]  # This one stands before any untimed opening.
        for segment, at, found in zip(segments, starts, located, strict=True):
            words = segment.words
            units += [(at + a, at + b, words[i].start, words[i].end, True) for i, a, b in found]
            if not found and segment.start is not None:
                units.append((at, at + len(segment.text), *segment.span, False))
        self._units = np.array(units, _UNIT)
        self._unit_starts = self._units["at"].copy()
        durations = self._units["end"] - self._units["start"]
        self._spoken = np.cumsum(durations)  # The time that all units up to each one take.
        before, after = self._units[:-1], self._units[1:]
        gaps = (after["start"] - before["end"])[before["word"] & after["word"]]
        # Some recognisers leave a gap after every word, and only what exceeds that is a pause.
        self._usual_gap = max(0.0, float(np.median(gaps))) if len(gaps) >= _ENOUGH_GAPS else 0.0
        share = np.count_nonzero(gaps > self._usual_gap + _SHORTEST_PAUSE) / max(len(gaps), 1)
        self._trust = np.interp(share, _SHARES_WITH_A_PAUSE, (0, 1))
        self._continuing = {found.end() for found in _ELLIPSIS.finditer(text)}
        self._turn_ends = {
            at + len(segment.text)
            for segment, following, at in zip(segments, segments[1:], starts, strict=False)
            if segment.speaker != following.speaker
        }

    def measure(self, words: Sequence[ScannedWord]) -> tuple[Array, Array, Array]:
        """Measures the time from each word to the next.

        A dropped filler counts as a part of the pause. The time of any other word between the two
        doesn't, such as a stutter or one that the recogniser missed.

        Returns:
            The seconds, which are NaN where they aren't known; whether both words have times of
            their own; and whether they are parts of one timed word, as in Chinese.
        """
        offsets = [(w.start, w.end, w.until, bool(w.following), w.hesitates) for w in words]
        start, end, until, continues, hesitates = np.array(offsets, int).reshape(-1, 5).T
        first, last = (self._unit_starts.searchsorted(at, "right") - 1 for at in (end - 1, until))
        before, after = self._units.take(first), self._units.take(last)
        timed = (continues > 0) & (start < before["stop"]) & (until < after["stop"])
        apart, are_words = before["at"] != after["at"], timed & before["word"] & after["word"]
        speech = (self._spoken[last - 1] - self._spoken[first]) * (are_words & (hesitates == 0))
        seconds = np.where(timed & apart, after["start"] - before["end"] - speech, np.nan)
        return (
            seconds - self._usual_gap * are_words,
            are_words & apart,
            are_words & ~apart & (end == until),
        )

    def end_turns(self, words: Sequence[ScannedWord]) -> list[int]:
        """Returns the indices of the words after which the speaker changes."""
        ends = self._turn_ends
        return [row for row, word in enumerate(words) if not word.following and word.until in ends]

    def bias(self, words: Sequence[ScannedWord], weights: PauseWeights = WEIGHTS) -> Array:
        """Returns a logit bias for the mark after each word, in the shape [words, marks].

        No mark is allowed inside one of the transcript's own words, or at an ellipsis that
        continues its sentence.
        """
        seconds, between_words, inside = self.measure(words)
        trust, seconds = self._trust * between_words, np.fmax(seconds, 0)
        strength = np.where(
            between_words,
            np.maximum(trust, seconds > _SHORTEST_PAUSE),
            _CUE_WEIGHT * (seconds > _SHORTEST_CUE_GAP),
        )
        comma, sentence_end = (
            (strength * np.interp(seconds, weights.seconds, row) + trust * weights.offset)[:, None]
            for row in (weights.comma, weights.sentence_end)
        )
        bias = np.where(_ENDS_SENTENCE, sentence_end, comma)
        bias += np.outer([weights.filler * word.hesitates for word in words], _FILLER_SHARES)
        if self._continuing:
            inside |= [bool(word.following) and word.until in self._continuing for word in words]
        bias[inside] = -np.inf
        bias[:, Mark.NONE] = 0
        for row in self.end_turns(words):
            bias[row], bias[row, Mark.QUESTION] = _ONLY_SENTENCE_ENDS, weights.question
        return bias
