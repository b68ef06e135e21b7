"""Reads and writes MicroDVD, which has a cue on each line and counts time in frames."""

import re
from collections import Counter
from collections.abc import Sequence

from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.subtitles.assembly import (
    BACKWARDS,
    GUESSED,
    OUTSIDE,
    Cue,
    Frame,
    Piece,
    Problems,
    assemble,
)
from onnxpipe.formats.subtitles.cells import (
    HTML_STYLE,
    Cell,
    scan,
    with_html_styles,
    without_joiner,
)
from onnxpipe.formats.transcripts.markup import JOINER, Dialect
from onnxpipe.formats.transcripts.parsed import ParsedFile
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

ASSUMED_RATE, WRITTEN_RATE = 23.976, 25
_CODE = r"\{[A-Za-z]:[^{}<>|]*\}"
# A code in lower case styles one whole line. Until a cue's lines are settled, it is a pair of tags
# around its words instead, such as `<code {y:i}>` and `</code>`, or `<yi {y:i}>` and `</yi>`.
_PAIR = lazy_re(rf"(</(?:code|y[ibu])>|<(?:code|y[ibu]) (?:/|{_CODE})+>)")
MICRODVD = Dialect(
    lazy_re(
        rf"(?P<escaped>[<{{¦]{JOINER}|{JOINER}/)|(?P<hidden>{_CODE})|{_PAIR.pattern}|{HTML_STYLE}"
    ),
    lambda spelling: without_joiner(spelling).replace("¦", "|"),
    str.maketrans({"<": f"<{JOINER}", "{": f"{{{JOINER}", "|": f"¦{JOINER}"}),
    ("<y{0} {{y:{0}}}>", "</y{0}>"),
    "|",
)
_IDLE_JOINER = lazy_re(rf"(?<=[<{{]){JOINER}(?![A-Za-z]:|/?(?i:[ibus]>|font|code|y[ibu]))")
_FRAMES = lazy_re(r"\s*\{ ?(\d{1,9}) ?\} ?\{ ?(\d{0,9}) ?\}")
_DAMAGED_FRAMES = lazy_re(r"\s*(?:\{?[\w.-]*+\}|\{[\d.-]++){0,2}")
_RATE = lazy_re(r"\s*\{[01]\}\{[01]?\}\s*([1-9]\d{0,3}(?:[.,]\d+)?)\s*(?i:fps\s*)?")
_DEFAULTS = lazy_re(r"(?i)\s*\{default\}")
_LINE_CODES = lazy_re(rf"(?:\s*{_CODE})*+/?")


def _style(codes: str, letter: str) -> str:
    """Returns the emphasis that the codes `{y:…}` or `{Y:…}` set, as `letter` says."""
    values = "".join(re.findall(rf"\{{{letter}:([^{{}}]*)\}}", codes)).lower()
    return "".join(each for each in "ibu" if each in values)


def _cells(content: str, style: str) -> list[Cell]:
    """Returns a cue's cells. `style` is the emphasis of the whole file."""
    cells, style = [], style + _style(content, "Y")
    for place, line in enumerate(content.split("|")):
        head = found[0] if (found := _LINE_CODES.match(line)) else ""
        slash = "/" * head.endswith("/")
        codes = "".join(code for code in re.findall(_CODE, line) if code[1].islower()) + slash
        line_style = style + _style(line, "y") + "i" * len(slash)
        cells += [Cell("|", "\n")] * bool(place) + [Cell("", tag=f"<code {codes}>")] * bool(codes)
        for cell in scan(head.removesuffix("/"), MICRODVD):
            cells.append(Cell(cell.raw, stays=cell.raw[1:2].isupper()))
        cells += [Cell(slash)] * len(slash)
        for cell in scan(line[len(head) :], MICRODVD):
            stays = cell.raw.startswith("{") and cell.raw[1:2].isupper()
            cells.append(cell._replace(style=line_style, stays=stays))
        cells += [Cell("", tag="</code>")] * bool(codes)
    return with_html_styles(cells)


