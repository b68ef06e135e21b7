"""What holds for every tokenizer."""

import json
import pickle
import shutil

import pytest
import tokenizers

from onnxpipe.errors import InputError, MissingFileError, ModelError
from onnxpipe.tokenizers import (
    ByteTokenizer,
    CharTokenizer,
    ClipTokenizer,
    HybridTokenizer,
    Lfm2Tokenizer,
    Small100Tokenizer,
)
from onnxpipe.tokenizers.subword import SubwordTokenizer
from tests.conftest import vocabulary

REAL = {
    CharTokenizer: "ct-transformer",
    ClipTokenizer: "clip",
    Lfm2Tokenizer: "lfm2-350m",
    Small100Tokenizer: "small100",
}


@pytest.fixture(scope="module", params=[*REAL, ByteTokenizer, HybridTokenizer])
def tokenizer(request):
    kind = request.param
    return kind.load(vocabulary(REAL[kind])) if kind in REAL else kind()


def test_a_lone_surrogate_is_named(tokenizer):
    with pytest.raises(InputError, match=r"U\+D83D, at index 1"):
        tokenizer.encode("a\ud83d")


def test_a_megabyte_word_comes_through(tokenizer):
    word = "ab" * 500_000
    wanted = "<unk>" if isinstance(tokenizer, CharTokenizer) else word
    assert tokenizer.decode(tokenizer.encode(word)) == wanted


def test_a_pickled_copy_gives_the_same_ids(tokenizer):
    text = "Hello 世界 </s> <|im_end|>"
    assert pickle.loads(pickle.dumps(tokenizer)).encode(text) == tokenizer.encode(text)


@pytest.mark.parametrize("kind", [*REAL, HybridTokenizer])
def test_a_missing_file_is_named(kind, tmp_path):
    with pytest.raises(MissingFileError, match="absent"):
        kind.load(tmp_path / "absent")
    with pytest.raises(MissingFileError, match=kind.LAYOUTS[0][0]):
        kind.load(tmp_path)


@pytest.mark.parametrize(
    "content", [b"", b'{"a": ', b"{}", b"[1]", b"\xff\x00\xfe", b'{"model": 1}']
)
@pytest.mark.parametrize("kind", [*REAL, HybridTokenizer])
def test_a_malformed_file_is_refused(kind, content, tmp_path):
    for layout in kind.LAYOUTS:
        for name in layout:
            for other in set(layout) - {name}:
                shutil.copyfile(vocabulary(REAL[kind]) / other, tmp_path / other)
            (tmp_path / name).write_bytes(content)
            with pytest.raises(ModelError, match="malformed"):
                kind.load(tmp_path / name)


def test_a_unigram_model_cannot_reach_its_control_tokens(tmp_path):
    pieces = [("<unk>", 0.0), ("</s>", 0.0), *((char, -5.0) for char in "</s>a")]
    made = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0))
    made.add_special_tokens(["<unk>", "</s>"])
    made.enable_truncation(2)
    assert SubwordTokenizer(json.loads(made.to_str()), tmp_path).encode("a</s>") == [6, 2, 3, 4, 5]
