"""Times as subtitle files write them."""

import re

from onnxpipe.errors import InputError

_TIME = re.compile(r"(?:(\d{1,7}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,9}))?")


def read_time(text: str) -> float:
    """Hours and the fraction may be missing, and the fraction may be short."""
    if not (found := _TIME.fullmatch(text.strip())):
        raise InputError(f"{text.strip()[:40]!r} isn't a time. Write it as in 00:01:02,500.")
    hours, minutes, seconds, fraction = found.groups("0")
    return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction}")


def write_time(seconds: float, point: str, digits: int = 3) -> str:
    whole, fraction = divmod(max(0, round(seconds * 10**digits)), 10**digits)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{fraction:0{digits}}"
