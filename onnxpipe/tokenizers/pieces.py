"""The SentencePiece vocabularies of translation models, from either of their file layouts."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from onnxpipe.formats.files import malformed, read_bytes, read_json
from onnxpipe.tokenizers.common import read_vocabulary
from onnxpipe.tokenizers.subword import Spec, SubwordTokenizer

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")


class Pieces(Protocol):
    size: int

    def encode(self, text: str) -> list[int]:
        """The reference tokenizer's ids."""

    def spell(self, text: str) -> list[int]:
        """As `encode`, with no more of the text unknown than must be."""

    def id_of(self, token: str) -> int | None: ...

    def piece(self, index: int) -> str:
        """An id's token, or nothing if it is special or unused."""


def join_pieces(pieces: Iterable[str]) -> str:
    return "".join(pieces).replace("▁", " ").strip(" ")


class _SentencePieces:
    """SentencePiece splits the text, but its ids aren't the model's: those are in vocab.json."""

    def __init__(self, model: Path, vocabulary: Path) -> None:
        self._ids = read_vocabulary(vocabulary)
        if "<unk>" not in self._ids:
            raise malformed(vocabulary, f"it should have the tokens {' '.join(SPECIALS[1:])}")
        self._pieces = {index: p for p, index in self._ids.items() if p not in SPECIALS}
        self.size, self._unknown = len(self._ids), self._ids["<unk>"]
        import sentencepiece  # Most pipelines start without it.

        self._splitter = sentencepiece.SentencePieceProcessor()
        try:
            self._splitter.LoadFromSerializedProto(read_bytes(model))
        except RuntimeError as error:
            raise malformed(model, "it isn't a SentencePiece model") from error

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(p, self._unknown) for p in self._splitter.EncodeAsPieces(text)]

    def spell(self, text: str) -> list[int]:
        """SMaLL-100's vocab.json lacks whole words that SentencePiece makes, such as `reported`."""
        ids = []
        for piece in self._splitter.EncodeAsPieces(text):
            while piece:
                heads = (piece[:size] for size in range(min(len(piece), 32), 0, -1))
                head = next((known for known in heads if known in self._ids), piece[0])
                ids.append(self._ids.get(head, self._unknown))
                piece = piece[len(head) :]
        return ids

    def id_of(self, token: str) -> int | None:
        return self._ids.get(token)

    def piece(self, index: int) -> str:
        return self._pieces.get(index, "")


class _Converted(SubwordTokenizer):
    def spell(self, text: str) -> list[int]:
        return self.encode(text)


def _mended(spec: Spec) -> Spec:
    """Converters leave two faults that the `tokenizers` library refuses to load."""
    normalizer, model = spec.get("normalizer"), spec.get("model")
    if isinstance(normalizer, dict) and normalizer.get("precompiled_charsmap", "") is None:
        spec["normalizer"] = {"type": "NFKC"}
    if isinstance(model, dict) and isinstance(known := model.get("vocab"), dict):
        pairs = (m.split(" ") if isinstance(m, str) else m for m in model.get("merges") or ())
        if merges := [p for p in pairs if all(part in known for part in (*p, "".join(p)))]:
            model["merges"] = merges
    return spec


def load_pieces(paths: Sequence[Path]) -> Pieces:
    """From a SentencePiece model and its vocab.json, or from a tokenizer.json."""
    if len(paths) == 2:
        return _SentencePieces(*paths)
    return _Converted(_mended(read_json(paths[0])), paths[0], SPECIALS)
