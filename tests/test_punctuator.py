"""`Punctuator` on the model that ships in the package, and the rules for writing labels in."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxpipe
from onnxpipe import Punctuator
from onnxpipe.pipelines.punctuation.words import Case, Label, Mark, find_words, insert_labels
from tests.conftest import data_file
from training.evaluate import f1, read_ted, restore

texts = st.lists(
    st.sampled_from(["how", "are", "you", "straße", "ǆ", "東京", " ", " ", "\n", "\r\n", ",", '"'])
    | st.text(max_size=3)
).map("".join)


@pytest.fixture(scope="module")
def punctuator():
    return Punctuator("punct-en-tiny")


def only_marks_and_case_were_added(text, result):
    rest = iter(result)
    for char in text:
        for written in rest:
            if char in (written, written.lower()):
                break
            assert written in ",.?，。？、"
        else:
            return False
    return set(rest) <= set(".?。？")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            "thanks for coming in today what do you want to talk about",
            "Thanks for coming in today. What do you want to talk about?",
        ),
        ("i moved to london in march", "I moved to London in March."),
        (
            "good morning\r\n\r\nwhere is\r\nthe station\r\n",
            "Good morning.\r\n\r\nWhere is\r\nthe station?\r\n",
        ),
        ("", ""),
        (" \n\t", " \n\t"),
        ("♪ 🙂", "♪ 🙂"),
    ],
)
def test_known_texts(text, wanted):
    assert Punctuator()(text) == wanted


def test_f1_on_ted_talks(punctuator):
    talks = read_ted(data_file("punctuation/ted-validation.tsv"))
    assert f1(restore(punctuator, [talks]).marks, talks.marks, (1, 2, 3)) >= 59


def test_the_model_is_under_8_mb():
    files = (Path(onnxpipe.__file__).parent / "models/punct-en-tiny").iterdir()
    assert 0 < sum(path.stat().st_size for path in files) < 8_000_000


@given(texts)
def test_the_input_survives(punctuator, text):
    assert only_marks_and_case_were_added(text, punctuator(text))


@given(texts, st.randoms(use_true_random=False))
def test_any_labels_leave_the_input_whole_and_add_nothing_the_second_time(text, random):
    words = find_words(text)
    labels = [Label(random.choice([*Mark]), random.choice([*Case])) for _ in words]
    result = insert_labels(text, words, labels)
    assert only_marks_and_case_were_added(text, result)
    assert len(insert_labels(result, find_words(result), labels)) == len(result)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("3,450.75 9:30 well-known 50% café", "3,450.75. 9:30. Well-known. 50%. Café."),
        ("Yes, we left! iPhone", "Yes, we. Left! iPhone."),
        ('he said "no" (twice)', 'He. Said. "No". (Twice).'),
        ("see example.com me@x.org", "See. example.com. me@x.org."),
        ("打开wifi on", "打。开。Wifi. On."),
        ("wait - what", "Wait - what."),
    ],
)
def test_where_a_full_stop_after_every_word_would_go(text, wanted):
    words = find_words(text)
    assert insert_labels(text, words, [Label(Mark.PERIOD)] * len(words)) == wanted


def test_capitals():
    text = "ask dr. who if i'm the ceo's friend. 17 µm. bye"
    labels = [Label(Mark.NONE, Case.UPPER * (w.text in ("ceo's", "µm"))) for w in find_words(text)]
    wanted = "Ask dr. who if I'm the CEO's friend. 17 µm. Bye."
    assert insert_labels(text, find_words(text), labels) == wanted


def test_a_result_does_not_depend_on_its_batch(punctuator):
    words = read_ted(data_file("punctuation/ted-validation.tsv")).words
    parts = [" ".join(words[7 * size : 8 * size]) for size in range(0, 300, 7)]
    assert punctuator(parts) == [punctuator(part) for part in parts]
