import json

import numpy as np
import pytest

from onnxpipe.errors import ModelError
from onnxpipe.tokenizers import CharTokenizer
from tests.conftest import vocabulary


@pytest.fixture(scope="module")
def tokenizer():
    return CharTokenizer.load(vocabulary("ct-transformer"))


def reference_split(text):
    """FunASR's rule, a character at a time."""
    for chunk in text.split():
        run = ""
        for char in chunk:
            if len(char.encode()) == 1:
                run += char
            else:
                yield from filter(None, (run, char))
                run = ""
        if run:
            yield run


def test_ntrex_agrees_with_the_reference(tokenizer, ntrex_lines):
    listed = json.loads((vocabulary("ct-transformer") / "tokens.json").read_bytes())
    ids = {token: index for index, token in enumerate(listed)}
    for line in ntrex_lines:
        pieces = list(reference_split(line))
        assert [line[token.start : token.end] for token in tokenizer.tokenize(line)] == pieces
        assert tokenizer.encode(line) == [ids.get(piece.lower(), 272726) for piece in pieces]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (
            "你好吗how are you我很好谢谢",
            "264593 265839 265187 107025 10961 261663 266757 266476 265839 271042 271042",
        ),
        ("How I don't it's 's", "107025 108919 64891 115763 202064"),
        ("n't 42 あ 한 я ， <s> </s> <blank>", "272726 " * 9),
        (" \u3000\n", ""),
    ],
)
def test_known_ids(tokenizer, text, ids):
    assert (
        tokenizer.encode(text) == tokenizer.encode(text, special=True) == [*map(int, ids.split())]
    )


def test_decoding_spaces_only_ascii_words(tokenizer):
    assert tokenizer.decode([0, *tokenizer.encode("你好 How are you 我")]) == "你好how are you我"


def test_fixed_windows_hold_every_token(tokenizer):
    batch = tokenizer.windows("你好" * 65)
    assert (batch.ids.shape, batch.ids.dtype) == ((3, 64), np.int32)
    assert batch.lengths.tolist() == [64, 64, 2]
    assert batch.ids.ravel().tolist() == [264593, 265839] * 65 + [0] * 62
    assert tokenizer.windows("").ids.shape == (0, 64)


def test_metadata_may_name_another_unknown_symbol():
    tokenizer = CharTokenizer.from_metadata({"tokens": "<blank>|?|hi", "unk_symbol": "?"})
    assert tokenizer.encode("Hi there") == [2, 1]
    with pytest.raises(ModelError, match="no '<unk>'"):
        CharTokenizer(["a"])
