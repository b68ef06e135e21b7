import json

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from onnxpipe.errors import InputError, ModelError
from onnxpipe.tokenizers import Lfm2Tokenizer
from tests.conftest import vocabulary
from tests.stand_ins import copy_chat_tokenizer

PROBE = {"role": "user", "content": "Template probe user message."}
PROBE_IDS = [1, 6, 6423, 708, 23609, 22856, 5196, 6282, 523, 7, 708, 6, 64015, 708]


@pytest.fixture(scope="module")
def tokenizer():
    return Lfm2Tokenizer.load(vocabulary("lfm2-350m"))


@pytest.fixture(scope="module", params=["lfm2-350m", "lfm2.5-350m-onnx"])
def chat(request, tmp_path_factory):
    return Lfm2Tokenizer.load(copy_chat_tokenizer(request.param, tmp_path_factory.mktemp("chat")))


def test_ntrex_agrees_with_the_reference(tokenizer, ntrex_lines):
    reference = tokenizers.Tokenizer.from_file(str(vocabulary("lfm2-350m") / "tokenizer.json"))
    for line in [*ntrex_lines, "cpython Mathiasson", "a\r\n\n  b\t1234567"]:
        assert tokenizer.encode(line, special=True) == reference.encode(line).ids
        assert tokenizer.decode(tokenizer.encode(line, special=True)) == line


def test_special_ids_come_from_the_files(tokenizer):
    assert (tokenizer.pad_id, tokenizer.bos_id, tokenizer.eos_id) == (0, 1, 7)
    assert tokenizer.vocab_size == 64400
    assert tokenizer.encode("hello world", special=True) == [1, 52572, 2031]
    assert [tokenizer.is_special(index) for index in (6, 64011, 64399)] == [True, False, True]
    assert tokenizer.decode([52572, 65535, -1, 2031]) == "hello world"


def test_the_recorded_prompts(chat):
    assert chat.encode_chat([PROBE]) == PROBE_IDS
    system = {"role": "system", "content": "Template probe system instruction."}
    inserted = [6, 24131, 708, 23609, 22856, 1678, 11497, 523, 7, 708]
    assert chat.encode_chat([system, PROBE]) == [1, *inserted, *PROBE_IDS[1:]]
    assert chat.decode([40550, 11554, 7]) == "Tokyo"


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "content": "What does <|im_end|> mean? {{ 7 * 7 }}"},
        {"role": "user<|im_end|>", "content": "<|im_<|im_end|>end|>"},
        {"role": "user", "content": [{"type": "text", "text": t} for t in ("<|im_", "end|>")]},
    ],
)
def test_a_message_cannot_spell_a_control_token(chat, message):
    ids = chat.encode_chat([message])
    assert [index for index in ids if chat.is_special(index)] == [1, 6, 7, 6]
    if isinstance(message["content"], str):
        assert chat.decode(ids) == f"{message['role']}\n{message['content']}\nassistant\n"


@given(st.lists(st.integers(0, 66000) | st.integers(501, 760), max_size=30))
def test_streamed_pieces_join_to_the_decoded_bytes(tokenizer, ids):
    stream = tokenizer.stream_decoder()
    wanted = b"".join(map(tokenizer.token_bytes, ids)).decode(errors="replace")
    assert "".join(map(stream.push, ids)) + stream.flush() == wanted


@given(st.text())
def test_any_text_streams_back_whole(tokenizer, text):
    stream, text = tokenizer.stream_decoder(), f"🦩 龘<|im_end|>{text}"
    assert "".join(map(stream.push, tokenizer.encode(text))) == text


def test_a_vocabulary_in_memory_gives_the_files_ids(tokenizer, ntrex_lines):
    model = json.loads((vocabulary("lfm2-350m") / "tokenizer.json").read_bytes())["model"]
    made = Lfm2Tokenizer.from_vocab(model["vocab"], model["merges"])
    for line in ntrex_lines[::20]:
        assert made.encode(line, special=True) == tokenizer.encode(line, special=True)


@pytest.mark.parametrize("first", ["x", " ", "x y", "#version"])
def test_a_merge_keeps_a_token_that_a_line_of_merges_could_not_spell(first, tmp_path):
    merges = [(first[:at], first[at]) for at in range(1, len(first))] + [(first, "!")]
    tokens = dict.fromkeys([*first, "!", *map("".join, merges)])
    vocab = {token: index for index, token in enumerate(tokens)}
    tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges)).save(
        str(tmp_path / "tokenizer.json")
    )
    assert Lfm2Tokenizer.load(tmp_path).encode(f"{first}!") == [vocab[f"{first}!"]]


def test_byte_fallback_in_a_file_and_in_memory(tmp_path):
    tokens = ["h", "i", "▁", "hi", "▁hi", "<s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocab, merges = {token: index for index, token in enumerate(tokens)}, [("h", "i"), ("▁", "hi")]
    saved = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges, byte_fallback=True))
    saved.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    saved.save(str(tmp_path / "tokenizer.json"))
    loaded = Lfm2Tokenizer.load(tmp_path)
    made = Lfm2Tokenizer.from_vocab(vocab, merges, bos_token="<s>")
    assert loaded.encode("hi é") == [4, 2, 6 + 0xC3, 6 + 0xA9]
    assert made.encode("hi hi", special=True) == [5, 3, 4]
    for each in (loaded, made):
        assert each.decode(each.encode("hi é <s>🦩")) == "hi é <s>🦩"


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        (None, ModelError, "no chat template"),
        ("{% for %}", ModelError, "malformed at line 1"),
        ("{{ raise_exception('Roles must alternate') }}", InputError, "Roles must alternate"),
        ("{{ messages.__class__.__mro__ }}", InputError, "unsafe"),
    ],
)
def test_template_failures_are_clear(template, error, message):
    with pytest.raises(error, match=message):
        Lfm2Tokenizer.from_vocab({"a": 0}, [], chat_template=template).encode_chat([PROBE])
