"""Trimming, selecting and joining give what a fresh run gives, for every kind of cache."""

import numpy as np
import pytest

from onnxpipe.decoding.driver import Decoder, encode
from onnxpipe.runtime.batches import Padding
from onnxpipe.runtime.devices import CPU
from onnxpipe.runtime.kernels import kernels
from onnxpipe.runtime.sessions import Session
from onnxpipe.runtime.targets import Target
from tests import tiny
from tests.conftest import unavailable
from tests.seeded import record

BUILT_CHAT = ["llama fused", "llama plain", "lfm2 fused", "lfm2 plain"]
OTHERS = ["lfm2 published", "t5 fused", "t5 plain", "m2m100 fused", "m2m100 published"]
EXPORTS = {
    "lfm2": {"model": "model"},
    "m2m100": {"encoder": "encoder_model", "decoder": "decoder_model_merged"},
}
SOURCES = [[5, 6, 7, 2], [8, 9, 10, 11, 12, 13, 2], [14, 2]]
TOKENS = np.random.default_rng(0).integers(4, 36, (3, 45))


class Model:
    def __init__(self, kind, folder):
        name, form = kind.split()
        if form == "published":
            graphs = tiny.export(name, folder) / "onnx"
            stems = EXPORTS[name].items()
            self.sessions = {role: Session(graphs / f"{stem}.onnx", CPU, 1) for role, stem in stems}
        else:
            ours = Target(form, kernels=True) if form.startswith("int") else None
            self.sessions = tiny.build(record(name), folder, ours or Target(fused=form == "fused"))
        self.tolerance = 0 if form.startswith("int") else 1e-4

    def fed(self, row, length, snapshot_at=None):
        """A decoder that has read so many tokens of one of the sequences."""
        if "model" in self.sessions:
            decoder = Decoder(self.sessions["model"], head_size=16)
        else:
            source = encode(self.sessions["encoder"], Padding().apply([SOURCES[row]]).bert_inputs())
            decoder = Decoder(self.sessions["decoder"], 1, source)
        for at in range(length):
            decoder.logits(TOKENS[row : row + 1, at : at + 1])
            if at + 1 == snapshot_at:
                decoder.cache.snapshot()
        return decoder

    def check(self, cache, rows, lengths, steps=3):
        """Each row of the cache must go on as its sequence does alone."""
        decoder, alone = self.fed(0, 0), list(map(self.fed, rows, lengths))
        decoder.cache = cache
        for step in range(steps):
            tokens = TOKENS[rows, np.add(lengths, step)][:, None]
            wanted = np.concatenate(
                [each.logits(t[None]) for each, t in zip(alone, tokens, strict=True)]
            )
            assert tiny.relative_error(decoder.logits(tokens), wanted) <= self.tolerance


@pytest.fixture(params=BUILT_CHAT + OTHERS)
def model(request, tmp_path):
    return Model(request.param, tmp_path)


@pytest.mark.parametrize("length", [0, 7, 40])
def test_a_trimmed_cache_goes_on_by_itself(model, length):
    whole = model.fed(0, 40, snapshot_at=7).cache
    trimmed = whole.trim(length)
    assert trimmed.length == length
    decoder = model.fed(0, 0)
    decoder.cache = whole.trim(length)
    decoder.logits(np.array([[3]]))  # Another continuation must reach neither of the two.
    model.check(trimmed, [0], [length])
    model.check(whole, [0], [40])


def test_a_convolution_goes_back_to_its_last_snapshot(model):
    cache = model.fed(0, 12, snapshot_at=7).cache
    wanted = [0, 7, 12] if cache.needs_snapshots else [5, 10, 12]
    assert [cache.trim(length).length for length in (5, 10, 99)] == wanted


