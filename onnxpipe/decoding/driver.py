"""Steps any decoder graph, built or published, by the names that its session declares."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from onnxpipe.arrays import Array, Floats, Ints
from onnxpipe.decoding.cache import (
    CopiedCache,
    InPlaceCache,
    SlottedCache,
    SourceCache,
    present_name,
)
from onnxpipe.errors import ModelError
from onnxpipe.runtime.sessions import Session, Tensor
from onnxpipe.runtime.targets import (
    BANNED_LOGIT,
    FEATURES_KEY,
    IN_PLACE_CACHE,
    SHARED_ENCODER_ROWS,
    SLOTTED_CACHE,
)

# A long prompt goes in by chunks, which bounds the attention scores and logits held at once.
# Far into a long one, the chunks shrink to keep to so many scores for each head.
PROMPT_CHUNK, _LEAST_CHUNK, _MOST_SCORES = 256, 32, 2**21


class State(NamedTuple):
    """One row after `length` tokens. `keys` can be cut to an earlier length, and `rest` can't."""

    length: int
    keys: dict[str, Array]
    rest: dict[str, Array]


def chunk_end(start: int) -> int:
    return start + max(_LEAST_CHUNK, min(PROMPT_CHUNK, _MOST_SCORES // (start + 1)))


def _features(session: Session) -> set[str]:
    return set(session.metadata.get(FEATURES_KEY, "").split())


def takes_uneven_rows(session: Session) -> bool:
    return bool(_features(session) & {IN_PLACE_CACHE, SLOTTED_CACHE})


def on_host(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: np.asarray(tensor) for name, tensor in tensors.items()}


def _empty_caches(session: Session, rows: int, head_size: int | None) -> dict[str, Array]:
    """Keys and values of length 0, and convolution states of zeros."""
    caches = {}
    for name, port in session.inputs.items():
        if name.startswith("past_key_values") and len(port.shape) == 4:
            shape = [port.shape[1], 0, port.shape[3] or head_size]
        elif name.startswith("past") and "conv" in name:  # `past_conv.0` or `past.0.conv`.
            shape = list(port.shape[1:])
        else:
            continue
        if None in shape:
            raise ModelError(
                f"{session.path} leaves the shape of '{name}' open. Use another export of it."
            )
        caches[name] = np.zeros([rows, *(size or 0 for size in shape)], port.dtype)
    if not caches:
        raise ModelError(f"{session.path} has no cache inputs. Use a merged or with-past export.")
    return caches


def encode(encoder: Session, feed: Mapping[str, Array]) -> dict[str, Tensor]:
    """Runs an encoder, and names what it gives as its decoder's inputs."""
    results = encoder.run_keeping(feed, [], list(encoder.outputs))
    renamed = {
        "last_hidden_state": "encoder_hidden_states",
        "attention_mask": "encoder_attention_mask",
    }
    return {
        renamed.get(name, name.replace("present", "past_key_values")): value
        for name, value in {**feed, **results}.items()
        if name in renamed or name in results
    }


class Decoder:
    """One run of a decoder over `rows` sequences, of equal length unless they were `resume`d.

    `source` is `encode`'s result, for a model with an encoder. `head_size` serves exports that
    leave it open. A split export has an `opener`, which takes the first step and has no past.
    `best` never offers a `banned` token. A built graph has that token in its own ranking's mask.
    `trace` collects each step's last position of the output that is `traced`.
    """

    def __init__(
        self,
        session: Session,
        rows: int = 1,
        source: Mapping[str, Tensor] | None = None,
        head_size: int | None = None,
        *,
        opener: Session | None = None,
        banned: int | None = None,
        traced: str = "",
    ) -> None:
        self._session, self.length = session, 0
        self._behind: Ints | None = None  # By how much each row is shorter than `length`.
        self._opener, self._banned, self._traced = opener, banned, traced
        self.trace: list[Array] = []
        features = _features(session)
        empty = _empty_caches(session, rows, head_size)
        cross = {name: empty.pop(name) for name in list(empty) if ".encoder." in name}
        # An export computes these in its first step, and returns dummies or nothing after that.
        self._awaited = [name for name in cross if name not in (source or {})]
        self._source = SourceCache(
            {**cross, **(source or {})}, rows, shared=SHARED_ENCODER_ROWS in features
        )
        self._in_place = None
        if IN_PLACE_CACHE in features:
            keys = {name: empty.pop(name) for name in list(empty) if "key_values" in name}
            self._in_place = InPlaceCache(session, keys, rows)
        self._copied = (SlottedCache if SLOTTED_CACHE in features else CopiedCache)(empty)

    def rest(self) -> dict[str, Tensor]:
        """The part of the `state` that isn't keys, left on its device."""
        return {n: tensor for n, tensor in self._copied.tensors.items() if "key_values" not in n}

    def state(self) -> State:
        """Of a lone row. Later steps leave it as it is, so on the CPU nothing is copied."""
        tensors = on_host(self._copied.tensors) | (self._in_place.buffers if self._in_place else {})
        keys = {n: t[:, :, : self.length] for n, t in tensors.items() if "key_values" in n}
        return State(self.length, keys, {n: t for n, t in tensors.items() if n not in keys})

    def resume(self, states: Sequence[State]) -> None:
        """Goes on from a state for each row. Only keys are padded, and never a convolution."""
        lengths = np.array([state.length for state in states])
        self.length = int(lengths.max())
        self._behind = self.length - lengths if lengths.min() < self.length else None
        tensors = {name: np.concatenate([s.rest[name] for s in states]) for name in states[0].rest}
        if self._in_place:
            self._in_place.reserve(0, self.length + 1)
        for name, first in states[0].keys.items():
            shape = (len(states), first.shape[1], self.length, first.shape[3])
            if self._in_place:
                keys = self._in_place.buffers[name]
            else:
                keys = tensors[name] = np.zeros(shape, first.dtype)
            for row, state in enumerate(states):
                keys[row, :, : state.length] = state.keys[name][0, :, : state.length]
        self._copied.tensors = dict(tensors)

    def logits(self, tokens: Ints) -> Floats:
        """Takes [rows, new] tokens, and scores every candidate for the token after them."""
        (logits,) = self._feed(tokens, ["logits"], 1)
        return self._checked(logits.astype(np.float32, copy=False))

    def best(self, tokens: Ints, count: int) -> tuple[Floats, Ints]:
        """As `logits`, but only the `count` best log-probabilities, in order, and their ids."""
        if "top_ids" in self._session.outputs:
            count = min(count, self._session.outputs["logits"].shape[-1] or count)
            scores, ids = self._feed(tokens, ["top_logprobs", "top_ids"], count)
            return self._checked(scores), ids
        logits = self.logits(tokens)
        count = min(count, logits.shape[1])
        if self._banned is not None:
            logits[:, self._banned] = BANNED_LOGIT
        if count == 1:
            ids = logits.argmax(1, keepdims=True)
        else:
            ids = np.argpartition(logits, -count, axis=1)[:, -count:]
            order = np.argsort(-np.take_along_axis(logits, ids, 1), kind="stable")
            ids = np.take_along_axis(ids, order, 1)
        shifted = logits - np.take_along_axis(logits, ids[:, :1], 1)
        total = np.log(np.exp(shifted).sum(1, keepdims=True))
        return np.take_along_axis(shifted, ids, 1) - total, ids

    def select(self, rows: Ints) -> None:
        """Goes on with these rows. One may be named several times, or not at all."""
        self._source.select(rows)
        self._copied.select(rows)
        if self._in_place:
            self._in_place.select(rows, self.length)
        if self._behind is not None:
            lead = int(self._behind[rows].min())  # The longest row may have left.
            self._behind, self.length = self._behind[rows] - lead, self.length - lead

    def _checked(self, scores: Floats) -> Floats:
        if not np.isfinite(scores.max(axis=1)).all():
            raise ModelError(
                f"{self._session.path} gave scores that aren't numbers. Try another precision."
            )
        return scores

    def _feed(self, tokens: Ints, wanted: list[str], top_k: int) -> list[Array]:
        asked = [*wanted, self._traced] if self._traced else wanted
        while tokens.size:
            size = min(chunk_end(self.length) - self.length, tokens.shape[1])
            if self._session.device.bucketed:
                size = 1 << (size.bit_length() - 1)
            results, tokens = self._step(tokens[:, :size], asked, top_k), tokens[:, size:]
        if self._traced:
            self.trace.append(results[self._traced][:, -1].copy())
        return [results[name][:, -1] for name in wanted]

    def _step(self, tokens: Ints, wanted: list[str], top_k: int) -> dict[str, Array]:
        rows, past, total = len(tokens), self.length, self.length + tokens.shape[1]
        width = self._copied.reserve(total) if isinstance(self._copied, SlottedCache) else total
        mask = np.ones((rows, width), np.int64)
        if self._behind is not None:
            mask[:] = np.arange(width) < total - self._behind[:, None]
        mask[:, total:] = 0
        offered: dict[str, Any] = {
            "input_ids": tokens,
            "attention_mask": mask,
            "decoder_attention_mask": mask,
            "position_ids": np.arange(past, total)[None].repeat(rows, 0),
            "use_cache_branch": [past > 0],
            "num_logits_to_keep": 1,
            "top_k": [top_k],
            **self._source.tensors,
            **self._copied.tensors,
        }
        session = self._opener if self._opener and not past else self._session
        runner = self._in_place.reserve(past, total) if self._in_place else session
        awaited = [present_name(name) for name in self._awaited]
        results = runner.run_keeping(offered, wanted, [*self._copied.outputs, *awaited])
        self._copied.update(results)
        self._source.tensors |= {name: results[present_name(name)] for name in self._awaited}
        self.length, self._awaited = total, []
        return results
