"""Wraps a cue's prose, with its markup, in as few and as even lines as will hold it."""

import math
from itertools import accumulate

from onnxpipe.formats.breaks import break_cost
from onnxpipe.formats.documents.prose import Markup, Prose, Role, has_role, merged
from onnxpipe.formats.scripts import chunks, width

_LINE, _UNEVEN, _BREAK_SHARE = 1000.0, 12.0, 0.6  # Costs, on the scale of `break_cost`.


def shown(part: str | Markup) -> str:
    """What a viewer sees of a part, with no place to break inside a protected span."""
    if isinstance(part, str):
        return part
    return "" if part.role in (Role.OPEN, Role.CLOSE) else "x" * math.ceil(width(part.raw))


def _breaks(text: str, limit: int) -> list[int]:
    """The offsets at which new lines begin. A word wider than the limit has a line to itself."""
    spans = chunks(text)
    edges = [0.0, *accumulate(map(width, text))]
    best: list[tuple[float, int]] = [(0.0, 0)]
    for j, (start, stop) in enumerate(spans, 1):
        own = break_cost(text[start:stop], text[slice(*spans[j])], 0) if j < len(spans) else 0
        options: list[tuple[float, int]] = []
        for i in range(j - 1, -1, -1):
            if (size := edges[stop] - edges[spans[i][0]]) > limit + 1e-6 and options:
                break
            options.append((best[i][0] + _LINE + _UNEVEN * (size / limit) ** 2, i))
        cost, first = min(options)
        best.append((cost + _BREAK_SHARE * own, first))
    starts, last = [], len(spans)
    while last := best[last][1]:
        starts.append(spans[last][0])
    return starts[::-1]


def _stripped(line: Prose) -> Prose:
    line = merged(line)
    if line and isinstance(line[0], str):
        line[0] = line[0].lstrip(" ")
    if line and isinstance(line[-1], str):
        line[-1] = line[-1].rstrip(" ")
    return line


def wrap(prose: Prose, limit: int) -> list[Prose]:
    """A closing tag stays with the words before it."""
    breaks = _breaks("".join(map(shown, prose)), limit)[::-1]
    lines: list[Prose] = [[]]
    cursor = 0
    for part in prose:
        end = cursor + len(shown(part))
        while breaks and isinstance(part, str) and breaks[-1] < end:
            size = max(0, breaks.pop() - cursor)
            lines[-1].append(part[:size])
            part, cursor = part[size:], cursor + size
            lines.append([])
        if breaks and breaks[-1] <= cursor and not has_role(part, Role.CLOSE):
            breaks.pop()
            lines.append([])
        lines[-1].append(part)
        cursor = end
    return [_stripped(line) for line in lines]
