"""whisper-tiny on real speech."""

import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import soxr

from onnxpipe import Index, Transcript
from onnxpipe.errors import InputError, Notice
from tests import tiny
from tests.command import refusal, run
from tests.speech import jfk, jfk_samples, jfk_words, noise, words_of

pytestmark = pytest.mark.full_size
TINY = ("transcribe", "--model", "whisper-tiny")


def check_times(transcript, seconds):
    words = [word for segment in transcript.segments for word in segment.words]
    times = [0, *(time for word in words for time in (word.start, word.end)), seconds]
    assert all(earlier <= later for earlier, later in pairwise(times))
    return words


def test_its_words_exactly_in_any_form(whisper, tmp_path):
    samples = jfk_samples()
    soundfile.write(narrow := tmp_path / "8k.wav", soxr.resample(samples, 16_000, 8000), 8000)
    soundfile.write(mp3 := tmp_path / "a.mp3", *soundfile.read(jfk()))
    for transcript in whisper([jfk(), narrow, mp3.read_bytes(), samples / 100]):
        assert words_of(transcript.text) == jfk_words()
        starts = [word.start for word in check_times(transcript, 11)]
        # And, ask, what, ask: each follows a pause.
        np.testing.assert_allclose(
            [starts[at] for at in (0, 5, 7, 14)], [0.3, 3.3, 5.4, 8.2], 0, 0.3
        )


def test_no_word_is_lost_or_doubled_at_a_seam(whisper):
    """The speech never stops for long, and each window ends at another place in the sentence."""
    samples = jfk_samples()[4000:-4000]
    speeds = (1, 1.07, 0.95, 1.12, 1.02, 0.92, 1.1)
    parts = [soxr.resample(samples, 16_000 * speed, 16_000) for speed in speeds]
    audio, told = np.concatenate([noise(40, 1e-4), *parts, noise(35, 1e-4)]), []
    segments = whisper.stream(audio, progress=lambda *both: told.append(both))
    first = next(segments)
    assert (segments.language, first.start > 39.9, segments.seconds < 41) == ("en", True, True)
    transcript = Transcript([first, *segments])
    assert words_of(transcript.text) == jfk_words() * len(parts)
    check_times(transcript, len(audio) / 16_000 - 34.9)
    assert told[-1] == (len(audio), len(audio)) and told == sorted(told)


def test_no_speech_gives_no_text(whisper, tmp_path):
    (empty := tmp_path / "empty.wav").touch()
    soundfile.write(header := tmp_path / "header.wav", np.zeros(0), 44_100)
    hum = np.sin(np.arange(80_000) / 8).astype("f4") / 20 + noise(5, 1e-3)
    knocks = noise(6, 0.2) * np.exp(-(np.arange(96_000) % 21_000) / 900) + noise(6, 1e-3, 1)
    steady = [np.zeros(n) for n in (1, 200, 500_000)] + [noise(40, level) for level in (1e-3, 0.1)]
    for audio in (empty, header, hum, knocks, *steady):
        assert whisper(audio) == Transcript([])


