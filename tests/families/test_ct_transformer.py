"""CT-Transformer, on graphs from FunASR's own exporter."""

import json
import random
import re
import shutil

import numpy as np
import onnx
import pytest
import sherpa_onnx

from onnxpipe import Punctuator, Segment, Transcript, Word
from onnxpipe.errors import ModelError
from onnxpipe.runtime.devices import Device
from onnxpipe.runtime.sessions import Session
from tests.seeded import FIXTURES, recorded_arrays
from tests.toy_tokenizers import CT_TOKENS

FOLDER = FIXTURES / "exports/ct-transformer"
_WIDE = str.maketrans(",.?、", "，。？，")


def canonical(text):
    """Without what is ours to choose: case, spacing and the marks' width."""
    return text.lower().translate(_WIDE).replace(" ", "")


def bare_text(count, seed, tokens=CT_TOKENS[3:-1]):
    chosen = random.Random(seed).choices([*tokens, "zebra"], k=count)
    return re.sub(r"(?<![a-z]) | (?![a-z])", "", " ".join(chosen))


def sherpa(folder):
    model = sherpa_onnx.OfflinePunctuationModelConfig(ct_transformer=str(folder / "model.onnx"))
    return sherpa_onnx.OfflinePunctuation(sherpa_onnx.OfflinePunctuationConfig(model=model))


def agree(ours, theirs):
    """Whether the marks are equal, or equal as far as sherpa-onnx's output goes."""
    ours, theirs = canonical(ours), canonical(theirs)
    if len(re.sub("[，。？]", "", theirs)) == len(re.sub("[，。？]", "", ours)):
        return ours == theirs
    return ours.startswith(theirs[:-1])  # It drops the words after a cut in its last pass.


def without_labels(folder, labels):
    """A copy of the graph that never predicts `labels`."""
    model = onnx.load(FOLDER / "model.onnx")
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == "decoder.bias")
    bias = onnx.numpy_helper.to_array(tensor).copy()
    bias[labels] = -99
    tensor.CopyFrom(onnx.numpy_helper.from_array(bias, tensor.name))
    onnx.save(model, folder / "model.onnx")
    return folder


def test_the_export_gives_funasrs_logits():
    wanted = recorded_arrays("ct-transformer")
    feed = {"inputs": [wanted["ids"]], "text_lengths": [len(wanted["ids"])]}
    got = Session(FOLDER / "model.onnx", Device("cpu")).run(feed, ["logits"])["logits"]
    np.testing.assert_allclose(got[0], wanted["logits"], atol=1e-4)


def test_a_batch_gets_the_marks_that_sherpa_onnx_gives_one_by_one():
    texts = [bare_text(count, count) for count in [*range(1, 130), 500, 1001]]
    ours, peer = Punctuator(FOLDER, precision="fp32")(texts), sherpa(FOLDER)
    theirs = [peer.add_punctuation(text) for text in texts]
    assert set("，。？、") <= set("".join(theirs))
    assert all(map(agree, ours, theirs))
    whole = [canonical(a) == canonical(b) for a, b in zip(ours, theirs, strict=True)]
    assert 0.7 * len(texts) < sum(whole) < len(texts)
    for text, result in zip(texts, ours, strict=True):
        assert re.sub("[，。？、,.?]", "", result).lower() == text


def test_a_long_window_is_cut_at_its_last_comma_as_in_sherpa_onnx(tmp_path):
    folder, text = without_labels(tmp_path, [3, 4]), bare_text(950, 0)
    ours = Punctuator("ct-transformer", path=folder, precision="fp32")(text)
    assert canonical(ours).count("。") >= 5
    assert canonical(ours) == canonical(sherpa(folder).add_punctuation(text))
    others = [bare_text(30, 1), text, bare_text(450, 2)]
    assert Punctuator(folder, precision="fp32")(others)[1] == ours


def test_text_with_no_marks_at_all_keeps_its_windows_bounded(tmp_path, monkeypatch):
    widths, run = [], Session.run
    punctuator = Punctuator(without_labels(tmp_path, [2, 3, 4, 5]))
    monkeypatch.setattr(
        Session,
        "run",
        lambda s, feed, wanted: widths.append(feed["inputs"].shape[1]) or run(s, feed, wanted),
    )
    assert punctuator("你好" * 1000) == "你好" * 1000 + "。"
    assert max(widths) == 400


def test_marks_never_fall_inside_a_word_or_double_one():
    result = Punctuator(FOLDER)("привет café, 3.5 e-mail 你好！" * 30)
    for part in ("ривет", "afé, 3.5", "-mail", "好！"):
        assert result.count(part) == 30
    assert not re.search("[，。？、！,.?]{2}", result)


def test_the_fixed_size_export_reads_tokens_json_and_decides_every_token(tmp_path):
    shutil.copy(FIXTURES / "exports/ct-transformer-64/model.onnx", tmp_path)
    (tmp_path / "tokens.json").write_text(json.dumps(CT_TOKENS))
    text = bare_text(200, 0, "你好吗我很谢们都是木头人").replace("zebra", "你")[:200]
    result = Punctuator(tmp_path)(text)
    assert re.sub("[，。？、]", "", result) == text
    feed = {"inputs": [[CT_TOKENS.index(char) for char in text[:64]]]}
    logits = Session(tmp_path / "model.onnx", Device("cpu")).run(feed, ["logits"])["logits"]
    marks = [["", "", "，", "。", "？", "、"][label] for label in logits[0, :56].argmax(1)]
    assert any(marks)
    assert result.startswith("".join(map(str.__add__, text, marks)))


def test_a_stride_must_fit_the_fixed_size_export(tmp_path):
    shutil.copy(FIXTURES / "exports/ct-transformer-64/model.onnx", tmp_path)
    (tmp_path / "tokens.json").write_text(json.dumps(CT_TOKENS))
    (file := tmp_path / "mine.toml").write_text(
        'extends = "ct-transformer"\npunctuate.stride = [65, 40, 10]'
    )
    with pytest.raises(ModelError, match="window of 65 tokens, and the model takes only 64"):
        Punctuator(file, path=tmp_path)


def test_a_stream_gives_the_whole_texts_marks():
    punctuator, text = Punctuator(FOLDER), bare_text(700, 1)
    pieces = list(punctuator.stream(iter(text)))
    assert len(pieces) > 10
    assert "".join(pieces) == punctuator(text)


def test_marks_are_ascii_beside_latin_and_full_width_beside_chinese():
    result = Punctuator(FOLDER)(bare_text(600, 2))
    assert re.search(r"[a-z][.?] [A-Z]", result) and re.search(r"\w[，。]\w", result)
    assert not re.search(r"[a-z][，。？、] |[一-龥][,.?]|[,.?][一-龥]|[.?。？] ?[a-z]", result)


def test_timed_words_stay_whole_with_their_times():
    texts = ["打开", "wifi", "设置", *["你好", "我们", "木头人", "说话", "谢谢"] * 8]
    words = [Word(at, at + 0.9, text) for at, text in enumerate(texts)]
    (segment,) = Punctuator(FOLDER)(Transcript([Segment(0, len(texts), words=words)])).segments
    assert [word.text.lower().rstrip("，。？、") for word in segment.words] == texts
    assert [(word.start, word.end) for word in segment.words] == [(w.start, w.end) for w in words]
    assert segment.text == "".join(word.text for word in segment.words)
    assert re.search("[，。？、].", segment.text)