def test_joined_rows_can_be_selected_and_repeated(model):
    first, *others = (model.fed(row, 5).cache for row in range(3))
    joined = first.join(others)
    model.check(joined, [0, 1, 2], [5] * 3)
    joined.select(np.array([2, 2, 0, 0]))
    model.check(joined, [2, 2, 0, 0], [8] * 4)
    joined.select(np.array([3, 2]))
    model.check(joined, [0, 0], [11] * 2)
    model.check(first, [0], [5])


@pytest.mark.parametrize("kind", BUILT_CHAT)
def test_a_newcomer_joins_a_running_batch_at_any_length(kind, tmp_path):
    model = Model(kind, tmp_path)
    batch = model.fed(0, 30).cache.join([model.fed(1, 2).cache])
    model.check(batch, [0, 1], [30, 2])
    batch = batch.join([model.fed(2, 9).cache])
    model.check(batch, [0, 1, 2], [33, 5, 9])
    batch.select(np.array([2, 1]))
    assert batch.length == 12
    model.check(batch, [2, 1], [12, 8])


def test_an_extended_cache_has_the_rows_of_all(model):
    batch, *others = (model.fed(row, 5).cache for row in range(3))
    batch.extend(others)
    model.check(batch, [0, 1, 2], [5] * 3)
    batch.select(np.array([0, 2]))
    batch.extend([model.fed(1, 8).cache])
    model.check(batch, [0, 2, 1], [8] * 3)
    model.check(others[0], [1], [5])


@pytest.mark.parametrize("kind", BUILT_CHAT)
def test_a_newcomer_takes_the_place_of_a_row_that_left(kind, tmp_path):
    model = Model(kind, tmp_path)
    batch = model.fed(0, 2).cache
    batch.extend([model.fed(1, 35).cache, model.fed(2, 9).cache.trim(9)])
    model.check(batch, [0, 1, 2], [2, 35, 9])
    before = dict(batch.keys.tensors)
    batch.select(np.array([0, 2]))
    batch.extend([model.fed(1, 1).cache, model.fed(0, 20).cache])
    if "fused" in kind:  # The rows that stayed weren't copied.
        assert all(np.shares_memory(before[name], batch.tensors[name]) for name in before)
    model.check(batch, [0, 2, 1, 0], [5, 12, 1, 20])


def test_a_place_that_was_left_is_still_there_after_the_rows_have_grown(tmp_path):
    model = Model("llama fused", tmp_path)
    batch = model.fed(0, 30).cache.join([model.fed(row, 2).cache for row in (1, 2)])
    batch.select(np.array([0, 1]))
    batch.keys.reserve(100)
    before, size = dict(batch.keys.tensors), batch.nbytes
    batch.extend([model.fed(2, 9).cache])
    assert all(np.shares_memory(before[name], batch.tensors[name]) for name in before)
    assert batch.nbytes == size == sum(tensor.nbytes for tensor in batch.tensors.values())
    model.check(batch, [0, 1, 2], [30, 2, 9])


@pytest.mark.parametrize("name", ["llama", "lfm2", "t5", "m2m100", "marian"])
@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_our_operators_give_the_same_bits_in_any_batch_and_any_chunks(name, precision, tmp_path):
    if not kernels().instruction_set:
        unavailable(kernels().reason)
    model = Model(f"{name} {precision}", tmp_path)
    batch = model.fed(0, 30).cache.join([model.fed(1, 2).cache, model.fed(2, 9).cache])
    model.check(batch, [0, 1, 2], [30, 2, 9])
    chunked = model.fed(0, 0)
    for chunk in np.split(TOKENS[:1, :40], [3, 22], axis=1):
        chunked.logits(chunk)
    model.check(chunked.cache, [0], [40])
    assert chunked.greedy(TOKENS[:1, 43:44]) == model.fed(0, 43).logits(TOKENS[:1, 43:44]).argmax()


@pytest.mark.parametrize("kind", OTHERS)
def test_other_decoders_refuse_rows_of_different_lengths(kind, tmp_path):
    model = Model(kind, tmp_path)
    with pytest.raises(ValueError, match="rows of one length"):
        model.fed(0, 3).cache.join([model.fed(1, 2).cache])
