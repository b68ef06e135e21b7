"""Preset files: their faults, and `extends`."""

import numpy as np
import pytest
from msgspec.structs import replace

from onnxpipe import Embedder, Punctuator
from onnxpipe.configs.presets import builtin_presets, load_preset
from onnxpipe.configs.schema import Source
from onnxpipe.errors import MissingFileError, ModelError
from onnxpipe.runtime.sessions import Session
from tests import tiny


def written(folder, text, name="mine.toml"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("family = ", "isn't valid TOML"),
        ("", "'family' is missing"),
        ('family = "gpt"', "'family' can't be 'gpt'"),
        ("family = 5", "'family' can't be 5"),
        ('family = "clip"\nlicense = "MIT"', "Did you mean 'licence'"),
        ('extend = "clip"', "Did you mean 'extends'"),
        ('family = "clip"\nembed.max_token = 7', "'embed.max_token' isn't .* mean 'max_tokens'"),
        ('family = "clip"\nembed.max_tokens = "77"', "'embed.max_tokens' can't be '77'"),
        ('family = "clip"\nembed.pooling = "sum"', "can't be 'sum'. Use one of: cls, max, mean"),
        ('family = "clip"\nprecision = "int3"', "'precision' can't be 'int3'. Use one of: fp16"),
        ('family = "clip"\ngraphs.int3.model = "a"', "can't be 'int3'. Use one of: fp16"),
        ('family = "clip"\ngraphs.int8.modl = "a"', "can't be 'modl'. Use one of: decoder"),
        ('family = "clip"\ngraphs.int8.model = 1', "'graphs' can't be .*Expected `str`"),
        ('family = "clip"\nimages.source.rep = "a"', "'images.source.rep' isn't .* mean 'repo'"),
        ('family = "clip"\nsource = 3', "'source' can't be 3"),
        ('family = "clip"\n[[probes]]\nids = [1, "a"]', "'probes.ids' can't be 'a'"),
        ('family = "clip"\n"a.b[0]` - at `$.c" = 1', "unknown field"),
        ('family = "clip"\nprecision = "x - at `$.y`"', "'precision' can't be"),
        ('family = "clip"', "has no source"),
        ('extends = "minlm"', "'extends' can't be 'minlm'. Did you mean 'minilm'"),
        ('extends = ["minilm"]', "'extends' can't be"),
        ('extends = "mine.toml"', "extending itself"),
        ('extends = "minilm"\nembed = 3', "'embed' can't be 3"),
        ('extends = "punct-en"\npunctuate.stride = [20, 15, 6]', "last two must fit"),
        ('extends = "punct-en"\npunctuate.stride = [20, 0, 6]', "must decide a token"),
        ('extends = "punct-en"\npunctuate.stride = [20, 15]', "'punctuate.stride' can't be"),
    ],
)
def test_a_broken_preset_names_its_fault(text, message, tmp_path):
    with pytest.raises(ModelError, match=message):
        Embedder(written(tmp_path, text))


def test_extends_changes_only_the_keys_that_it_names(tmp_path):
    base = builtin_presets()["e5-small-v2"]
    text = 'extends = "e5-small-v2"\n[embed]\nmax_tokens = 16\nprompts.query = "q: "'
    embed = replace(base.embed, max_tokens=16, prompts={"query": "q: ", "document": "passage: "})
    assert load_preset(written(tmp_path, text)) == replace(
        base, name="mine", embed=embed, probes=()
    )


def test_a_presets_stride_sets_the_windows_but_for_live_text(tmp_path, monkeypatch):
    file = written(tmp_path, 'extends = "punct-en-tiny"\npunctuate.stride = [120, 100, 10]')
    punctuator, shapes, run = Punctuator(file, threads=1), [], Session.run
    monkeypatch.setattr(
        Session, "run", lambda *a: shapes.append(a[1]["input_ids"].shape) or run(*a)
    )
    punctuator("we went home " * 100)
    assert shapes == [(3, 120)]
    shapes.clear()
    list(punctuator.stream(["we went home " * 100], lookahead=8))
    assert max(width for _, width in shapes) == 96


def test_every_preset_can_be_extended(tmp_path):
    for name, base in builtin_presets().items():
        extended = load_preset(written(tmp_path, f'extends = "{name}"'))
        assert extended == replace(base, name="mine", probes=())


def test_another_source_drops_what_described_the_old_one(tmp_path):
    def source(keys):
        return load_preset(written(tmp_path, f'extends = "punct-en"\n[source]\n{keys}')).source

    base = builtin_presets()["punct-en"].source
    assert source('repo = "a/b"') == Source("a/b", adapter=base.adapter)
    assert source('folder = "here"') == Source(folder=str(tmp_path / "here"), adapter=base.adapter)
    assert source('revision = "v2"') == replace(base, revision="v2", sha256={})
    assert source(f'repo = "{base.repo}"') == base


def test_a_chain_of_files_keeps_each_ones_paths(tmp_path):
    folder = tiny.checkpoint("bert", tmp_path / "team" / "weights")
    keys = 'extends = "minilm"\nname = "team"\nprecision = "fp32"\nsource.folder = "weights"'
    base = written(tmp_path / "team", keys, "base.toml")
    mine = written(tmp_path, 'extends = "team/base.toml"\nembed.pooling = "cls"')
    mean, first = Embedder(folder, precision="fp32")("w5 w6"), Embedder(mine)
    np.testing.assert_array_equal(Embedder(base)("w5 w6"), mean)
    assert (first.info.model, first.info.precision) == ("mine", "fp32")
    assert first("w5 w6") @ mean < 0.99
    base.write_text(keys + "\nwrong = 1")
    with pytest.raises(ModelError, match=r"base\.toml, 'wrong'"):
        Embedder(mine)
    base.unlink()
    with pytest.raises(MissingFileError, match=r"base\.toml"):
        Embedder(mine)


def test_a_folders_own_preset_extends_only_a_builtin_one(tmp_path):
    folder = tiny.checkpoint("bert", tmp_path / "model")
    written(folder, 'extends = "minilm"\nsource.folder = "."', "onnxpipe.toml")
    assert Embedder(folder)("w5").any()
    written(tmp_path, 'family = "sentence"')
    written(folder, 'extends = "../mine.toml"\nsource.folder = "."', "onnxpipe.toml")
    with pytest.raises(ModelError, match="outside its folder"):
        Embedder(folder)
