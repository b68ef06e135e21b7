"""Joins a transcript into running text, turns its pauses into a bias, and puts edits back."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

import regex

from onnxpipe.arrays import Array
from onnxpipe.formats.transcripts.segments import Segment, locate_words, unrelated
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.punctuation.edits import Edit, apply_edits
from onnxpipe.pipelines.punctuation.pauses import Pauses
from onnxpipe.pipelines.punctuation.rewording import Rewording
from onnxpipe.pipelines.punctuation.words import MASK, ScannedWord

_LONGEST_PAUSE = 10.0  # In seconds. No sentence crosses a longer pause.
_OPENING_ELLIPSIS = lazy_regex(r"(?:\A|\n\n|\n[-–—] ?)\W{0,2}(?:\.\.\.|…) ?(?=\p{Ll})(?!i\b)")
_SOUND_LABEL = lazy_regex(
    r"\([^()]{0,120}\)|\[[^\[\]]{0,120}\]|（[^（）]{0,60}）|【[^【】]{0,60}】"
)


class TrackText:
    """One track of a transcript as a single text, so that a sentence can run from cue to cue.

    Attributes:
        text: The segments' text, with labels such as `(applause)` masked in timed segments. A blank
            line parts two segments that no sentence may join.
        pauses: The track's pauses and changes of speaker.
    """

    def __init__(self, segments: Sequence[Segment], tokens: str | None = None) -> None:
        """Joins the segments. Labels that match the pattern `tokens` are left as words."""

        def masked(label: regex.Match[str]) -> str:
            return (
                label[0] if tokens and regex.fullmatch(tokens, label[0]) else MASK * len(label[0])
            )

        self._segments, self._starts, parts = segments, [], []
        self._located = [list(locate_words(segment)) for segment in segments]
        length = 0
        for segment, after in zip(segments, [*segments[1:], None], strict=False):
            self._starts.append(length)
            text = segment.text
            if segment.start is not None:
                text = _SOUND_LABEL.sub(masked, text)
            apart = after and unrelated(segment, after, _LONGEST_PAUSE)
            parts.append(text + ("\n\n" if apart else "\n"))
            length += len(parts[-1])
        self.text = "".join(parts)
        self.pauses = Pauses(self.text, segments, self._starts, self._located)

    def pause_bias(self, words: Sequence[ScannedWord]) -> Array:
        """Returns a logit bias for the mark after each word, in the shape [words, marks]."""
        return self.pauses.bias(words)

    def place_of(self, offset: int) -> tuple[float | None, str | None]:
        """Returns the time of the word at an offset, or else of its segment, and its track."""
        segment = self._segments[index := bisect_right(self._starts, offset) - 1]
        located = self._located[index]
        place = bisect_right(located, offset - self._starts[index], key=lambda each: each[1])
        return segment.words[located[place - 1][0]].start if place else segment.start, segment.track

    def _wanted(self, edits: Sequence[Edit]) -> list[Edit]:
        """Leaves out the capital of a turn that opens with an ellipsis, to take up a sentence."""
        resumed = {found.end() for found in _OPENING_ELLIPSIS.finditer(self.text)}
        return [e for e in edits if e.start not in resumed or e.text.lower() != self.text[e.start]]

    def reworded_segments(self, edits: Sequence[Edit], *, are_cues: bool) -> list[list[Segment]]:
        """Returns what each segment becomes under edits that may merge and drop words."""
        rewording = Rewording(self._segments, self._starts, self._located, self._wanted(edits))
        return rewording.segments(are_cues=are_cues)

    def edited_segments(self, edits: Sequence[Edit]) -> list[Segment]:
        """Returns copies of the segments, with new marks and case in their text and their words."""
        edits = sorted(self._wanted(edits), key=lambda edit: edit.stop)
        stops = [edit.stop for edit in edits]

        def edited(text: str, start: int) -> str:
            inside = edits[bisect_right(stops, start) : bisect_left(stops, start + len(text) + 1)]
            return apply_edits(text, inside, start)

        segments = []
        for segment, at, located in zip(self._segments, self._starts, self._located, strict=True):
            words = list(segment.words)
            for index, start, stop in located:
                old, word = segment.text[start:stop], words[index]
                if (new := edited(old, at + start)) != old:
                    words[index] = replace(word, text=_replace_in_word(word.text, old, new))
            segments.append(replace(segment, text=edited(segment.text, at), words=words))
        return segments


def _replace_in_word(word: str, old: str, new: str) -> str:
    """Replaces `old` with `new` in a timed word.

    The word may carry marks that its segment's text lacks. Then it keeps those, and gets no more.
    """
    at = max(0, word.lower().find(old.lower()))
    rest = word[at + len(old) :]
    opened = len(new) - len(new.lstrip("¿¡")) if old[:1] not in "¿¡" else 0
    new = new[: opened + len(old)] if rest.strip() else new
    return word[:at] + (new[opened:] if word[:at].strip() else new) + rest
