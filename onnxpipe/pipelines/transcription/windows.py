"""Transcribes one window of audio, and decides where the next one begins."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from onnxpipe.arrays import Floats
from onnxpipe.families.base.spectrogram import TICK, WINDOW
from onnxpipe.families.base.transcription import DecodedWindow, TranscriptionFamily, WindowRequest
from onnxpipe.pipelines.transcription.batching import Decoding
from onnxpipe.pipelines.transcription.language import UNSURE, LanguageVotes, window_languages
from onnxpipe.pipelines.transcription.segments import (
    WindowSegment,
    before_loop,
    distinct_words,
    drop_hallucinated_end,
    is_looping,
    is_repetitive,
    window_segments,
)
from onnxpipe.pipelines.transcription.voice_activity import TICKS_PER_SECOND, VoiceActivity

_TEMPERATURES = (0.0, 0.4, 0.8)
_FEWEST_ACTIVE_TICKS = 5  # Less voice activity than this can't be a word.
_LEAD_TICKS = TICKS_PER_SECOND // 2  # The silence to leave before a word.
_PAUSE_TICKS = 11  # The length of a pause between sentences.
_TAIL_TICKS = 5 * TICKS_PER_SECOND  # The end of a window, where such a pause is looked for.
_MUSIC_TICKS = 2 * TICKS_PER_SECOND  # Music is told from speech only if it lasts this long.
_SKIP_TICKS = 3 * TICKS_PER_SECOND  # No two words take this long.
_WINDOW_TICKS = WINDOW // TICK
_FEW_WORDS = 4
_DOUBTED = 0.5  # Words with less confidence than this may be invented.


class WindowResult(NamedTuple):
    """Holds what a window gave.

    Attributes:
        segments: The speech at the start of the window.
        ticks: How far to move on.
        language: The language that it was decoded in, or None if the model wasn't shown it.
        looped: Whether the model kept repeating itself, so that the text was cut short.
        decoded: The try that the segments come from, if there are any.
    """

    segments: list[WindowSegment]
    ticks: int
    language: str | None = None
    looped: bool = False
    decoded: DecodedWindow | None = None


def _is_noise(decoded: DecodedWindow, segments: Sequence[WindowSegment]) -> bool:
    """Tells whether a window has no speech, whatever the model wrote for it.

    This is Whisper's own rule, made stricter for the few words that it offers for any noise.
    """
    few = sum(len(segment.words) for segment in segments) <= _FEW_WORDS
    return decoded.no_speech > 0.6 and (decoded.score < -1 or few)


def _past_noise(activity: VoiceActivity, end: int) -> int:
    """Returns how many ticks to skip of a window that the model took for noise or music.

    It may have missed speech that begins late, so a second half with sound is heard again.
    """
    sound = len(activity.active_ticks(end // 2, end))
    return end // 2 if end > 2 * _TAIL_TICKS and sound >= _MUSIC_TICKS else end


def _seam(
    segments: list[WindowSegment], activity: VoiceActivity, end: int
) -> tuple[list[WindowSegment], int]:
    """Returns the segments to keep, and the tick at which the next window takes up.

    That is before the window's `end` if the model stopped before the speech did.
    """
    whole = [segment for segment in segments if segment.end_timestamp is not None]
    if not whole:
        return segments, end
    spoken, end_timestamp = whole[-1].words[-1].end, whole[-1].end_timestamp or 0
    if (
        len(activity.active_ticks(spoken, end)) < 2 * _FEWEST_ACTIVE_TICKS
        or spoken < TICKS_PER_SECOND
    ):
        return segments, end
    seam = activity.quietest_tick(
        spoken - 2, min(max(spoken, end_timestamp), spoken + _LEAD_TICKS) + 3, 3
    )
    return whole, min(seam, end)


def _within_skipped_speech(segments: Sequence[WindowSegment], activity: VoiceActivity) -> int:
    """Returns a pause at which to end the window instead, or 0 if no speech seems to be left out.

    The model may jump from a phrase to a later one like it. Two neighbouring words then get all
    the sound between them. A window that ends before the later phrase leaves nowhere to jump to.
    """
    for word, following in (pair for segment in segments for pair in pairwise(segment.words)):
        if len(sound := activity.active_ticks(word.start, following.end)) > _SKIP_TICKS:
            start, stop = sound[len(sound) // 4], sound[3 * len(sound) // 4]
            return activity.quietest_tick(int(start), int(stop), _PAUSE_TICKS)
    return 0


@dataclass
class WindowDecoder:
    """Transcribes the windows of one recording.

    Attributes:
        model: The model that decodes each window.
        votes: What the windows that were given no language say of it.
    """

    model: TranscriptionFamily
    votes: LanguageVotes = field(default_factory=LanguageVotes)

    def transcribe(
        self, samples: Floats, language: str | None, *, last: bool
    ) -> Decoding[WindowResult]:
        """Transcribes a window, which is used up to its end only if it is the `last`.

        With no `language`, it is decoded in its own likeliest, and adds to the `votes`.
        """
        activity = VoiceActivity(samples)
        if len(active := activity.active_ticks(0, _WINDOW_TICKS)) < _FEWEST_ACTIVE_TICKS:
            return WindowResult([], _WINDOW_TICKS if last else _WINDOW_TICKS - TICKS_PER_SECOND)
        if active[0] > TICKS_PER_SECOND:  # The model expects speech to begin within a second.
            return WindowResult([], int(active[0]) - _LEAD_TICKS)
        end = (
            -(-len(samples) // TICK)
            if last
            else activity.quietest_tick(_WINDOW_TICKS - _TAIL_TICKS, _WINDOW_TICKS, _PAUSE_TICKS)
        )
        samples = samples[: end * TICK]
        decoded = yield WindowRequest(samples, language)
        if not language:
            sound = samples[: (int(active[-1]) + _LEAD_TICKS) * TICK]
            languages = window_languages(self.model, sound, decoded.languages)
            if (likeliest := max(languages, key=languages.__getitem__)) != decoded.language:
                decoded = yield WindowRequest(samples, likeliest)
        result, decoded = yield from self._judge(samples, decoded, activity, end)
        if cut := _within_skipped_speech(result.segments, activity):
            samples = samples[: cut * TICK]
            again = yield WindowRequest(samples, decoded.language)
            shorter, _ = yield from self._judge(samples, again, activity, cut)
            result = shorter if shorter.segments and not shorter.looped else result
        if not language:
            self.votes.add(languages, decoded, result.segments)
        return result

    def _judge(
        self, samples: Floats, decoded: DecodedWindow, activity: VoiceActivity, end: int
    ) -> Decoding[tuple[WindowResult, DecodedWindow]]:
        """Takes a window's first try, and asks for a higher temperature each time that it loops.

        If every try loops, it keeps the first try up to its loop.
        """
        failed, language = [], decoded.language
        for temperature in _TEMPERATURES:
            if temperature:
                decoded = yield WindowRequest(samples, language, temperature)
            segments = list(window_segments(decoded, self.model, activity))
            if _is_noise(decoded, segments):
                return WindowResult([], _past_noise(activity, end), language), decoded
            if ticks := self._opening_music(decoded, segments, activity, end):
                return WindowResult([], ticks, language), decoded
            segments = [segment for segment in segments if distinct_words([segment])]
            if not is_looping(segments, ended=decoded.tokens[-1] == self.model.end_id):
                kept = _seam(drop_hallucinated_end(segments), activity, end)
                return WindowResult(*kept, language, decoded=decoded), decoded
            failed.append((segments, decoded))
        kept = _seam(before_loop(failed[0][0]), activity, end)
        return WindowResult(*kept, language, looped=True, decoded=failed[0][1]), decoded

    def _opening_music(
        self,
        decoded: DecodedWindow,
        segments: Sequence[WindowSegment],
        activity: VoiceActivity,
        end: int,
    ) -> int:
        """Returns how many ticks to skip as music, or 0 if the window opens with speech.

        For music the model writes either bare marks with true times, or a few words that it
        doubts or repeats, in no clear language. It also doubts the few words of a first segment
        that spans both music and speech, so that one is heard again from its middle.
        """
        sound = len(activity.active_ticks(0, end))
        if not segments or sound < _MUSIC_TICKS:
            return 0
        marks_end = 0 if distinct_words(segments[:1]) else segments[0].end_timestamp or 0
        if marks_end >= _MUSIC_TICKS:
            return end if marks_end > end - _LEAD_TICKS else marks_end - _LEAD_TICKS
        different, repetitive = distinct_words(segments), is_repetitive(segments)
        if different == 1 and repetitive and decoded.score < -0.5:  # It wrote a word for each beat.
            return _past_noise(activity, end)
        if (
            different <= max(_FEW_WORDS, sound / _MUSIC_TICKS)
            and (decoded.score < -1 or repetitive)
            and max(decoded.languages.values()) < UNSURE
        ):
            return _past_noise(activity, end)
        words, opening = segments[0].words, min(segments[0].end_timestamp or 0, end)
        sparse = len(activity.active_ticks(0, opening)) > max(len(words), 3) * _MUSIC_TICKS
        return opening // 2 if sparse and fmean(w.confidence for w in words) < _DOUBTED else 0
