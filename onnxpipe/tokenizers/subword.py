"""Runs any `tokenizer.json` with the `tokenizers` library, so that no text gives a special id."""

import os
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import tokenizers

from onnxpipe.formats.files import malformed, read_json
from onnxpipe.tokenizers.common import FilePath, Layouts, check_text, locate

Spec = dict[str, Any]


class PairFraming(NamedTuple):
    """The ids that go between two texts in one row, and the token type of the second text."""

    separator: list[int]
    second_type: int


def bpe_spec(vocabulary: dict[str, int], merges: Iterable[Any], specials: Iterable[str]) -> Spec:
    """Builds a minimal `tokenizer.json` for a BPE model that came in another form."""
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": vocabulary[token], "content": token, "special": True}
            for token in specials
            if token in vocabulary
        ],
        "model": {"type": "BPE", "vocab": vocabulary, "merges": list(merges)},
    }


def _as_lines(pairs: list[Any]) -> list[Any]:
    """Spells each merge as "a b", which the library reads in less time and memory than a pair.

    They stay pairs if a token has a space, or if a line could be taken for the version comment.
    """
    text = "".join(lines := list(map(" ".join, pairs)))
    return lines if text.count(" ") == len(lines) and "#version" not in text else pairs


def _hide(spec: Spec, hidden: dict[str, str]) -> Spec:
    """Copies `spec`, respelling each token in `hidden` and dropping the merges that involve one."""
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
        spelled = isinstance(merges[0], str)
        pairs = zip(merges, map(str.split, merges, repeat(" ")) if spelled else merges, strict=True)
        kept = [
            merge
            for merge, (a, b) in pairs
            if a not in hidden and b not in hidden and a + b not in hidden
        ]
        model["merges"] = kept if spelled else _as_lines(kept)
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

    Each special token is given a random spelling, which no text will hold. The library's own switch
    for this isn't enough: a Unigram model still finds `</s>` among its pieces.

    Attributes:
        hidden: The random spelling of each special token, which does encode to its id.
        opening, closing: The ids that the model expects before and after a text.
        special_ids: The ids of the special tokens.
        size: The number of tokens.
    """

    LAYOUTS: Layouts = (("tokenizer.json",),)

    def __init__(self, spec: Spec, origin: Path, controls: Collection[str] = ()) -> None:
        """Makes a tokenizer from a parsed file.

        Args:
            spec: The contents of a `tokenizer.json`.
            origin: The file to name in errors.
            controls: Tokens to treat as special, besides those that `spec` marks so.
        """
        try:
            marked = [
                token["content"] for token in spec.get("added_tokens", []) if token["special"]
            ]
            secret = os.urandom(8).hex()
            self.hidden = {token: f"\0{secret}{token}\0" for token in (*marked, *controls)}
            content = msgspec.json.encode(_hide(spec, self.hidden))
            self._engine = tokenizers.Tokenizer.from_buffer(content)
            framed = self._engine.encode("a")
        except Exception as error:  # The library raises nothing narrower.
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise malformed(origin, cause) from error
        text_at = [at for at, part in enumerate(framed.sequence_ids) if part is not None] or [0]
        self.opening: list[int] = framed.ids[: text_at[0]]
        self.closing: list[int] = framed.ids[text_at[-1] + 1 :]
        self.special_ids = frozenset(map(self.id_of, self.hidden)) - {None}
        self.size: int = self._engine.get_vocab_size()

    @classmethod
    def load(cls, file_or_folder: FilePath) -> Self:
        """Reads a `tokenizer.json`, given the file or its folder."""
        (path,) = locate(file_or_folder, cls.LAYOUTS)
        return cls(read_json(path), path)

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        """Turns text into ids. `special` adds the tokens that `frame` does."""
        ids: list[int] = self._engine.encode(check_text(text), add_special_tokens=False).ids
        return self.frame(ids) if special else ids

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        """Returns each text's ids, unframed. It keeps no offsets, so it is faster than `encode`."""
        checked = [check_text(text) for text in texts]
        return [e.ids for e in self._engine.encode_batch_fast(checked, add_special_tokens=False)]

    def frame(self, ids: list[int]) -> list[int]:
        """Puts the model's special tokens, such as `[CLS]` and `[SEP]`, around `ids`."""
        return [*self.opening, *ids, *self.closing]

    @cached_property
    def pair(self) -> PairFraming:
        """Says how a pair of texts is framed, between `opening` and `closing`."""
        framed, size = self._engine.encode("a", "a"), len(self.encode("a"))
        between = slice(len(self.opening) + size, len(framed) - len(self.closing) - size)
        return PairFraming(framed.ids[between], framed.type_ids[-1])

    def decode(self, ids: Iterable[int]) -> str:
        """Turns ids into text, skipping special ids and those with no token."""
        return str(self._engine.decode([index for index in map(int, ids) if self.piece(index)]))

    def id_of(self, token: str) -> int | None:
        """Returns the id of a token, special or not, or None if the vocabulary lacks it."""
        index: int | None = self._engine.token_to_id(self.hidden.get(token, token))
        return index

    def piece(self, index: int) -> str:
        """Returns an id's token as the vocabulary spells it, or "" if it is special or unused."""
        if index in self.special_ids or not 0 <= index < 2**32:
            return ""
        return self._engine.id_to_token(index) or ""
