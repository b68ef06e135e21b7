"""`punct-multi` on its real base from the hub, as the default for its languages."""

import re

import pytest
import tokenizers
from huggingface_hub import hf_hub_download

from onnxpipe import Punctuator, Segment, Transcript, Word
from onnxpipe.formats.transcripts.segments import locate_words
from tests.conftest import DATA, ntrex, real
from training.evaluate import f1, read_news, restore

pytestmark = pytest.mark.full_size
FRENCH, SPANISH = (
    "Est-ce que l'Europe va aider l'Ukraine\xa0?",
    "¿Dónde está la estación de Madrid?",
)


@pytest.fixture(scope="module")
def default():
    punctuator = Punctuator()
    punctuator._router._loaded["punct-multi"] = real(Punctuator, "punct-multi")._model
    return punctuator


def bare(text):
    return re.sub(r"[,.?¿\xa0]", "", text.lower())


def timed(text):
    words = [Word(at, at + 0.9, word) for at, word in enumerate(text.split())]
    return Transcript([Segment(0, len(words), text, words=words)])


@pytest.mark.parametrize(
    ("language", "least"), [("de", 82), ("fr", 68), ("es", 64), ("nl", 66), ("it", 60), ("pt", 60)]
)
def test_f1_on_news(default, language, least):
    ntrex(language)
    news = read_news(DATA / "translation", language)[:5]
    marks = [mark for article in news for mark in article.marks]
    assert f1(restore(default, news).marks, marks, (1, 2, 3)) >= least


@pytest.mark.parametrize(
    "wanted",
    [
        "Ich glaube, dass die EU-Kommission das Geld hat.",
        FRENCH,
        SPANISH,
        "'s Avonds is het koud in IJsland.",
        "'s Avonds gaan we naar IJsland.",
        "Dove si trova la stazione?",
        "Onde fica a estação?",
    ],
)
def test_a_dictated_sentence(default, wanted):
    assert default(bare(wanted)) == default(bare(wanted).upper()) == default(wanted) == wanted
    assert "".join(default.stream(iter(bare(wanted)), lookahead=8)) == wanted


@pytest.mark.parametrize("polish", [False, True])
@pytest.mark.parametrize("wanted", [FRENCH, SPANISH])
def test_a_mark_stays_with_its_timed_word_in_every_format(default, wanted, polish):
    (segment,) = (result := default(timed(bare(wanted)), polish=polish)).segments
    assert [word.text for word in segment.words] == wanted.split(" ")
    assert len(list(locate_words(segment))) == len(segment.words)
    lines = [
        line for cue in result.resegment(line_length=10).segments for line in cue.text.split("\n")
    ]
    assert " ".join(lines) == wanted
    for kind in ("srt", "vtt", "json", "ctm"):
        again = Transcript.parse(result.render(kind), format=kind)
        assert again.text == (wanted.replace("\xa0", "") if kind == "ctm" else wanted)


def test_a_question_opens_in_an_earlier_cue_and_inside_its_markup(default):
    cues = (
        "1\n00:00:01,000 --> 00:00:02,000\n<i>{} está</i>\n\n2\n00:00:02,000 --> 00:00:03,000\n{}\n"
    )
    result = default(Transcript.parse(cues.format("dónde", "la estación")))
    assert result.render("srt").strip() == cues.format("¿Dónde", "la estación?").strip()


def test_numbers_and_the_opening_mark_go_together(default):
    result = default(timed("eh cuánto son veinticinco euros en dólares"), polish=True)
    assert result.text == "¿Cuánto son 25 € en dólares?"


def test_a_long_stream_adds_up_to_the_whole(default):
    text = bare(" ".join(ntrex("es")[:25]))
    assert "".join(default.stream(text[at : at + 7] for at in range(0, len(text), 7))) == default(
        text
    )


def test_the_tokenizer_gives_the_reference_s_ids(default):
    family = default._router._loaded["punct-multi"].family
    source = family.preset.source
    path = hf_hub_download(source.repo, "tokenizer.json", revision=source.revision)
    words = sorted(
        {w for code in ("de", "fr", "pt") for line in ntrex(code) for w in bare(line).split()}
    )
    reference = tokenizers.Tokenizer.from_file(path).encode_batch(words, add_special_tokens=False)
    assert family.encode(words) == [each.ids for each in reference]
    assert not {0, 1, 2} & {*family.encode(["<s></s><pad>"])[0]}
