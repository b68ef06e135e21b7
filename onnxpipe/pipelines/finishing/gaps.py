"""Takes dropped words out of a text, and mends the marks and spaces that stood around them."""

from collections.abc import Sequence
from itertools import takewhile

from onnxpipe.formats.scripts import word_set
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.finishing.rules import Rewrite
from onnxpipe.pipelines.punctuation.edits import Edit
from onnxpipe.pipelines.punctuation.words import ScannedWord

_MARKS, _PAUSES, _SPACES, _LINE_ENDS = ",.?!;:…-—", ",;:-—", " \t\xa0", "\r\n"
_PAIRS = ("()", '""', "“”", "„“", "«»")
# The marks after a word. French sets a space before some.
_TAIL = lazy_regex(r"(?:[ \xa0\u202f]?[?!;:,]|[.…—-])*")
_DASH = lazy_regex(r" (?:--?|[–—])(?= )")
_LONGEST_GAP = 64  # Only the ends of a longer gap are kept, so that a run of drops stays linear.
# At a sentence's start, these introduce nothing, so a comma after them was the filler's.
_NEEDS_MORE = word_set(
    """i we you he she it they the a an and but that this there if in our my ich wir und aber das
    je nous et mais le la yo y pero el ik en maar het de"""
)

# The characters between two words, each with its offset in the text.
_Gap = list[tuple[int, str]]


def _gap_after(word: ScannedWord) -> _Gap:
    offsets = word.gap_offsets or range(word.end, word.end + len(word.gap))
    return list(zip(offsets, word.gap, strict=False))


def _leading(gap: _Gap, characters: str) -> _Gap:
    return list(takewhile(lambda cell: cell[1] in characters, gap))


def _trailing(gap: _Gap, characters: str) -> _Gap:
    return _leading(gap[::-1], characters)


def _text(gap: _Gap) -> str:
    return "".join(char for _, char in gap)


def _own_marks(left: _Gap, right: _Gap) -> tuple[_Gap, _Gap]:
    """Returns the marks that end some words, and the brackets or dash that only they needed."""

    def marks(gap: _Gap) -> _Gap:
        return gap[: found.end()] if (found := _TAIL.match(_text(gap))) else []

    tail = marks(right)
    rest = right[len(tail) :]
    if _text(left[-1:] + rest[:1]) in _PAIRS:
        return tail + marks(rest[1:]), [left[-1], rest[0]]
    dash = _DASH.match(_text(rest))
    return tail, rest[: dash.end()] if dash and _text(left).endswith(f"{dash[0]} ") else []


def _spare_space(left: _Gap, right: _Gap, has_next: bool) -> _Gap:
    """Returns the white space that would be doubled, or would dangle, once the words are gone."""
    spaces = _leading(right, _SPACES)
    rest = right[len(spaces) :]
    if spaces and (rest[0][1] not in _LINE_ENDS if rest else has_next):
        return spaces
    before = _trailing(left, _SPACES)
    above = left[: len(left) - len(before)]
    if left and not _trailing(above, _LINE_ENDS):
        return before + spaces
    # The words had a line to themselves.
    own_end = _leading(rest, _LINE_ENDS)
    return before + spaces + (own_end or (_trailing(above, _LINE_ENDS) if not has_next else []))


def close_gap(
    before: ScannedWord | None,
    dropped: Sequence[ScannedWord],
    found: Rewrite,
    *,
    before_opens: bool,
) -> list[Edit]:
    """Returns the edits that delete words, and makes the word `before` lead to the one after them.

    Args:
        before: The word before them, or None if they open a paragraph.
        dropped: The words.
        found: What the rule has said of them.
        before_opens: Whether `before` opens a sentence. Then it may keep its comma, as in `Well,`.
    """
    first, last = dropped[0], dropped[-1]
    left, right = _gap_after(before) if before else [], _gap_after(last)
    tail, around = _own_marks(left, right)
    gone, mark = tail + around, found.mark
    right = [cell for cell in right if cell not in gone]
    if before and not before.ends_sentence:
        ending = _text(tail).lstrip(_PAUSES)
        if not mark and ending.strip() in (".", "?", "!") and not last.replaced:
            mark = ending  # The sentence ended with the dropped words, and now ends before them.
        introduces = before_opens and before.folded.partition("'")[0] not in _NEEDS_MORE
        is_set_off = found.is_aside and "," in _text(tail) and not introduces
        if mark.strip() or is_set_off or not last.following:
            commas = [cell for cell in _leading(left, _MARKS) if cell[1] in _PAUSES]
            gone += commas
            before.existing = before.existing.lstrip(_PAUSES) if commas else before.existing
    elif before and found.mark.strip() and not before.dictated:
        # A recogniser has guessed a mark where another was then dictated.
        gone += _leading(left, _MARKS)
        before.existing = ""
    left = [cell for cell in left if cell not in gone]
    if mark.isspace():
        gone += _trailing(left, _SPACES + _LINE_ENDS) + _leading(right, _SPACES + _LINE_ENDS)
    else:
        gone += _spare_space(left, right, bool(last.following))
    edits = [Edit(first.start, last.end, mark if mark.isspace() else "")]
    edits += [Edit(at, at + 1, "") for at, _ in gone if at >= 0]
    if before:
        before.hesitates |= found.is_aside and not tail and first.folded[0] not in "<["
        _rejoin(before, last, [cell for cell in left + right if cell not in gone], mark)
    return edits


def _rejoin(before: ScannedWord, last: ScannedWord, gap: _Gap, mark: str) -> None:
    """Gives the word before some dropped ones what is left between it and the next word."""
    before.until, before.following, before.linked = last.until, last.following, False
    before.before_turn = last.before_turn
    if len(gap) > 2 * _LONGEST_GAP:
        gap = gap[:_LONGEST_GAP] + gap[-_LONGEST_GAP:]
    before.gap_offsets, before.gap = [at for at, _ in gap], _text(gap)
    before.replaced = tuple(cell for cell in before.replaced if cell in gap)
    if mark:
        before.dictated += mark.strip("\n")
        before.existing += mark.replace("\n\n", "")  # The model ends a paragraph's last sentence.
        # This has no place in the text, but keeps later rules from reading across the mark.
        before.gap_offsets, before.gap = [-1, *before.gap_offsets], f"¶{before.gap}"
    if "\n\n" in mark:
        before.following = ""
