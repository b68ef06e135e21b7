"""Any `tokenizer.json`, run by the `tokenizers` library with control tokens out of text's reach."""

import json
import secrets
from collections.abc import Collection, Iterable
from itertools import repeat
from pathlib import Path
from typing import Any, Self

import tokenizers

from onnxpipe.formats.files import malformed, read_json
from onnxpipe.tokenizers.common import FilePath, Layouts, check_text, locate

Spec = dict[str, Any]


def bpe_spec(vocabulary: dict[str, int], merges: Iterable[Any], specials: Iterable[str]) -> Spec:
    """The skeleton of a `tokenizer.json`, for a BPE model that came in another form."""
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": vocabulary[token], "content": token, "special": True}
            for token in specials
            if token in vocabulary
        ],
        "model": {"type": "BPE", "vocab": vocabulary, "merges": list(merges)},
    }


def _hide(spec: Spec, hidden: dict[str, str]) -> Spec:
    """A copy of `spec` in which the tokens that `hidden` names have their other spelling."""
    model = dict(spec["model"])
    if isinstance(model["vocab"], dict):
        model["vocab"] = dict(model["vocab"])
        for token in hidden.keys() & model["vocab"].keys():
            model["vocab"][hidden[token]] = model["vocab"].pop(token)
    else:
        model["vocab"] = [
            (hidden[entry[0]], entry[1]) if entry[0] in hidden else entry
            for entry in model["vocab"]
        ]
    if model.get("unk_token") in hidden:
        model["unk_token"] = hidden[model["unk_token"]]
    if merges := model.get("merges"):
        spelled = isinstance(merges[0], str)  # As "a b", which the library reads faster than pairs.
        pairs = zip(merges, map(str.split, merges, repeat(" ")) if spelled else merges, strict=True)
        model["merges"] = [
            merge
            for merge, (a, b) in pairs
            if a not in hidden and b not in hidden and a + b not in hidden
        ]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    added = [
        flags | token | {"content": hidden[token["content"]], "normalized": False}
        if token["content"] in hidden
        else flags | token
        for token in spec.get("added_tokens", [])
    ]
    return spec | {"model": model, "added_tokens": added, "truncation": None, "padding": None}


class SubwordTokenizer:
    """The tokenizer of BERT, T5 and their kind, and the engine inside the BPE classes.

    Each control token is given a random spelling, which no text will hold. The library's own
    switch for this isn't enough: a Unigram model still finds `</s>` among its pieces.
    """

    LAYOUTS: Layouts = (("tokenizer.json",),)

    def __init__(self, spec: Spec, origin: Path, controls: Collection[str] = ()) -> None:
        """`controls` names tokens to treat as special, besides those that `spec` marks so."""
        try:
            marked = [
                token["content"] for token in spec.get("added_tokens", []) if token["special"]
            ]
            secret = secrets.token_hex(8)
            self.hidden = {token: f"\0{secret}{token}\0" for token in (*marked, *controls)}
            self._engine = tokenizers.Tokenizer.from_str(json.dumps(_hide(spec, self.hidden)))
            framed = self._engine.encode("a")
        except Exception as error:  # The library raises nothing narrower.
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise malformed(origin, cause) from error
        own = [index for index, part in enumerate(framed.sequence_ids) if part is not None] or [0]
        self.opening: list[int] = framed.ids[: own[0]]
        self.closing: list[int] = framed.ids[own[-1] + 1 :]
        self.special_ids = frozenset(map(self.id_of, self.hidden)) - {None}
        self.size: int = self._engine.get_vocab_size()

    @classmethod
    def load(cls, file_or_folder: FilePath) -> Self:
        (path,) = locate(file_or_folder, cls.LAYOUTS)
        return cls(read_json(path), path)

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        ids: list[int] = self._engine.encode(check_text(text), add_special_tokens=False).ids
        return self.frame(ids) if special else ids

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        """Faster than one by one, because no offsets are kept."""
        checked = [check_text(text) for text in texts]
        return [e.ids for e in self._engine.encode_batch_fast(checked, add_special_tokens=False)]

    def frame(self, ids: list[int]) -> list[int]:
        return [*self.opening, *ids, *self.closing]

    def decode(self, ids: Iterable[int]) -> str:
        """Special ids, and ids with no token, decode to nothing."""
        return str(self._engine.decode([index for index in map(int, ids) if self.piece(index)]))

    def id_of(self, token: str) -> int | None:
        index: int | None = self._engine.token_to_id(self.hidden.get(token, token))
        return index

    def piece(self, index: int) -> str:
        """An id's token as the vocabulary spells it, or nothing if it is special or unused."""
        if index in self.special_ids or not 0 <= index < 2**32:
            return ""
        return self._engine.id_to_token(index) or ""
