"""Stand-ins for models whose weights may be out of reach: real size and tokenizer, seeded weights.

Each is laid out as its hub repo is. They prove the code, and are of no use as models.
"""

import json
import shutil

import ml_dtypes
import sentencepiece
import tokenizers

from onnxpipe.tokenizers.small100 import LANGUAGES
from tests.conftest import vocabulary
from tests.seeded import seeded_tensor, write_checkpoint

VOCABULARIES = {"small100": "small100", "lfm2-350m": "lfm2-350m", "clip-b32": "clip"}


def copy_vocabulary(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in vocabulary(name).iterdir():
        if path.suffix in (".json", ".jinja", ".model", ".txt"):  # A hub cache may hold weights.
            shutil.copyfile(path, folder / path.name)
    return folder


def write_stand_in(name, model, folder):
    """`model` has the `config` and `shapes`. A real config.json, if at hand, takes its place."""
    dtype = ml_dtypes.bfloat16 if name == "lfm2-350m" else "float32"
    tensors = {key: seeded_tensor(key, s, 0).astype(dtype) for key, s in model["shapes"].items()}
    return copy_vocabulary(VOCABULARIES[name], write_checkpoint(folder, model["config"], tensors))


def copy_chat_tokenizer(name, folder):
    """LFM2's real tokenizer, with either of its real chat templates."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(vocabulary("lfm2-350m") / "tokenizer.json", folder / "tokenizer.json")
    for file in ("tokenizer_config.json", "chat_template.jinja"):
        shutil.copyfile(vocabulary(name) / file, folder / file)
    return folder


def converted_small100_tokenizer():
    """A tokenizer.json as converters make it, with just the merges that vocab.json can spell."""
    folder = vocabulary("small100")
    model = sentencepiece.SentencePieceProcessor(model_file=str(folder / "sentencepiece.bpe.model"))
    ids = json.loads((folder / "vocab.json").read_bytes())
    merges = [
        (piece[:cut], piece[cut:])
        for piece in map(model.id_to_piece, range(model.get_piece_size()))
        for cut in range(1, len(piece))
        if piece in ids and piece[:cut] in ids and piece[cut:] in ids
    ]
    made = tokenizers.Tokenizer(
        tokenizers.models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True)
    )
    made.normalizer = tokenizers.normalizers.Sequence(
        [tokenizers.normalizers.Nmt(), tokenizers.normalizers.NFKC()]
    )
    made.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    made.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>", *(f"__{c}__" for c in LANGUAGES)])
    made.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", None, [("</s>", 2)])
    return made
