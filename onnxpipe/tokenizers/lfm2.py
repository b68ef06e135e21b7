"""The BPE tokenizer of LFM2, which serves Llama-style chat models too."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from onnxpipe.errors import InputError, ModelError
from onnxpipe.formats.files import read_json, read_model_text
from onnxpipe.tokenizers.common import FilePath, Layouts, check_text, locate
from onnxpipe.tokenizers.subword import Spec, SubwordTokenizer, bpe_spec
from onnxpipe.tokenizers.tool_calls import CALL_MARKERS, ToolCall, write_calls

if TYPE_CHECKING:
    from onnxpipe.tokenizers.chat_template import ChatTemplate

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
# Byte-level BPE spells a printable byte as itself, and the others as characters from U+0100 up.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}
_USUAL_TOKENS = {"bos_token": "<|startoftext|>", "eos_token": "<|im_end|>", "pad_token": "<|pad|>"}


class StreamDecoder:
    """Decodes id by id. The pieces join to exactly `decode`'s text, and none splits a character."""

    def __init__(self, token_bytes: Callable[[int], bytes], *, drop_space: bool = False) -> None:
        self._token_bytes, self._drop_space = token_bytes, drop_space
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def push(self, index: int) -> str:
        """The text that this id completes, which may be none."""
        data = self._token_bytes(int(index))
        if data and self._drop_space:
            data, self._drop_space = data.removeprefix(b" "), False
        return self._utf8.decode(data)

    def flush(self) -> str:
        """Ends the stream. An unfinished character becomes U+FFFD."""
        return self._utf8.decode(b"", final=True)


