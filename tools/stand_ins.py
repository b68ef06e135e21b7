"""Writes a real-size stand-in for each preset whose weights may be out of reach.

python -m tools.stand_ins FOLDER
"""

import argparse
import json
from pathlib import Path

import torch

from onnxpipe.tokenizers import Small100Tokenizer
from tests.conftest import vocabulary
from tests.seeded import record
from tests.stand_ins import (
    VOCABULARIES,
    converted_small100_tokenizer,
    copy_vocabulary,
    write_stand_in,
)
from tools import exporters


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    small100, lfm2, clip = (write_stand_in(n, record(n), root / n) for n in VOCABULARIES)

    tokens = json.loads((vocabulary("ct-transformer") / "tokens.json").read_bytes())
    model = exporters.seeded_ct_transformer(len(tokens), width=256, heads=8, blocks=4)
    exporters.ct_transformer(model, tokens, root / "ct-transformer/model.onnx")

    for name, graph in (("clip", "onnx/text_model.onnx"), ("clip-qdrant", "model.onnx")):
        exporters.clip_text(
            clip, copy_vocabulary("clip", root / name) / graph, masked=name != "clip"
        )

    folder = copy_vocabulary("lfm2.5-350m-onnx", root / "lfm2.5-350m")
    exporters.copy_files(lfm2, folder, "tokenizer.json")
    for graph, precision in (("model_q4.onnx", "int4"), ("model.onnx", "fp32")):
        exporters.genai_decoder(lfm2, folder / "onnx" / graph, precision, keep=True)

    exporters.encoder_decoder(small100, folder := root / "small100-onnx", int8=True)
    exporters.copy_files(small100, folder, "config.json")
    converted_small100_tokenizer().save(str(folder / "tokenizer.json"))
    exact = Small100Tokenizer.load(small100)
    languages = {code: exact.language_id(code) for code in exact.languages}
    (folder / "lang_tokens.json").write_text(json.dumps({"lang_to_id": languages}))


if __name__ == "__main__":
    main()
