"""Reads TTML's time expressions, whose frames and ticks depend on the document's parameters."""

import re
from collections.abc import Mapping

from onnxpipe.formats.transcripts.clock import read_time
from onnxpipe.lazy import lazy_re

_NUMBER = r"\d{1,18}(?:\.\d{1,18})?"
_OFFSET = lazy_re(rf"({_NUMBER}) ?(h|ms|m|s|f|t|)")
_FRAMES = lazy_re(r"(\d{1,5}):(\d\d):(\d\d)[:;](\d{1,3})(?:\.(\d{1,9}))?")
_CLOCK = lazy_re(r"(?:\d{1,5}:)?\d\d?:\d\d?(?:[.,]\d{1,9})?")
_LATEST = 1e9


def _positive(text: str, default: float) -> float:
    number = float(text) if re.fullmatch(_NUMBER, text.strip()) else 0.0
    return number or default


class Clock:
    """Turns time expressions into seconds, by the `ttp:` parameters of the root element."""

    def __init__(self, parameters: Mapping[str, str]) -> None:
        above, below, *_ = [*parameters.get("frameRateMultiplier", "").split(), "", ""]
        self._nominal = _positive(parameters.get("frameRate", ""), 30)
        self._rate = self._nominal * _positive(above, 1) / _positive(below, 1)
        self._sub_frames = _positive(parameters.get("subFrameRate", ""), 1)
        ticks = self._rate * self._sub_frames if "frameRate" in parameters else 1
        ticks = _positive(parameters.get("tickRate", ""), ticks)
        self._units = {"h": 3600, "m": 60, "s": 1, "": 1, "ms": 0.001}
        self._units |= {"f": 1 / self._rate, "t": 1 / ticks}
        self._is_smpte = parameters.get("timeBase") == "smpte"
        self._drop_mode = parameters.get("dropMode")

    def _with_frames(self, found: re.Match[str]) -> float:
        """Returns the seconds in a clock time that ends in frames.

        An SMPTE timecode only labels a frame. At 29.97 frames a second it falls behind the clock,
        unless it drops some labels.
        """
        hours, minutes, seconds, frames, sub_frames = map(int, found.groups("0"))
        minutes += 60 * hours
        seconds += 60 * minutes
        if len(found[4]) == 3 and self._nominal <= 100:  # Some programs put milliseconds here.
            return seconds + frames / 1000
        count = frames + sub_frames / self._sub_frames
        if not self._is_smpte:
            return seconds + count / self._rate
        if self._drop_mode == "dropNTSC":
            count -= 2 * (minutes - minutes // 10)
        elif self._drop_mode == "dropPAL":
            count -= 4 * (minutes // 2 - minutes // 20)
        return (seconds * self._nominal + count) / self._rate

    def seconds(self, expression: str) -> float | None:
        """Returns the seconds in a time expression, or None if it isn't one."""
        expression = expression.strip()
        if found := _OFFSET.fullmatch(expression):
            seconds = float(found[1]) * self._units[found[2]]
        elif found := _FRAMES.fullmatch(expression):
            seconds = self._with_frames(found)
        elif _CLOCK.fullmatch(expression):
            seconds = read_time(expression)
        else:
            return None
        return seconds if 0 <= seconds < _LATEST else None