class Lfm2Tokenizer:
    """Special ids come from the model's files. One that they don't name is None."""

    LAYOUTS: Layouts = (("tokenizer.json",),)
    EXTRAS = ("tokenizer_config.json", "chat_template.jinja")

    def __init__(self, spec: Spec, settings: Mapping[str, Any], origin: Path) -> None:
        """Use `load` or `from_vocab`."""
        named = {key: settings.get(key) for key in (*_USUAL_TOKENS, "unk_token")}
        tokens = {
            key: str(token.get("content") if isinstance(token, dict) else token)
            for key, token in named.items()
            if token
        }
        added = {token.get("content") for token in spec.get("added_tokens", [])}
        markers = CALL_MARKERS if added.issuperset(CALL_MARKERS) else ()
        self._subwords = subwords = SubwordTokenizer(spec, origin, [*tokens.values(), *markers])
        self.call_ids = tuple(map(subwords.id_of, markers))
        if not settings:  # A lone tokenizer.json doesn't say which token is which.
            tokens = {
                key: token for key, token in _USUAL_TOKENS.items() if token in subwords.hidden
            }
        self.bos_id, self.eos_id, self.pad_id = (
            subwords.id_of(tokens[key]) if key in tokens else None for key in _USUAL_TOKENS
        )
        if self.bos_id is None and subwords.opening:
            self.bos_id = subwords.opening[0]
        self.vocab_size = subwords.size

        self._literal = {token["id"] for token in spec.get("added_tokens", [])}
        steps = json.dumps([spec.get(key) for key in ("normalizer", "pre_tokenizer", "decoder")])
        self._byte_level = '"ByteLevel"' in steps
        self._byte_fallback = bool(spec["model"].get("byte_fallback"))
        # SentencePiece-style vocabularies put a space before the text, which decoding takes off.
        self._drop_space = not self._byte_level and self._raw(self.encode("a")).startswith(b" ")

        source = settings.get("chat_template")
        if isinstance(source, list):
            source = {entry.get("name"): entry.get("template") for entry in source}.get("default")
        controls = [token for token in subwords.hidden if subwords.id_of(token) is not None]
        self._template = None
        if source:  # Jinja takes as long to import as a small model takes to open.
            from onnxpipe.tokenizers.chat_template import ChatTemplate

            self._template = ChatTemplate(source, controls, tokens)

    @classmethod
    def load(cls, file_or_folder: FilePath) -> Self:
        """Reads `tokenizer.json`, and any `tokenizer_config.json` and `chat_template.jinja`."""
        (path,) = locate(file_or_folder, cls.LAYOUTS)
        config, template = (path.with_name(name) for name in cls.EXTRAS)
        settings = read_json(config) if config.is_file() else {}
        if template.is_file():
            settings = (settings or _USUAL_TOKENS) | {"chat_template": read_model_text(template)}
        return cls(read_json(path), settings, path)

    @classmethod
    def from_vocab(
        cls,
        vocab: Mapping[str, int],
        merges: Iterable[str | tuple[str, str]],
        *,
        bos_token: str | None = _USUAL_TOKENS["bos_token"],
        eos_token: str | None = _USUAL_TOKENS["eos_token"],
        pad_token: str | None = _USUAL_TOKENS["pad_token"],
        special_tokens: Iterable[str] = (),
        chat_template: str | None = None,
    ) -> Self:
        """Byte-level BPE with LFM2's word split, or byte fallback given `<0xNN>` tokens."""
        named = {"bos_token": bos_token, "eos_token": eos_token, "pad_token": pad_token}
        specials = dict.fromkeys(filter(None, [*named.values(), *special_tokens]))
        spec = bpe_spec(dict(vocab), merges, specials)
        if any(map(_BYTE_TOKEN.fullmatch, vocab)):
            spec["model"]["byte_fallback"] = True
            if "▁" in vocab:
                spec["normalizer"] = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
        else:
            words = {"pattern": {"Regex": _WORDS}, "behavior": "Isolated", "invert": False}
            flags = dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False)
            steps = [{"type": "Split"} | words, {"type": "ByteLevel"} | flags]
            spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
        return cls(spec, named | {"chat_template": chat_template}, Path("The vocabulary"))

    def is_special(self, index: int) -> bool:
        return index in self._subwords.special_ids

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        """`special` puts BOS first. A prompt gets no EOS."""
        ids = self._subwords.encode(text)
        return [self.bos_id, *ids] if special and self.bos_id is not None else ids

    def encode_chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Any] | None = None,
        add_generation_prompt: bool = True,
    ) -> list[int]:
        """The ids of the model's chat template. No message can spell a control token."""
        if self._template is None:
            raise ModelError("This model has no chat template. Use an instruction-tuned model.")
        if not messages or not all(isinstance(m, Mapping) and "role" in m for m in messages):
            raise InputError("Messages must be a list of dicts with a 'role' and a 'content'.")
        if tools and not self._template.uses("tools"):
            raise InputError(
                "This model's chat template takes no tools. Use another, such as LFM2."
            )
        parts = self._template.render(
            messages=[self._with_calls(message, self._template) for message in messages],
            tools=tools,
            add_generation_prompt=add_generation_prompt,
        )
        parts[1::2] = [self._subwords.hidden[control] for control in parts[1::2]]
        return self._subwords.encode("".join(parts))

    def _with_calls(
        self, message: Mapping[str, Any], template: "ChatTemplate"
    ) -> Mapping[str, Any]:
        """LFM2's templates pass over past calls, so those are written as the model wrote them."""
        if not message.get("tool_calls"):
            return message
        calls, content = ToolCall.all_of(message["tool_calls"]), message.get("content") or ""
        if template.uses("tool_calls"):
            return {**message, "content": content, "tool_calls": [call.as_dict() for call in calls]}
        opening, closing = CALL_MARKERS if self.call_ids else ("", "")
        parts = ["", opening, write_calls(calls), closing, check_text(content)]
        return {"role": message["role"], "content": template.with_controls(parts)}

    def encode_raw(self, text: str) -> list[int]:
        """A text to go on from, after any token that the tokenizer opens every text with."""
        return [*self._subwords.opening, *self._subwords.encode(text)]

    def token_bytes(self, index: int) -> bytes:
        """What an id adds to the text: nothing if it is special or has no token."""
        piece = self._subwords.piece(index)
        if self._byte_fallback and (byte := _BYTE_TOKEN.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        if index in self._literal:
            return piece.encode()
        if self._byte_level and all(char in _BYTE_OF for char in piece):
            return bytes(_BYTE_OF[char] for char in piece)
        return piece.replace("▁", " ").encode()

    def stream_decoder(self) -> StreamDecoder:
        return StreamDecoder(self.token_bytes, drop_space=self._drop_space)

    def decode(self, ids: Iterable[int]) -> str:
        """Skips special ids. Bytes that aren't UTF-8 become U+FFFD."""
        stream = self.stream_decoder()
        return "".join(map(stream.push, ids)) + stream.flush()

    def _raw(self, ids: Iterable[int]) -> bytes:
        return b"".join(map(self.token_bytes, ids))
