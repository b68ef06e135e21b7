"""Reads the JSON of Amazon Transcribe's batch jobs.

Its times and confidences are strings, and each mark is an item of its own, with no times.
"""

from bisect import bisect_right
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from onnxpipe.formats.json_text import JsonObject, parse_objects
from onnxpipe.formats.recognisers.cloud import Maker
from onnxpipe.formats.recognisers.editing import Edit, applied
from onnxpipe.formats.recognisers.fields import best, child, first, get, label, objects, seconds
from onnxpipe.formats.recognisers.items import Item, Side, Span, join_marks, read_item
from onnxpipe.formats.recognisers.response import Response, no_transcript, start_of
from onnxpipe.lazy import lazy_re

_OPENING_MARKS = ("¿", "¡", "(", "[", "«", "“", "「", "『", "（")
_ID = lazy_re(r'"id"\s*:\s*(\d{1,9})(?![\d.eE])')
_IDS = lazy_re(r'"items"\s*:\s*\[(\s*+)([\d,\s]*\d)\s*\]')


def _span(entry: JsonObject) -> Span:
    return seconds(entry, "start_time"), seconds(entry, "end_time")


def _words(holder: JsonObject) -> list[Item]:
    items: list[tuple[Item, Side | None]] = []
    for entry in objects(holder, "items"):
        channel = label(entry, "channel_label") or label(holder, "channel_label")
        speaker = label(entry, "speaker_label")
        item = read_item(entry, ["content"], _span(entry), speaker, channel, best(entry))
        side: Side = "next" if item.text in _OPENING_MARKS else "previous"
        items.append((item, side if get(entry, "type") == "punctuation" else None))
    return join_marks(items)


def _add_speakers(results: JsonObject, words: list[Item]) -> None:
    """Labels words from `speaker_labels`, where older jobs alone say who speaks when."""
    is_list = isinstance(get(results, "speaker_labels"), list)  # There is one for each channel.
    turns: dict[str | None, list[tuple[Decimal, str]]] = {}
    for labels in (
        objects(results, "speaker_labels") if is_list else [child(results, "speaker_labels")]
    ):
        for segment in objects(labels, "segments"):
            for entry in [segment, *objects(segment, "items")]:
                start, speaker = _span(entry)[0], label(entry, "speaker_label")
                if start is not None and speaker:
                    channel = label(labels, "channel_label") if is_list else None
                    turns.setdefault(channel, []).append((start, speaker))
    for starts in turns.values():
        starts.sort()
    for word in words:
        if not word.speaker and (starts := turns.get(word.channel) or turns.get(None, [])):
            at = bisect_right(starts, start_of(word), key=lambda turn: turn[0])
            word.speaker = starts[max(at - 1, 0)][1]


def _channels(results: JsonObject) -> list[JsonObject]:
    return objects(child(results, "channel_labels"), "channels")


def _read_results(response: Response, results: JsonObject) -> None:
    by_channel = [word for channel in _channels(results) for word in response.hear(_words(channel))]
    listed = response.hear(_words(results), only_repeats=bool(by_channel))
    words, spoken = by_channel or listed, []
    _add_speakers(results, words)
    for segment in objects(results, "audio_segments"):
        span, channel = _span(segment), label(segment, "channel_label")
        if words:
            items = response.between(span, channel, label(segment, "transcript"))
            response.copy(segment, "transcript", items)
        else:
            speaker = label(segment, "speaker_label")
            items = response.hear_phrase(segment, "transcript", (), span, speaker, channel)
        spoken += items
    for alternative in map(best, objects(results, "segments")):
        repeats = response.hear(_words(alternative), only_repeats=True)
        response.copy(alternative, "transcript", repeats)
    whole = best(results, "transcripts")
    if words or spoken:
        response.copy(whole, "transcript", words, listed, spoken, sorted(words, key=start_of))
    else:
        response.hear_phrase(whole, "transcript")


def _read(response: Response, entries: list[JsonObject]) -> None:
    for number, entry in enumerate(entries, 1):
        if job := get(entry, "transcription_job"):
            link = "the transcript is the file at TranscriptFileUri"
            state = get(job, "failure_reason", "transcription_job_status")
            raise no_transcript(entry, link if state == "COMPLETED" else state)
        if not (results := child(entry, "results")):
            raise no_transcript(entry, get(entry, "failure_reason", "status") or "nothing")
        response.recording = label(entry, "job_name") or str(number)
        response.state_language(get(results, "language_code"))
        _read_results(response, results)


def _make_mark(word: JsonObject, mark: str) -> dict[str, Any]:
    """Makes a mark's item. It has its word's `id` until the items are renumbered."""
    content = {"confidence": "0.0", "content": mark}
    return (
        {key: word[key] for key in ["id"] if key in word}
        | {"type": "punctuation"}
        | ({"alternatives": [content]} if "alternatives" in word else content)
        | {key: word[key] for key in ("speaker_label", "channel_label") if key in word}
    )


def _new_ids(text: str, results: JsonObject) -> Iterator[Edit]:
    listed = objects(results, "items")
    by_channel = [item for channel in _channels(results) for item in objects(channel, "items")]
    ids: dict[int, list[int]] = {}  # An old id stands for a word and its new marks.
    for items in (listed, by_channel):
        found = [at for item in items if (at := _ID.search(text, *item.span))]
        places: dict[int, list[int]] = {}
        for number, at in enumerate(sorted(found, key=lambda at: int(at[1]))):
            places.setdefault(int(at[1]), []).append(number)
            yield at.span(1), str(number)
        ids = ids or places
    for segment in objects(results, "audio_segments"):
        if ids and (at := _IDS.search(text, *segment.span)):
            new = (str(number) for old in at[2].split(",") for number in ids.get(int(old), []))
            yield at.span(2), f",{at[1] or ' ' * (', ' in at[2])}".join(new)


def _renumber(text: str) -> str:
    """Numbers the items in order again, since `audio_segments` refers to them by number."""
    if not _ID.search(text):
        return text
    results = (child(entry, "results") for entry in parse_objects(text))
    return applied(text, (edit for each in results for edit in _new_ids(text, each)))


def _is_own(entry: dict[str, Any]) -> bool:
    results = get(entry, "results")
    return (
        isinstance(get(first(results, "transcripts"), "transcript"), str)
        or get(first(results, "items"), "type") == "pronunciation"
        or get(get(entry, "transcription_job"), "transcription_job_status") is not None
        or {"jobName", "accountId", "status"} <= {*entry}
    )


FORMAT = Maker(
    name="amazon",
    company="Amazon Transcribe",
    is_own=_is_own,
    read=_read,
    make_mark=_make_mark,
    mend=_renumber,
).format()
