"""Groups segments into speakers' turns, and joins each turn's text without losing its times."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from onnxpipe.formats.breaks import ends_sentence
from onnxpipe.formats.scripts import space_between
from onnxpipe.formats.transcripts.segments import Segment, by_track, locate_words
from onnxpipe.formats.transcripts.tokens import TURN
from onnxpipe.lazy import lazy_regex

_TAG = lazy_regex(r" ?(?<!\S)<[^<>\s]+>(?=\p{P}*(?!\S))")
_OPENS_A_TURN = lazy_regex(TURN)


def turns(
    segments: Sequence[Segment], rests: Callable[[Segment, Segment], bool] | None = None
) -> Iterator[list[Segment]]:
    """Groups segments, with a new group for each track, speaker, sign or dictated paragraph.

    One also begins between two segments for which `rests` is true.
    """
    for indices in by_track(segments).values():
        group: list[Segment] = []
        for segment in (segments[index] for index in indices):
            if group and (
                segment.speaker != group[-1].speaker
                or segment.sign
                or group[-1].sign
                or segment.break_before.count("\n") > 1
                or (rests and rests(group[-1], segment))
            ):
                yield group
                group = []
            group.append(segment)
        yield group


def spoken(segment: Segment) -> str:
    """Returns a segment's text without the tags that a recogniser gave as words, like `<unk>`."""
    has_tags = "<" in segment.text and any(_TAG.match(word.text) for word in segment.words)
    return _TAG.sub("", segment.text).lstrip(" ,.") if has_tags else segment.text


@dataclass
class TurnText:
    """Holds the running text of a turn, and when its parts are spoken.

    Attributes:
        text: The text, with `\\n` wherever a new line is meant.
        offsets: Where each timed word begins in it, or each line of a segment without such words.
        times: For each of `offsets`, the start, the end and the length in characters.
        line_starts: Where each line of a segment begins.
    """

    text: str = ""
    offsets: list[int] = field(default_factory=list)
    times: list[tuple[float, float, int]] = field(default_factory=list)
    line_starts: set[int] = field(default_factory=set)

    def pause_before(self, start: int, stop: int) -> float:
        """Returns the seconds of silence before the word from `start` to `stop`."""
        at = bisect_left(self.offsets, start)
        if not 0 < at < len(self.offsets) or self.offsets[at] >= stop:
            return 0.0
        return max(0.0, self.times[at][0] - self.times[at - 1][1])

    def time_at(self, start: int, stop: int) -> float | None:
        """Returns when the text from `start` to `stop` begins. A line's time is shared evenly."""
        if not self.offsets:
            return None
        first = next((at for at in range(start, stop) if self.text[at].isalnum()), start)
        at = max(0, bisect_right(self.offsets, first) - 1)
        began, ended, size = self.times[at]
        return began + (ended - began) * min(1.0, max(0, start - self.offsets[at]) / size)


def _timed_lines(segment: Segment) -> Iterator[tuple[str, list[tuple[int, float, float, int]]]]:
    """Yields a segment's lines, each with the offset, start, end and length of its timed parts."""
    text = spoken(segment)
    if segment.start is None:
        yield from ((line, []) for line in text.splitlines())
        return
    if text != segment.text:
        kept = [word for word in segment.words if not _TAG.match(word.text)]
        segment = replace(segment, text=text, words=kept)
    words, located = segment.words, list(locate_words(segment)) if text else []
    starts, cursor = [start for _, start, _ in located], 0
    pace = (segment.span[1] - segment.span[0]) / max(1, len(text))
    for line in text.split("\n"):
        stop = cursor + len(line)
        own = located[bisect_left(starts, cursor) : bisect_left(starts, stop)]
        parts = [(a - cursor, words[i].start, words[i].end, b - a) for i, a, b in own]
        whole = 0, segment.span[0] + pace * cursor, segment.span[0] + pace * stop, len(line)
        yield line, parts or [whole]
        cursor = stop + 1


def turn_texts(group: Sequence[Segment]) -> Iterator[TurnText]:
    """Yields the text of a group from `turns`, split where the text itself shows a new paragraph.

    That is at a blank line of plain text, and at a dash or `>>` for another speaker in a cue. A
    cue's line breaks are only layout, and so are those of plain text before a small letter.
    """
    turn, size = TurnText(), 0
    parts: list[str] = []
    for segment in group:
        is_plain = segment.start is None
        for row, (line, timed) in enumerate(_timed_lines(segment)):
            blank, last = not line.strip(), parts[-1] if parts else ""
            opens = _OPENS_A_TURN.match(line) and (line.startswith(">>") or ends_sentence(last))
            if parts and (blank if is_plain else opens):
                yield replace(turn, text="".join(parts))
                turn, size, parts, last = TurnText(), 0, [], ""
            if blank:
                continue
            line = line.strip() if is_plain else line.rstrip()
            is_meant = (is_plain and not line[0].islower()) if row else segment.break_before
            gap = "\n" if last and is_meant else space_between(last, line)
            size += len(gap)
            turn.line_starts.add(size)
            turn.offsets += [size + part[0] for part in timed]
            turn.times += [part[1:] for part in timed]
            parts += [gap, line]
            size += len(line)
    yield replace(turn, text="".join(parts))
