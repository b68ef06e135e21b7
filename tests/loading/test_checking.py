"""A build calibrates and checks itself, and a preset's probes run at its first load."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sacrebleu.metrics import CHRF
from safetensors.numpy import load_file, save_file

from onnxpipe import Embedder, Generator, Translator
from onnxpipe.errors import Notice
from onnxpipe.families.base import embedding, generation, translation
from onnxpipe.graphs.calibration import Calibration
from onnxpipe.loading.model import load_model
from onnxpipe.loading.options import LoadOptions
from onnxpipe.pipelines import probing
from onnxpipe.runtime.sessions import Session
from tests import outliers, tiny
from tests.command import run
from tests.conftest import ntrex, real

TEXTS = ["Nobody had seen the cat since Friday.", "Is it far?", "Prices fell again, by 3%."]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXPIPE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COLUMNS", "300")


def edited(folder, change):
    tensors = load_file(path := folder / "model.safetensors")
    change(tensors)
    path.unlink()
    save_file(tensors, path)
    return folder


def copy_of(pipeline, folder):
    files = pipeline._model.family.files
    files.weights()
    folder.mkdir()
    for name, path in files.fetched.items():
        shutil.copy(path, folder / name)
    return folder


def loaded(folder, precision="auto"):
    kind = json.loads((folder / "config.json").read_text())["model_type"]
    preset = {"t5": "t5-small", "m2m_100": "small100"}.get(kind)
    return load_model(LoadOptions(preset or folder, preset and folder, precision=precision), None)


def error_on_other_texts(model, exact, monkeypatch):
    """Measures a build as its check does, but on texts that it wasn't calibrated with."""
    with monkeypatch.context() as patch:
        patch.setattr(embedding, "TO_EMBED", TEXTS)
        patch.setattr(generation, "TO_CONTINUE", TEXTS)
        patch.setattr(translation, "TO_TRANSLATE", {"en": TEXTS, "de": TEXTS})
        return model.family.sample_error(model.family.run_sample(), exact.family.run_sample())


PLANTED = [
    pytest.param(name, pairs, id=f"{name}-{place}")
    for place, table in {"products": outliers.IN_PRODUCTS, "norms": outliers.IN_NORMS}.items()
    for name, pairs in table.items()
    if name != "whisper"
]


