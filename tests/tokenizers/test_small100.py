import json

import pytest
import sentencepiece

from onnxpipe.errors import InputError
from onnxpipe.tokenizers import Small100Tokenizer
from tests.conftest import data_file, vocabulary
from tests.stand_ins import converted_small100_tokenizer


@pytest.fixture(scope="module")
def tokenizer():
    return Small100Tokenizer.load(vocabulary("small100"))


@pytest.fixture(scope="module")
def reference():
    folder = vocabulary("small100")
    model = sentencepiece.SentencePieceProcessor(model_file=str(folder / "sentencepiece.bpe.model"))
    return model, json.loads((folder / "vocab.json").read_bytes())


def test_ntrex_agrees_with_the_reference(tokenizer, reference, ntrex_lines):
    model, ids = reference
    for line in [*ntrex_lines, "__fr__ </s> <unk> <pad>"]:
        assert tokenizer.encode(line) == [ids.get(p, 3) for p in model.encode(line, out_type=str)]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("Hello world", "65761 55185"),
        ("Life is like a box of chocolates.", "21457 117 14906 8 37089 432 110309 10550 5"),
        ("生活就像一盒巧克力。", "22 8523 62206 971 115515 53259 9175 3182 37"),
        (
            "जीवन एक चॉकलेट बॉक्स की तरह है।",
            "22629 1618 3905 8173 70080 1743 50235 14844 783 24994 776 209",
        ),
        (
            "La vie est comme une boîte de chocolat.",
            "343 7315 769 8284 1269 502 9469 123 6 110309 59 5",
        ),
        ("你好，世界！", "78023 3051 4 7052 30"),
        ("ＡＢＣ１２３ ﬁ … ½", "51719 78596 813 10 63675"),
        ("𓀀𓀁𓀂", "22 3"),
        ("", ""),
    ],
)
def test_known_ids(tokenizer, text, ids):
    assert tokenizer.encode(text) == [*map(int, ids.split())]


def test_framing_and_decoding(tokenizer):
    ids = tokenizer.encode("Hello world", special=True, language="de")
    assert ids == [128020, 65761, 55185, 2]
    assert tokenizer.decode([2, *ids, 1, 3, 128111]) == "Hello world"
    assert tokenizer.decode(tokenizer.encode("a __fr__ b </s>")) == "a __fr__ b </s>"
    with pytest.raises(InputError, match="Did you mean 'de'"):
        tokenizer.language_id("deu")


def test_language_ids_are_the_models(tokenizer):
    added = json.loads(data_file("tokenizers/small100/added_tokens.json").read_bytes())
    assert {f"__{code}__": tokenizer.language_id(code) for code in tokenizer.languages} == added


@pytest.mark.parametrize("merges_as", ["pairs", "strings"])
def test_a_tokenizer_json_gives_what_its_library_gives(ntrex_lines, merges_as, tmp_path):
    made = converted_small100_tokenizer()
    spec = json.loads(made.to_str())
    if merges_as == "strings":
        spec["model"]["merges"] = [" ".join(pair) for pair in spec["model"]["merges"]]
        (tmp_path / "lang_tokens.json").write_text('{"lang_to_id": {"de": 128020}}')
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    loaded = Small100Tokenizer.load(tmp_path)
    for line in ntrex_lines:
        assert loaded.encode(line, special=True) == made.encode(line).ids
    assert loaded.language_id("de") == 128020
    assert len(loaded.languages) == (1 if merges_as == "strings" else 100)
    assert loaded.decode([128020, *loaded.encode("a __fr__ b </s>"), 2]) == "a __fr__ b </s>"
