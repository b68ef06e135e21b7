"""Clears a cue of the tags and lines that its lost words have left empty."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from onnxpipe.formats.transcripts.markup import CLOSING, OPENING, depths
from onnxpipe.lazy import lazy_re

STAMP = lazy_re(r"[<\[] ?\d+:[\d:.,]+ ?[>\]]")  # A word's time in WebVTT or LRC.
_END = lazy_re(r"""\send\s*=\s*(?:"[^"]*"|'[^']*')""")
_BEGIN = lazy_re(r"\sbegin\s*=")
_LENGTH = lazy_re(r"\s(?:end|dur)\s*=")
_RUBY = lazy_re(r"""(?i)<ruby|.*ruby\s*=\s*["']container""")
_LINE_CODE = lazy_re(r"\{[a-z]:[^{}]*\}|/")  # In MicroDVD, these style just their own line.
_SPAN_REACH = 1000  # How many cells back the first of several merged words is looked for.


@dataclass(slots=True)
class Spot:
    """Holds one cell of a cue whose words have been changed.

    Attributes:
        raw: How it is spelled now.
        has_text: Whether it shows more than a space now.
        was: The character that it showed, `\\n` for a line break, or "" for markup.
        is_label: Whether it shows a part of a speaker's name.
    """

    raw: str
    has_text: bool = False
    was: str = ""
    is_label: bool = False


def extend_span(raws: list[str], place: int) -> None:
    """Gives the end of TTML's timed span around a merged word to the span that took the word."""
    end = None
    for at in range(place - 1, max(-1, place - _SPAN_REACH), -1):
        if not raws[at].startswith("<"):
            if end is None and raws[at].strip():
                return
        elif found := _END.search(raws[at]):
            if end is not None:
                raws[at] = raws[at].replace(found[0], end)
                if _has_text_before(raws, at, place):
                    return
            end = end or found[0]


def _has_text_before(raws: list[str], start: int, stop: int) -> bool:
    return any(raw.strip() and not raw.startswith("<") for raw in raws[start:stop])


def _drop_empty_pairs(spots: list[Spot]) -> None:
    """Drops each pair of tags that had text between them and has none now."""
    has = [0, *accumulate(spot.has_text or spot.is_label for spot in spots)]
    had = [0, *accumulate(bool(spot.was.strip()) for spot in spots)]
    opened: dict[str, list[int]] = defaultdict(list)
    for place, spot in enumerate(spots):
        if spot.was or len(spot.raw) < 3:
            continue
        if tag := OPENING.match(spot.raw):
            opened[(tag[1] or tag[2]).lower()].append(place)
        elif (tag := CLOSING.match(spot.raw)) and (starts := opened[(tag[1] or tag[2]).lower()]):
            start = starts.pop()
            opening = spots[start].raw
            # The spans that follow one in a sequence count their times from its end.
            is_relied_on = _LENGTH.search(opening) and not _BEGIN.search(opening)
            if has[place] == has[start] and had[place] > had[start] and not is_relied_on:
                inner = spots[start:place] if _RUBY.match(opening) else [spots[start]]
                for each in [*inner, spot]:
                    each.raw = each.raw if each.was.isspace() else ""


def _drop_empty_lines(spots: list[Spot]) -> None:
    """Joins each emptied line's tags to the line before or after it."""
    breaks = [-1, *(place for place, spot in enumerate(spots) if spot.was == "\n"), len(spots)]
    lines = [spots[a + 1 : b] for a, b in pairwise(breaks)]
    filled = [any(spot.has_text for spot in line) for line in lines]
    lost = [any(spot.was.strip() for spot in line) for line in lines]
    nesting = depths(spot.raw for spot in spots) if any(lost) else []
    for is_emptied, group in groupby(range(len(lines)), lambda row: lost[row] and not filled[row]):
        if not is_emptied:
            continue
        rows = list(group)
        inside = [spot for row in rows for spot in lines[row]]
        for spot in inside:
            is_idle = spot.raw.isspace() or _LINE_CODE.fullmatch(spot.raw)
            spot.raw = "" if is_idle and not spot.is_label else spot.raw
        around = breaks[rows[0] : rows[-1] + 2]
        if rows[0] == 0 or rows[-1] == len(lines) - 1:
            keep = None
        elif any(spot.is_label for spot in inside) or not filled[rows[0] - 1]:
            keep = around[0]
        else:
            keep = min(around, key=nesting.__getitem__) if filled[rows[-1] + 1] else around[-1]
        for place in around:
            if place != keep and 0 <= place < len(spots):
                spots[place].raw = ""


def tidied(spots: list[Spot], *, last_time_ends_cue: bool) -> str:
    """Spells a cue without its emptied tags and lines.

    With `last_time_ends_cue`, as in LRC, a dropped word's time must not come to stand last.
    """
    if last_time_ends_cue:
        ending = (s for s in reversed(spots) if s.was.strip() or STAMP.fullmatch(s.raw))
        for spot in reversed(spots) if next(ending).was else ():
            if spot.has_text:
                break
            spot.raw = "" if STAMP.fullmatch(spot.raw) else spot.raw
    _drop_empty_pairs(spots)
    _drop_empty_lines(spots)
    return "".join(spot.raw for spot in spots)
