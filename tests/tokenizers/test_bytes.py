"""ByteTokenizer, HybridTokenizer and Utf8State."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnxpipe.errors import InputError, ModelError
from onnxpipe.tokenizers import ByteTokenizer, HybridTokenizer, Utf8State

HYBRID = HybridTokenizer(["あ", "é"])
PAD, BOS, USER, ASSIST, EOS = range(258, 263)
SAVED = {
    "type": "hybrid-char-byte-fallback",
    "chars": ["あ", "é"],
    "normalization": "NFC",
    "special": {"PAD": PAD, "BOS": BOS, "USER": USER, "ASSIST": ASSIST, "EOS": EOS},
}


def is_clean(data):
    try:
        return all(c in "\t\n\r" or (c >= " " and c != "\x7f") for c in data.decode())
    except UnicodeDecodeError:
        return False


def test_byte_ids():
    tokenizer = ByteTokenizer()
    assert tokenizer.encode("aé", special=True) == [1, 256 + 0x61, 256 + 0xC3, 256 + 0xA9, 2]
    assert (tokenizer.pad_id, tokenizer.unknown_id, tokenizer.vocab_size) == (0, 3, 512)


@given(st.text())
def test_any_text_round_trips(text):
    assert ByteTokenizer().decode(ByteTokenizer().encode(text, special=True)) == text
    assert HYBRID.decode(HYBRID.encode(text, special=True)) == HYBRID.normalize(text)


def test_hybrid_ids():
    ids = HYBRID.encode(" a\rあe\u0301\tい\n", special=True)
    assert ids == [BOS, USER, 0x61, 0x20, 256, 257, 0x09, 0xE3, 0x81, 0x84, ASSIST]
    assert [HYBRID.token_bytes(index) for index in (256, 0xE3, EOS)] == [
        "あ".encode(),
        b"\xe3",
        b"",
    ]


def test_invalid_utf8_is_an_error_unless_replacement_is_asked_for():
    with pytest.raises(InputError, match="at byte 1"):
        HYBRID.decode([0x61, 0xE3])
    assert HYBRID.decode([0x61, 0xE3], replace=True) == "a\ufffd"


def test_building_ranks_by_count_then_first_appearance(tmp_path):
    rows = [{"prompt": "うe\u0301い", "answer": "ああ\u2028x"}, {"prompt": "é", "answer": "あ"}]
    lines = "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    (path := tmp_path / "chat.jsonl").write_bytes(lines.encode("utf-8-sig"))
    assert HybridTokenizer.build(path, max_chars=4).chars == ("あ", "é", "う", "い")
    assert HybridTokenizer.build([str(path)] * 2).vocab_size == 256 + 5 + 5
    path.write_text('{"prompt": "a", "answer": "b"}\n{"prompt": "a"}')
    with pytest.raises(InputError, match="line 2: it has no 'answer'"):
        HybridTokenizer.build(path)


def test_the_saved_form(tmp_path):
    HYBRID.save(path := tmp_path / "vocabulary.json")
    assert json.loads(path.read_bytes()) == SAVED
    assert HybridTokenizer.load(path).encode("éあ") == [257, 256]


@pytest.mark.parametrize(
    "change",
    [{"chars": ["あ", "あ"]}, {"chars": [1, 2]}, {"special": {"PAD": 0}}, {"normalization": "NFD"}],
)
def test_an_inconsistent_file_is_refused(change, tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(SAVED | change))
    with pytest.raises(ModelError, match="malformed"):
        HybridTokenizer.load(tmp_path)


@pytest.mark.parametrize(
    ("limit", "prompt", "answer"),
    [(13, "いab", "いc"), (12, "ab", "いc"), (9, "b", "いc"), (8, "", "いc"), (7, "", "い")],
)
def test_an_example_loses_the_prompts_start_and_then_the_answers_end(limit, prompt, answer):
    wanted = [BOS, USER, *prompt.encode(), ASSIST, *answer.encode(), EOS]
    assert HYBRID.encode_example("いab", "いc", limit) == wanted


def test_an_example_that_cannot_fit_says_what_would():
    with pytest.raises(InputError, match="at least 7"):
        HYBRID.encode_example("a", "いc", 6)


def test_utf8_state_agrees_with_python_on_every_two_byte_start():
    for start in (bytes([a, b]) for a in range(256) for b in range(256)):
        for data in (start, start + b"\x80", start + b"\xbf\x80") if start[0] > 0xDF else (start,):
            state = Utf8State().after(data)
            assert bool(state and state.complete) == is_clean(data), data


def test_a_refused_byte_leaves_the_state_as_it_was():
    state = Utf8State()
    state.push(0xED)
    with pytest.raises(InputError, match="0xa0"):
        state.push(0xA0)
    assert (state.pending, state.allows(0x9F), state.complete) == (2, True, False)


@pytest.mark.parametrize("tokenizer", [HYBRID, ByteTokenizer()], ids=["hybrid", "byte"])
def test_masked_random_logits_always_spell_whole_characters(tokenizer):
    random, texts = np.random.default_rng(0), []
    for limit in [*range(1, 11)] * 50:
        state, data = Utf8State(), b""
        for remaining in range(limit, 0, -1):
            logits = random.random(tokenizer.vocab_size)
            token = np.where(tokenizer.allowed(state, remaining), logits, -np.inf).argmax()
            if token == tokenizer.eos_id:
                break
            state, data = (
                state.after(tokenizer.token_bytes(token)),
                data + tokenizer.token_bytes(token),
            )
        assert is_clean(data)
        texts.append(data.decode())
    assert {len(char.encode()) for char in "".join(texts)} == {1, 2, 3, 4}
