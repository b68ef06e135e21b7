"""Hugging Face token classifiers and LoRA adapters, against `transformers` and PEFT."""

import json

import numpy as np
import pytest
import tokenizers

from onnxpipe import Embedder, Punctuator
from onnxpipe.errors import ModelError
from onnxpipe.families.base.labels import Case, Label, Mark
from onnxpipe.families.classifier import read_label
from onnxpipe.loading.model import load_model
from onnxpipe.loading.options import LoadOptions
from onnxpipe.pipelines.punctuation.edits import apply_edits
from onnxpipe.pipelines.punctuation.words import WordScanner
from onnxpipe.pipelines.punctuation.writing import LabelWriter
from onnxpipe.runtime.batches import Padding
from onnxpipe.tokenizers.encoders import EncoderTokenizer
from tests import tiny
from tests.seeded import record, recorded_arrays, tensors_of, write_adapter
from tests.toy_tokenizers import words

MARKS = ["", ".", ",", "?", "-", ":"]


def preset(folder, lines=""):
    (path := folder / "mine.toml").write_text(
        f'family = "classifier"\n[source]\nfolder = "."\n{lines}'
    )
    return path


def with_adapter(folder, settings=None, change=lambda tensors: tensors):
    adapter = record("lora-classifier")["adapter"]
    write_adapter(
        folder / "lora", adapter["config"] | (settings or {}), change(tensors_of(adapter))
    )
    return preset(tiny.checkpoint("lora-classifier", folder), 'adapter = "lora"')


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_stride_must_fit_the_models_positions(kind, tmp_path):
    folder = tiny.checkpoint(f"{kind}-classifier", tmp_path)
    most = json.loads((folder / "config.json").read_text())["max_position_embeddings"] - 4
    widest = Punctuator(preset(folder, f"[punctuate]\nstride = [{most}, 9, 2]"), precision="fp32")
    assert len(widest("we went home " * most).split()) == 3 * most
    with pytest.raises(ModelError, match=f"takes only {most}. Lower its first number"):
        Punctuator(preset(folder, f"[punctuate]\nstride = [{most + 1}, 9, 2]"), precision="fp32")


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta", "lora"])
def test_logits_match_and_marks_are_read_from_the_labels(kind, tmp_path):
    name = f"{kind}-classifier"
    model = with_adapter(tmp_path) if kind == "lora" else tiny.checkpoint(name, tmp_path)
    row, wanted = record(name)["text"], recorded_arrays(name)["logits"]
    session = load_model(LoadOptions(model, precision="fp32"), "punctuate").family.session
    got = session.run(Padding().apply([[0, *row, 2]]).bert_inputs(), ["logits"])["logits"]
    assert tiny.relative_error(got[0, 1:-1], wanted) < 1e-4

    marks = [MARKS[label] for label in wanted.argmax(1)]
    assert len(set(marks)) > 2
    # The longer text pads this one, and takes several windows.
    result, long = Punctuator(model, precision="fp32")([words(row), words(row * 5)], case=False)
    assert result.split()[:-1] == list(map(str.__add__, words(row).split(), marks))[:-1]
    assert [word.rstrip(".,?-:") for word in long.split()] == words(row * 5).split()


def test_a_changed_adapter_is_built_again(tmp_path):
    text = words(record("lora-classifier")["text"])
    before = Punctuator(with_adapter(tmp_path))(text)
    config = tmp_path / "lora/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_alpha": 0}))
    assert Punctuator(tmp_path / "mine.toml")(text) != before


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"use_dora": True}, dict, "isn't plain LoRA: it uses use_dora"),
        ({"peft_type": "IA3"}, dict, "it uses IA3"),
        ({}, lambda t: {k.replace("layer.1", "layer.7"): v for k, v in t.items()}, "doesn't fit"),
        ({}, lambda t: {k: v for k, v in t.items() if "lora_B" not in k}, "has no tensor"),
    ],
)
def test_an_adapter_that_cannot_be_merged_is_refused(settings, change, message, tmp_path):
    with pytest.raises(ModelError, match=message):
        Punctuator(with_adapter(tmp_path, settings, change))


def test_a_classifier_still_embeds(tmp_path):
    folder = tiny.checkpoint("bert-classifier", tmp_path)
    assert Punctuator(folder)("w5").startswith("W5")
    assert Embedder(folder)("w5").shape == (48,)


def test_labels_that_name_no_mark_need_a_preset(tmp_path):
    folder, text = tiny.checkpoint("bert-classifier", tmp_path), words(range(4, 40))
    wanted, config = Punctuator(folder)(text), record("bert-classifier")["config"]
    config["id2label"] = {index: f"LABEL_{index}" for index in range(6)}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match=r"LABEL_0.*punctuate.labels"):
        Punctuator(folder)
    names = ["O", "PERIOD", "COMMA", "QUESTION", "DASH", "COLON"]
    assert Punctuator(preset(folder, f"[punctuate]\nlabels = {json.dumps(names)}"))(text) == wanted
    with pytest.raises(ModelError, match="should give 2 scores"):
        Punctuator(preset(folder, '[punctuate]\nlabels = ["O", "."]'))(text)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("0", Label(Mark.NONE)),
        ("O", Label(Mark.NONE)),
        ("B-PER", Label(Mark.NONE)),
        ("。", Label(Mark.PERIOD)),
        ("I-QUESTION_MARK", Label(Mark.QUESTION)),
        ("full stop", Label(Mark.PERIOD)),
        ("Upper,", Label(Mark.COMMA, Case.CAPITAL)),
        ("UPPER_", Label(Mark.NONE, Case.UPPER)),
        ("!O", Label(Mark.EXCLAMATION, Case.LOWER)),
        ("OU", Label(Mark.NONE, Case.CAPITAL)),
    ],
)
def test_label_names(name, label):
    assert read_label(name) == label


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("vedo i gatti", "Vedo i gatti."), ("you and i left", "You and I left.")],
)
def test_a_multilingual_model_raises_i_only_in_english(text, wanted):
    writer = LabelWriter()
    writer.caser.english = False
    edits = [
        e for w in WordScanner().feed(text, last=True) for e in writer.edits(w, Label(Mark.NONE))
    ]
    assert apply_edits(text, edits) == wanted


@pytest.mark.parametrize("kind", ["cased", "uncased", "bytes"])
def test_vocabulary_files_give_the_ids_of_the_tokenizers_library(kind, tmp_path, ntrex_lines):
    lines = ntrex_lines[::20]
    if kind == "bytes":
        reference, frame = tokenizers.ByteLevelBPETokenizer(), ["<s>", "</s>"]
    else:
        reference, frame = (
            tokenizers.BertWordPieceTokenizer(lowercase=kind == "uncased"),
            ["[CLS]", "[SEP]"],
        )
        (tmp_path / "tokenizer_config.json").write_text(
            json.dumps({"do_lower_case": kind == "uncased"})
        )
    reference.train_from_iterator(
        lines[::2], 2000, special_tokens=["[UNK]", *frame], show_progress=False
    )
    reference.save_model(str(tmp_path))
    ours = EncoderTokenizer.load(tmp_path)
    assert ours.encode_many(lines) == [e.ids for e in reference.encode_batch(lines)]
    np.testing.assert_array_equal(ours.frame([]), [*map(reference.token_to_id, frame)])
