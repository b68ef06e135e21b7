"""Reads and writes times as subtitle files spell them."""

from onnxpipe.errors import InputError
from onnxpipe.lazy import lazy_re

_TIME = lazy_re(r"(?:(\d{1,7}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,9}))?")


def read_time(text: str) -> float:
    """Returns the seconds in a time such as `00:01:02,500`.

    The hours and the fraction may be missing, and the fraction may be short.
    """
    if not (found := _TIME.fullmatch(text.strip())):
        raise InputError(f"{text.strip()[:40]!r} isn't a time. Write it as in 00:01:02,500.")
    hours, minutes, seconds, fraction = found.groups("0")
    return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction}")


def write_time(seconds: float, point: str, digits: int = 3) -> str:
    """Spells seconds as in `00:01:02,500`, with `point` before a fraction of `digits` digits."""
    whole, fraction = divmod(max(0, round(seconds * 10**digits)), 10**digits)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{fraction:0{digits}}"
