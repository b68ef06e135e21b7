"""`punct-en-v2` and `punct-en` on their real bases from the hub."""

import pytest

from onnxpipe import Punctuator, Transcript
from tests.conftest import ntrex, real, slow
from training.corpus import Document
from training.evaluate import f1, restore

pytestmark = pytest.mark.full_size


@pytest.fixture(scope="module", params=["punct-en-v2", "punct-en"])
def english(request):
    return real(Punctuator, request.param)


@pytest.mark.parametrize(("words", "least"), [(9000, (73, 68.5)), slow(None, (71, 65))])
def test_f1_on_ted_talks(words, least, english, ted):
    talks = Document(ted.words[:words], ted.marks[:words])
    score = f1(restore(english, [talks]).marks, talks.marks, (1, 2, 3))
    assert score >= least[english.info.model == "punct-en"]


@pytest.mark.parametrize(
    "wanted",
    [
        "Did you know she speaks French?",
        "Call me tomorrow.",
        "Thank you.",
        "I left my iPhone in Chicago.",
        "The CEO of IBM spoke to Angela Merkel in Berlin.",
        "If it rains, we'll stay at home.",
        "Sales grew by nineteen point six percent.",
        "The 12-hour trip cost 3,450.75 at 9:30.",
    ],
)
def test_a_dictated_sentence(english, wanted):
    bare = " ".join(word.rstrip(",.?") for word in wanted.lower().split())
    assert english(bare) == english(bare.upper()) == english(wanted) == wanted


def test_edited_text_gains_few_marks(english):
    text = " ".join(line for line in ntrex("en")[:100] if line.endswith("."))  # No headlines.
    assert len(english(text)) - len(text) < len(text.split()) / 100


def test_the_newer_one_is_the_default(english, ted):
    text = " ".join(ted.words[:300])
    assert "".join(english.stream(iter(text))) == english(text)
    assert (Punctuator()(text) == english(text)) == (english.info.model == "punct-en-v2")


def test_a_base_model_s_folder_gets_the_adapter_that_fits_it(english):
    folder = english._model.family.files.fetch("model.safetensors").parent
    assert Punctuator(path=folder).info.model == english.info.model


def test_a_sentence_runs_across_cues(english):
    cues = "00:01,0 --> 00:02,0\nwe went to\n\n00:05,0 --> 00:06,0\nthe station\n"
    assert english(Transcript.parse(cues)).text == "We went to the station."
