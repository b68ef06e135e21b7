"""Tells signs from speech. A sign is a cue that shows what is written in the picture."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from onnxpipe.lazy import lazy_re

POSITIONED = lazy_re(r"\\(?:pos|move)\(")
_MOVED = lazy_re(rf"{POSITIONED.pattern}|\\an[4-9]|\\a(?:[5-79]|1[01])(?!\d)")
_SLACK = 0.1  # In seconds. Neighbouring cues often overlap by a frame or two.


def among(
    texts: Sequence[str], spans: Sequence[tuple[float, float]], known: Sequence[bool]
) -> list[bool]:
    """Tells for each cue whether it is a sign.

    Besides the `known` ones, those are the cues that were moved from the bottom of the picture and
    show while someone speaks there. One with the very times of that speech is a second voice.
    A file that has nothing but signs is taken as speech.
    """
    moved = [bool(_MOVED.search(text)) for text in texts]
    speech = sorted(
        span for span, *flags in zip(spans, moved, known, strict=True) if not any(flags)
    )
    spoken = set(speech)
    moved = [is_moved and span not in spoken for is_moved, span in zip(moved, spans, strict=True)]
    starts, latest = [start for start, _ in speech], [0.0, *accumulate((e for _, e in speech), max)]
    found = [
        is_known or (is_moved and latest[bisect_left(starts, end - _SLACK)] > start + _SLACK)
        for (start, end), is_moved, is_known in zip(spans, moved, known, strict=True)
    ]
    return [False] * len(found) if all(found) else found