def _join(lines: Sequence[str]) -> str:
    """Joins a cue's lines. Each gets the codes whose tags surround most of its text."""
    written = []
    opened: dict[str, str] = {}
    for line in lines:
        parts = _PAIR.split(line)
        sizes: Counter[str] = Counter()
        for place, part in enumerate(parts):
            if not place % 2:
                sizes.update(dict.fromkeys(opened.values(), len(part)))
            elif part.startswith("</"):
                opened.pop(part[2:-1], None)
            else:
                name, _, codes = part[1:-1].partition(" ")
                opened[name] = codes
        text = _IDLE_JOINER.sub("", "".join(parts[::2])).strip()
        codes = "".join(codes for codes, size in sizes.items() if 2 * size > len(text))
        codes = re.sub(r"(?<=\{y:[ibu])\}\{y:([ibu])(?:\}\{y:([ibu]))?", _merged, codes)
        written.append(codes + JOINER * text.startswith("/") + text)
    return "|".join(written)


def _merged(found: re.Match[str]) -> str:
    """Spells further styles as a part of the first one's code, since players read only one."""
    return "".join(f",{letter}" for letter in found.groups() if letter)


def read(text: str) -> ParsedFile:
    """Parses a MicroDVD file, whose first cue may state the frame rate."""
    pieces: list[Piece] = []
    problems: Problems = []
    rate, style = 0.0, ""
    for number, line in enumerate(text.split("\n"), 1):
        pieces.append("\n" * (number > 1))
        if not rate and (stated := _RATE.fullmatch(line)):
            rate = float(stated[1].replace(",", "."))
            pieces.append(line)
        elif found := _FRAMES.match(line):
            if not rate:
                rate = ASSUMED_RATE
                advice = "For another, put a line such as {1}{1}25 at the top."
                problems.append(
                    (number, f"No frame rate is stated, so {rate} is assumed. {advice}")
                )
            start, end = (round(int(n) / rate, 3) if n else None for n in found.groups())
            problems += [(number, BACKWARDS)] if end and start and end < start else []
            cells = _cells(line[found.end() :], style)
            pieces += [found[0], Cue(start, end, cells, _join, frame=Frame(2))]
        elif _DEFAULTS.match(line) or not line.strip(" \t\x1a"):
            style += _style(line, "[yY]")
            pieces.append(line)
        elif (damaged := _DAMAGED_FRAMES.match(line)) and (damaged[0].strip() or rate):
            problems.append((number, GUESSED))
            cells = _cells(line[damaged.end() :], style)
            pieces += [damaged[0], Cue(None, None, cells, _join, frame=Frame(2))]
        else:
            problems.append((number, OUTSIDE))
            pieces.append(line)
    return assemble(pieces, MICRODVD, problems)


def write(cues: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns a MicroDVD file of cues, with a first line that states its frame rate."""
    parts = [f"{{1}}{{1}}{WRITTEN_RATE:.3f}\n"]
    for segment, lines in cues:
        start, end = (max(0, round(time * WRITTEN_RATE)) for time in segment.span)
        parts.append(f"{{{start}}}{{{end}}}{_join(lines)}\n")
    return "".join(parts)


def _recognises(sample: Sample) -> bool:
    """Recognises frame numbers at the start of most lines. One line may be a message's template."""
    cues = sum(bool(_FRAMES.match(line)) for line in sample.lines)
    if sample.suffix == ".sub" or _RATE.fullmatch(sample.lines[0] if sample.lines else ""):
        return bool(cues)
    starts = {found[1] for line in sample.lines if (found := _FRAMES.match(line))}
    return len(starts) >= 2 and 3 * cues >= 2 * len(sample.lines) and max(map(int, starts)) > 9


FORMAT = SubtitleFormat(
    name="microdvd",
    title="MicroDVD",
    extensions=(".sub",),
    aliases=("sub",),
    recognises=_recognises,
    read=read,
    dialect=MICRODVD,
    write_cues=write,
)
