"""Chat with a small language model."""

from collections.abc import Generator as Producer
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

import numpy as np

from onnxpipe.decoding.driver import Decoder
from onnxpipe.decoding.loop import steps
from onnxpipe.decoding.sampling import Sampling
from onnxpipe.decoding.stops import StopStrings
from onnxpipe.errors import InputError, check_count, suggestion
from onnxpipe.pipelines.base import Pipeline, as_texts
from onnxpipe.pipelines.loading import Model
from onnxpipe.tokenizers.lfm2 import Lfm2Tokenizer

Messages: TypeAlias = Sequence[Mapping[str, Any]]
Prompt: TypeAlias = str | Messages

DEFAULT_MAX_TOKENS = 512
# No token is this long, so a prompt with more characters for each position needn't be tokenized.
_LONGEST_TOKEN = 256


class Options(TypedDict, total=False):
    """What a call may set. None, like leaving an option out, takes the preset's default."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None


@dataclass(frozen=True)
class Usage:
    """Token counts. The answer's includes its end token."""

    prompt_tokens: int
    completion_tokens: int

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class Completion:
    """An answer. `finish_reason` is "length" if the token limit cut it short."""

    text: str
    finish_reason: Literal["stop", "length"]
    usage: Usage

    def __str__(self) -> str:
        return self.text


class Stream(Iterator[str]):
    """An answer's pieces as they come. After the last, `completion` has the whole of it."""

    def __init__(self, pieces: Producer[str, None, Completion]) -> None:
        self._pieces = pieces
        self.completion: Completion | None = None

    def __next__(self) -> str:
        try:
            return next(self._pieces)
        except StopIteration as end:
            self.completion = self.completion or end.value
            raise

    def close(self) -> None:
        """Stops the work."""
        self._pieces.close()


def _finish(pieces: Producer[str, None, Completion]) -> Completion:
    try:
        while True:
            next(pieces)
    except StopIteration as end:
        completion: Completion = end.value
        return completion


def _messages(prompt: Prompt) -> Messages:
    if isinstance(prompt, str):
        if not prompt.strip():
            raise InputError("The prompt is empty. Give the model something to answer.")
        return [{"role": "user", "content": prompt}]
    messages: list[Any] = list(prompt) if isinstance(prompt, Sequence) else [None]
    if not all(isinstance(m, Mapping) and m.get("content") is not None for m in messages):
        raise InputError("A prompt is a str, or a list of dicts with a 'role' and a 'content'.")
    return messages


class Generator(Pipeline):
    """Answers prompts through the model's chat template. The default model is `lfm2-350m`."""

    def _load(self) -> None:
        model = Model(self._request, "generate")
        files = model.store.tokenizer(Lfm2Tokenizer.LAYOUTS, Lfm2Tokenizer.EXTRAS)
        self._tokenizer, self._defaults = Lfm2Tokenizer.load(files), model.preset.generate
        config = model.config()
        listed = (config, model.store.json("generation_config.json", optional=True))
        ends = [self._tokenizer.eos_id, *(settings.get("eos_token_id") for settings in listed)]
        self._ends = {int(end) for some in ends if some is not None for end in np.ravel(some)}
        limits = (self._defaults.context, config.get("max_position_embeddings"))
        self._context: int = min(filter(None, limits), default=2048)
        self._head_size = config.get("head_dim") or (
            config.get("hidden_size", 0) // config.get("num_attention_heads", 1) or None
        )
        (self._session,) = model.open("model")

    @overload
    def __call__(self, prompt: Prompt, **options: Unpack[Options]) -> Completion: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(
        self, prompt: Iterable[Prompt], **options: Unpack[Options]
    ) -> list[Completion]: ...

    def __call__(self, prompt: Any, **options: Unpack[Options]) -> Completion | list[Completion]:
        """Answers a str or a conversation (a list of dicts), or each of a list of those."""
        if not isinstance(prompt, str | bytes | Mapping) and isinstance(prompt, Iterable):
            prompt = list(prompt)
            if not any(isinstance(item, Mapping) for item in prompt):
                answers = [self._answer(item, options) for item in prompt]
                return [_finish(answer) for answer in answers]
        return _finish(self._answer(prompt, options))

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> Stream:
        """One answer as pieces of text, which join to exactly what a plain call gives."""
        return Stream(self._answer(prompt, options))

    def _encode(self, prompt: Prompt) -> list[int]:
        messages = _messages(prompt)
        characters = sum(len(str(message["content"])) for message in messages)
        if characters > self._context * _LONGEST_TOKEN:
            size = f"{characters} characters"
        elif len(ids := self._tokenizer.encode_chat(messages)) >= self._context:
            size = f"{len(ids)} tokens"
        else:
            return ids
        raise InputError(
            f"The prompt has {size}, and the model takes {self._context} tokens with its answer. "
            "Shorten the prompt."
        )

    def _answer(self, prompt: Prompt, options: Options) -> Producer[str, None, Completion]:
        """Checks everything at once. The model starts when the first piece is asked for."""
        known = Options.__annotations__
        for name in options.keys() - known:
            raise InputError(
                f"Unknown option '{name}'.{suggestion(name, known)} Use: {', '.join(known)}."
            )
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        names = [field.name for field in fields(Sampling)]
        sampling = Sampling(*(given.get(name, getattr(self._defaults, name)) for name in names))
        sampler = sampling.sampler(given.get("seed"))
        check_count("max_tokens", limit := given.get("max_tokens", DEFAULT_MAX_TOKENS), 1)
        stops = StopStrings([stop for stop in as_texts(given.get("stop", ())) if stop])
        ids = self._encode(prompt)

        def pieces() -> Producer[str, None, Completion]:
            decoder = Decoder(self._session, head_size=self._head_size)
            limits = [min(limit, self._context - len(ids))]
            text, written, count, ended = self._tokenizer.stream_decoder(), [], 0, False
            for _, token in steps(decoder, np.array([ids]), limits, self._ends, sampler):
                count, ended = count + 1, token in self._ends
                if piece := "" if ended else stops.push(text.push(token)):
                    written.append(piece)
                    yield piece
                if stops.stopped:
                    break
            if piece := stops.push(text.flush()) + stops.flush():
                written.append(piece)
                yield piece
            reason: Literal["stop", "length"] = "stop" if ended or stops.stopped else "length"
            return Completion("".join(written), reason, Usage(len(ids), count))

        return pieces()
