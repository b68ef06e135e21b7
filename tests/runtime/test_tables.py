"""The tensors that an encoder, its decoder and their replicas share."""

from pathlib import Path

import pytest

from onnxpipe.errors import ModelError
from onnxpipe.runtime.devices import CPU
from onnxpipe.runtime.sessions import Session
from onnxpipe.runtime.tables import TABLES_FILE, shared_tables
from onnxpipe.runtime.targets import Target
from tests import tiny
from tests.graphs.test_architectures import start
from tests.seeded import record


def test_both_graphs_read_one_mapping_and_give_the_same(tmp_path, monkeypatch):
    model, target, outputs = record("m2m100"), Target.of("int8", CPU), []
    for name, least in (("apart", 2**20), ("shared", 1)):
        monkeypatch.setattr("onnxpipe.graphs.tables._LEAST_BYTES", least)
        (folder := tmp_path / name).mkdir()
        sessions = tiny.build(model, folder, target)
        decoder, prompts = start(sessions, model, model["inputs"][:2])
        outputs.append(decoder.logits(prompts).tolist())
    assert outputs[0] == outputs[1] and not shared_tables(tmp_path / "apart")
    encoder, decoder = ([table.data_ptr() for table in each._tables] for each in sessions.values())
    assert encoder == decoder == [table.ctypes.data for table in shared_tables(folder).values()]
    assert encoder


def test_a_replica_maps_no_weights_of_our_operators_again(tmp_path, monkeypatch):
    if not (target := Target.of("int8", CPU)).kernels:
        pytest.skip("our operators aren't in use")
    monkeypatch.setattr("onnxpipe.graphs.tables._LEAST_BYTES", 1)
    decoder = tiny.build(record("m2m100"), tmp_path, target)["decoder"]

    def mappings():
        return Path("/proc/self/maps").read_text().count(str(tmp_path))

    before = mappings()
    assert decoder.open_replica()
    added = mappings() - before
    (tmp_path / TABLES_FILE).unlink()
    apart = Session(decoder.path, CPU, 1)
    assert added < (mappings() - before - added) / 2, apart


def test_a_damaged_list_is_refused(tmp_path):
    tiny.build(record("m2m100"), tmp_path)
    (tmp_path / TABLES_FILE).write_text('{"w1": ["weights.onnx_data", 0, "uint8", [9999999999]]}')
    with pytest.raises(ModelError, match="Could not load"):
        Session(tmp_path / "encoder.onnx", CPU, 1)