def test_memory_is_flat(whisper, tmp_path):
    peaks = []
    for minutes in (5, 15):
        soundfile.write(path := tmp_path / "a.wav", noise(60 * minutes, 1e-3), 16_000)
        tracemalloc.start()
        whisper(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("bad_tries", [1, 9])
def test_a_looping_window_is_tried_again(bad_tries, whisper, monkeypatch):
    read, tried = whisper._model.family.decode, []

    def looping(requests, context):
        tried.append(requests[0].temperature)
        (decoded,) = read(requests, context)
        if len(tried) > bad_tries:
            return [decoded]
        tokens = decoded.tokens[:1] + decoded.tokens[1:6] * 20
        logprobs, starts = [decoded.score] * len(tokens), np.arange(len(tokens)) * 5
        return [decoded._replace(tokens=tokens, logprobs=logprobs, starts=starts)]

    monkeypatch.setattr(whisper._model.family, "decode", looping)
    if bad_tries == 1:
        assert (words_of(whisper(jfk()).text), tried) == (jfk_words(), [0, 0.4])
        return
    with pytest.warns(Notice, match="kept repeating itself after 0:00"):
        assert words_of(next(whisper.stream(jfk())).text) == jfk_words()[:5]


def test_speech_that_the_model_jumps_over_is_heard_again(whisper, monkeypatch):
    read, lengths = whisper._model.family.decode, []

    def jumping(requests, context):
        """Goes from the first "ask" to the second, if the window has both."""
        lengths.append(len(requests[0].samples))
        (decoded,) = read(requests, context)
        places = [at for at, token in enumerate(decoded.tokens) if token == 1029]  # " ask"
        if len(places) < 2:
            return [decoded]
        kept = [*range(places[0] + 1), *range(places[1] + 1, len(decoded.tokens))]
        tokens, logprobs = ([own[at] for at in kept] for own in (decoded.tokens, decoded.logprobs))
        return [decoded._replace(tokens=tokens, logprobs=logprobs, starts=decoded.starts[kept])]

    monkeypatch.setattr(whisper._model.family, "decode", jumping)
    pairs = zip(words_of(whisper(jfk(), language="en").text), jfk_words(), strict=True)
    assert sum(heard != said for heard, said in pairs) <= 1  # It hears the second "ask" as "as".
    assert lengths[1] + lengths[2] == lengths[0]


def test_options(whisper):
    start = jfk_samples()[:40_000]
    assert whisper(start, prompt="and so, my felloe americans,").text.startswith("and so")
    assert pickle.loads(pickle.dumps(whisper)).stream(start, language="German").language == "de"
    for options, message in (
        ({"language": "Klingon"}, "can't transcribe 'Klingon'"),
        ({"langauge": "en"}, "Did you mean 'language'"),
        ({"prompt": "word " * 300}, "over 200 tokens"),
        ({"sample_rate": 0}, "sample_rate must be"),
    ):
        with pytest.raises(InputError, match=message):
            whisper.stream(start, **options)


def test_from_a_recording_to_subtitles_and_an_index(whisper, tmp_path):
    assert words_of(run(*TINY, stdin=jfk().read_bytes()).stdout) == jfk_words()
    (folder := tmp_path / "in").mkdir()
    (folder / "talk.flac").write_bytes(jfk().read_bytes())
    (folder / "notes.mp3").write_text("No sound here.")
    done = run(*TINY, folder, "-o", tmp_path / "out", "--punctuation-model", "punct-en-tiny")
    assert done.returncode == 1 and "1 of 2 files failed" in done.stderr
    cues = Transcript.read(tmp_path / "out/talk.srt")
    assert words_of(cues.text) == jfk_words() and cues.segments[-1].end <= 11
    assert max(len(line) for cue in cues.segments for line in cue.text.split("\n")) <= 42

    translate = ("--to", "de", "--translation-model", "t5-small")
    assert run(*TINY, jfk(), *translate, "-o", tmp_path / "de.vtt").returncode == 0
    german = Transcript.read(tmp_path / "de.vtt")
    assert german.format == "vtt" and "Ihr Land" in german.text and german.segments[-1].end <= 11

    index = Index(tmp_path / "talks.db", model=tiny.checkpoint("bert", tmp_path / "bert"))
    index.add({"talk": whisper(jfk())})
    assert index.search("country", k=1)[0].start < 1


def test_mistakes_are_refused_before_the_work(tmp_path):
    for arguments, message in (
        ((tmp_path / "absent.wav",), "There is no file"),
        ((jfk(), "--language", "xx"), "can't transcribe 'xx'"),
        ((jfk(), "--to", "es", "--translation-model", "t5-small"), "can't translate to 'es'"),
        ((jfk(), "--bilingual"), "need --to"),
        ((jfk(), "-o", tmp_path / "a.mp3"), "named like a recording"),
    ):
        assert message in refusal(run(*TINY, *arguments))