@pytest.mark.parametrize("kernels", ["auto", "off"])
@pytest.mark.parametrize(("name", "pairs"), PLANTED)
def test_calibration_undoes_outliers(name, pairs, kernels, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXPIPE_KERNELS", kernels)
    plain, planted = (tiny.checkpoint(name, tmp_path / each) for each in ("plain", "planted"))
    exact, model = (
        loaded(plain, "fp32"),
        loaded(edited(planted, lambda tensors: outliers.rescale(tensors, pairs))),
    )
    assert (model.precision, model.verdict.agrees, model.verdict.raised) == ("int8", True, 0)
    usual = error_on_other_texts(loaded(plain), exact, monkeypatch)
    assert 0 < error_on_other_texts(model, exact, monkeypatch) < 2 * usual


@pytest.mark.parametrize("name", [name for name in outliers.IN_PRODUCTS if name != "whisper"])
def test_massive_residuals_are_handled_or_reported(name, tmp_path, monkeypatch, recwarn):
    folder = edited(tiny.checkpoint(name, tmp_path / name), outliers.massive_residuals)
    model = loaded(folder)
    assert error_on_other_texts(model, loaded(folder, "fp32"), monkeypatch) < model.family.tolerance
    assert (model.precision == "fp32") == any("So it runs at" in str(w.message) for w in recwarn)


@pytest.mark.parametrize("name", [name for name in outliers.IN_PRODUCTS if name != "whisper"])
def test_every_quantized_product_is_calibrated(name, tmp_path, monkeypatch):
    answers, contains = [], Calibration.__contains__
    monkeypatch.setattr(
        Calibration, "__contains__", lambda *a: answers.append(found := contains(*a)) or found
    )
    if loaded(tiny.checkpoint(name, tmp_path / name)).kernels != "standard":
        assert len(answers) >= 8 and all(answers)


@pytest.mark.full_size
@pytest.mark.parametrize("table", [outliers.IN_PRODUCTS, outliers.IN_NORMS])
def test_whisper_keeps_its_words_with_outliers(table, whisper, tmp_path):
    from tests.speech import jfk, jfk_words, words_of

    folder = copy_of(whisper, tmp_path / "whisper")
    planted = type(whisper)(edited(folder, lambda t: outliers.rescale(t, table["whisper"])))
    assert (planted.info.precision, words_of(planted(jfk()).text)) == ("int8", jfk_words())


@pytest.mark.full_size
def test_t5_keeps_its_translations_with_outliers(tmp_path):
    def plant(tensors):
        rows = np.random.RandomState(0).choice(2048, 128, replace=False)
        outliers.rescale(tensors, {"wi": ["wo"]}, features=rows)
        outliers.rescale(tensors, outliers.IN_NORMS["t5"])

    exact, lines = real(Translator, "t5-small", precision="fp32"), ntrex("en")[:24]
    planted = Translator("t5-small", path=edited(copy_of(exact, tmp_path / "t5"), plant))
    got, wanted = (each(lines, to="de", beams=1) for each in (planted, exact))
    assert planted.info.precision == "int8" and CHRF().corpus_score(got, [wanted]).score > 90


def cancelled_offset(tensors):
    """Gives one product's inputs a huge offset, which its bias takes away again."""
    layer = "text_model.encoder.layers.0"
    tensors[f"{layer}.layer_norm2.bias"] += 300
    tensors[f"{layer}.mlp.fc1.bias"] -= 300 * tensors[f"{layer}.mlp.fc1.weight"].sum(1)


@pytest.mark.parametrize("kernels", ["auto", "off"])
def test_the_product_at_fault_stays_in_floats(kernels, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXPIPE_KERNELS", kernels)
    folder = tiny.checkpoint("clip", tmp_path / "clip")
    wanted = Embedder(folder, precision="fp32")(TEXTS)
    mended = Embedder(edited(folder, cancelled_offset))
    assert mended.info.precision == "int8" and 0 < mended._model.verdict.raised <= 2
    assert (mended(TEXTS) * wanted).sum(1).min() > 0.998


@pytest.fixture
def hopeless(tmp_path):
    """A model whose table of tokens loses everything when it is rounded."""

    def change(tensors):
        tensors["embeddings.word_embeddings.weight"][:, 0] += 500
        tensors["embeddings.position_embeddings.weight"][:, 0] -= 500

    return edited(tiny.checkpoint("bert", tmp_path / "hopeless"), change)


def test_auto_takes_a_higher_precision_and_says_so_each_time(hopeless):
    for _ in range(2):
        with pytest.warns(Notice, match="At int8, .* strays .* may be 0.1. So it runs at fp32"):
            embed = Embedder(hopeless)
        assert embed.info.precision == "fp32"
    np.testing.assert_array_equal(embed(TEXTS), Embedder(hopeless, precision="fp32")(TEXTS))
    assert "check FAILED" in run("models").stdout


def test_a_named_precision_is_kept_with_a_notice(hopeless):
    with pytest.warns(Notice, match="At int8, .* Use the precision fp32, or auto"):
        kept = Embedder(hopeless, precision="int8")
    assert (kept.info.precision, kept._model.verdict.raised) == ("int8", 0)
    with pytest.warns(Notice):
        findings = list(probing.verify(LoadOptions(hopeless, precision="int8"), Path()))
    assert [each.facts["check"] for each in findings if each.verdict == "FAILED"] == ["self-check"]


def test_an_overflow_in_fp16_is_found(tmp_path):
    def change(tensors):
        outliers.rescale(tensors, outliers.IN_PRODUCTS["bert"], 1e6)

    folder = edited(tiny.checkpoint("bert", tmp_path / "bert"), change)
    with (
        pytest.warns(Notice, match="At fp16, .* Use the precision fp32"),
        np.errstate(over="ignore"),
    ):
        Embedder(folder, precision="fp16")


def with_probe(tmp_path, off_by):
    folder = tiny.checkpoint("bert", tmp_path / "bert")
    vector = (Embedder(folder, precision="fp32")("a cat")[:4] + off_by).tolist()
    (preset := tmp_path / "mine.toml").write_text(
        'family = "sentence"\nsource.folder = "bert"\nembed.max_tokens = 32\n'
        f'[[probes]]\ntext = "a cat"\nvector = {json.dumps(vector)}'
    )
    return preset


@pytest.mark.full_size
def test_an_answer_may_go_on_at_another_precision_than_the_probes(tmp_path):
    real(Generator, "smollm2-135m")
    probe = '[[probes]]\ntext = "What is the capital of France?"\noutput = "The capital"\n'
    (preset := tmp_path / "smollm2-135m.toml").write_text(
        f'extends = "smollm2-135m"\n{probe}{probe}precision = "int8"'
    )
    found = list(probing.verify(LoadOptions(preset, precision="int8"), tmp_path))
    assert [each.verdict for each in found[-2:]] == ["ok", "FAILED"]


def test_a_later_start_runs_nothing(tmp_path, monkeypatch):
    runs, real_run = [], Session.run
    preset = with_probe(tmp_path, 0)
    monkeypatch.setattr(Session, "run", lambda *a: runs.append(1) or real_run(*a))
    Embedder(preset)
    first = len(runs)
    Embedder(preset)
    assert len(runs) == first > 0
    listing = run("models").stdout
    assert "check passed), int8 probes passed" in listing


def test_a_probe_that_fails_gives_a_notice_at_every_load(tmp_path):
    preset = with_probe(tmp_path, 0.2)
    for _ in range(2):
        with pytest.warns(Notice, match="'mine' doesn't give its known .* for 'a cat' is off by 0"):
            Embedder(preset)
    assert "int8 probes FAILED" in run("models").stdout
    Embedder(preset, path=tmp_path / "bert")  # These may be other weights.
    Embedder(with_probe(tmp_path, 0))  # The verdict doesn't outlive the preset.
    run("models", "--remove", "mine")
    assert "probes" not in run("models").stdout
