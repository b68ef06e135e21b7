import pytest
import tokenizers

from onnxpipe.tokenizers import ClipTokenizer
from tests.conftest import vocabulary


@pytest.fixture(scope="module", params=["tokenizer.json", "vocab.json"])
def tokenizer(request):
    return ClipTokenizer.load(vocabulary("clip") / request.param)


def test_ntrex_agrees_with_the_reference(tokenizer, ntrex_lines):
    reference = tokenizers.Tokenizer.from_file(str(vocabulary("clip") / "tokenizer.json"))
    for line in ntrex_lines:
        assert tokenizer.encode(line) == reference.encode(line, add_special_tokens=False).ids
    reference.enable_truncation(77)
    for line in ntrex_lines[::10]:
        assert tokenizer.encode(line, special=True) == reference.encode(line).ids


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("a &amp; b", "320 261 6259 282 321"),
        ("don’t", "847 728 503 339"),
        ("ﬁne", "171 105 223 1422"),
        ("ΟΔΟΣ", "138 123 138 112 138 123 139 481"),
        ("a photo of a cat", "320 1125 539 320 2368"),
        ("a photo of a dog", "320 1125 539 320 1929"),
        ("a diagram", "320 22697"),
        ("Hello  WORLD", "3306 1002"),
        ("", ""),
        ("2024", "273 271 273 275"),
        ("café cafe\u0301", "15304 15304"),
        ("😀", "7334"),
        ("##", "15483"),
        ("!!! wow", "995 2781"),
        ("How are you doing?", "829 631 592 1960 286"),
        ("The company was founded in 2016.", "518 2634 739 12240 530 273 271 272 277 269"),
        ("生活的真谛是", "33375 162 112 119 163 248 226 41570 164 108 249 42891 363"),
    ],
)
def test_known_ids(tokenizer, text, ids):
    assert tokenizer.encode(text) == [*map(int, ids.split())]


@pytest.mark.parametrize("text", ["a<|endoftext|>b", "a<|ENDOFTEXT|>b"])
def test_the_end_tokens_spelling_is_text(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode(text, special=True)) == "a <| endoftext |> b"


def test_padding_is_the_end_token_and_the_mask_comes_from_lengths(tokenizer):
    batch = tokenizer.batch(["a cat", ""])
    assert batch.ids.tolist() == [[49406, 320, 2368, 49407], [49406, 49407, 49407, 49407]]
    assert batch.mask.tolist() == [[1, 1, 1, 1], [1, 1, 0, 0]]
    assert tokenizer.batch(["a"], fixed=True).ids.shape == (1, 77)


def test_the_end_token_survives_an_adjusted_limit():
    short = ClipTokenizer.load(vocabulary("clip"), max_length=4)
    assert short.encode("a photo of a cat", special=True) == [49406, 320, 1125, 49407]
