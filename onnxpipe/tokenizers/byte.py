"""Tokenizers whose every token is a known string of bytes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from onnxpipe.errors import InputError
from onnxpipe.tokenizers.common import FilePath, check_text
from onnxpipe.tokenizers.utf8 import Utf8State


def plain_turns(
    messages: Sequence[Mapping[str, Any]], tools: Sequence[Any] | None
) -> Iterator[tuple[bool, str]]:
    """Whether each turn is the model's, and its text. A system text opens the next question."""
    if tools:
        raise InputError("A tiny model takes no tools. Use another, such as LFM2.")
    waiting = ""
    for message in messages:
        role, text = message.get("role"), check_text(message.get("content"))  # type: ignore[arg-type]
        if role not in ("system", "user", "assistant"):
            raise InputError(f"A tiny model has no role {role!r}. Use system, user or assistant.")
        if role == "system":
            waiting += f"{text}\n"
        elif role == "user":
            yield False, waiting + text
            waiting = ""
        else:
            yield True, text
    if waiting:
        yield False, waiting


class ByteVocabulary:
    """Decoding and UTF-8 masking for a table of tokens, in which special ones have no bytes."""

    def __init__(self, tokens: Sequence[bytes], eos_id: int) -> None:
        self._tokens, self.eos_id, self.vocab_size = tuple(tokens), eos_id, len(tokens)
        self._debts: dict[str, NDArray[np.float64]] = {}  # Utf8State has eight states at most.

    def token_bytes(self, index: int) -> bytes:
        """What an id adds to the text: nothing if it is special or has no token."""
        return self._tokens[index] if 0 <= index < self.vocab_size else b""

    def decode(self, ids: Iterable[int], *, replace: bool = False) -> str:
        """Skips special ids. With `replace`, invalid UTF-8 becomes U+FFFD and isn't an error."""
        try:
            return b"".join(map(self.token_bytes, ids)).decode(
                errors="replace" if replace else "strict"
            )
        except UnicodeDecodeError as error:
            raise InputError(
                f"These ids aren't valid UTF-8 at byte {error.start}. Pass replace=True to go on."
            ) from error

    def allowed(self, state: Utf8State, remaining: int | None = None) -> NDArray[np.bool_]:
        """A mask over the vocabulary, true for the tokens that may come next.

        `remaining` is how many tokens may still be generated, this one included. A character is
        begun only if it can be finished by then, and EOS may come only between characters.
        """
        if (key := repr(state)) not in self._debts:
            following = (state.after(token) if token else None for token in self._tokens)
            debts = np.array([after.pending if after else np.inf for after in following], float)
            debts[self.eos_id] = 0 if state.complete else np.inf
            self._debts[key] = debts
        return self._debts[key] < (np.inf if remaining is None else remaining)


class ByteTokenizer(ByteVocabulary):
    """For a model with no vocabulary file. Byte b is id 256 + b."""

    pad_id, bos_id, unknown_id = 0, 1, 3
    _FIRST_BYTE = 256

    def __init__(self) -> None:
        super().__init__([b""] * self._FIRST_BYTE + [bytes([b]) for b in range(256)], eos_id=2)

    @classmethod
    def load(cls, file_or_folder: FilePath | None = None) -> Self:
        """There is nothing to read. This is here so that all the tokenizers load alike."""
        return cls()

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        ids = [self._FIRST_BYTE + byte for byte in check_text(text).encode()]
        return [self.bos_id, *ids, self.eos_id] if special else ids

    def encode_raw(self, text: str) -> list[int]:
        return [self.bos_id, *self.encode(text)]

    def encode_chat(
        self, messages: Sequence[Mapping[str, Any]], *, tools: Sequence[Any] | None = None
    ) -> list[int]:
        """BOS, and then each turn with EOS after it."""
        turns = ([*self.encode(text), self.eos_id] for _, text in plain_turns(messages, tools))
        return [self.bos_id, *(index for turn in turns for index in turn)]
