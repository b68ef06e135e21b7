"""Translation, sentence by sentence."""

from collections.abc import Iterable
from functools import partial
from typing import overload

import numpy as np

from onnxpipe.decoding.beam import BeamSettings, beam_search
from onnxpipe.decoding.driver import Decoder, encode
from onnxpipe.decoding.loop import greedy
from onnxpipe.errors import ModelError, check_count, notify
from onnxpipe.pipelines.base import Pipeline, as_texts
from onnxpipe.pipelines.loading import Model
from onnxpipe.pipelines.sentences import replace_sentences, sentence_spans, separator
from onnxpipe.pipelines.translation_prompts import Prompts, check_languages
from onnxpipe.runtime.batches import Batch, Padding, Progress, map_batches, regroup
from onnxpipe.runtime.windows import plan_windows

# Source tokens in a batch, times the beams.
BATCH_TOKENS = 4096
MOST_BEAMS = 64


def output_limit(source_length: int, ceiling: int) -> int:
    """How many tokens a translation may have. It depends on its own source alone."""
    return min(3 * source_length + 10, ceiling)


class Translator(Pipeline):
    """Translates text and keeps its lines and spacing. The default model is `small100`."""

    def _load(self) -> None:
        model = Model(self._request, "translate")
        self._preset, self._prompts = model.preset, Prompts(model.preset, model.store)
        config = model.config()
        try:
            self._pad, self._end = config["pad_token_id"], config["eos_token_id"]
        except KeyError as error:
            raise ModelError(f"config.json has no {error}. Use the model's own file.") from error
        self._start = config.get("decoder_start_token_id") or (
            self._pad if self._preset.family == "t5" else self._end
        )
        positions = config.get("max_position_embeddings") or self._preset.translate.max_tokens
        self._ceiling = min(self._preset.translate.max_tokens, positions)
        self._encoder, self._decoder = model.open("encoder", "decoder")

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        text: str,
        to: str,
        *,
        source: str | None = None,
        beams: int | None = None,
        progress: Progress | None = None,
    ) -> str: ...

    @overload
    def __call__(
        self,
        text: Iterable[str],
        to: str,
        *,
        source: str | None = None,
        beams: int | None = None,
        progress: Progress | None = None,
    ) -> list[str]: ...

    def __call__(
        self,
        text: str | Iterable[str],
        to: str,
        *,
        source: str | None = None,
        beams: int | None = None,
        progress: Progress | None = None,
    ) -> str | list[str]:
        """Translates a text, or each of several.

        Args:
            text: Each line is translated by itself, sentence by sentence.
            to: The target language's code, such as "de".
            source: The text's language, which helps to find its sentences.
            beams: 1 is greedy decoding. The default is the model's own.
            progress: Called with the sentences done and their total.
        """
        target, source = check_languages(self._preset, to, source)
        settings = self._preset.translate
        beams = settings.beams if beams is None else beams
        check_count("beams", beams, 1, MOST_BEAMS)
        search = BeamSettings(beams, settings.length_penalty, settings.early_stopping)

        texts = as_texts(text)
        spans = [sentence_spans(each, source) for each in texts]
        found = (each[a:b] for each, own in zip(texts, spans, strict=True) for a, b in own)
        done = self._translate(list(dict.fromkeys(found)), target, search, progress)
        results = [
            replace_sentences(*pair, done, target) for pair in zip(texts, spans, strict=True)
        ]
        return results[0] if isinstance(text, str) else results

    def _translate(
        self, sentences: list[str], target: str, search: BeamSettings, progress: Progress | None
    ) -> dict[str, str]:
        parts = [self._parts(sentence) for sentence in sentences]
        opening = self._prompts.opening(target)
        rows = [[*opening, *ids, self._end] for own in parts for ids in own]
        run, budget = partial(self._decode, search), BATCH_TOKENS // search.beams
        outputs = map_batches(run, rows, budget, Padding(self._pad), progress)
        done = {}
        for sentence, own in zip(sentences, regroup(outputs, map(len, parts)), strict=True):
            done[sentence] = (
                separator(target).join(map(self._prompts.tokenizer.decode, own)).strip()
            )
            if not done[sentence]:
                done[sentence] = sentence
                notify(f"The model gave nothing for {sentence[:60]!r}, so it was left as it is.")
            elif any(ids[-1] != self._end for ids in own):
                notify(f"The translation of {sentence[:60]!r} ran to its length limit. Check it.")
        return done

    def _parts(self, sentence: str) -> list[list[int]]:
        """A sentence's ids, split between words if its translation might not fit the model."""
        tokenizer = self._prompts.tokenizer
        ids = tokenizer.encode(sentence)
        windows = plan_windows(
            len(ids),
            max(1, self._ceiling // 2),
            may_start=lambda place: tokenizer.piece(ids[place]).startswith("▁"),
        )
        return [ids[window.seen] for window in windows]

    def _decode(self, search: BeamSettings, batch: Batch) -> list[list[int]]:
        decoder = Decoder(self._decoder, len(batch.ids), encode(self._encoder, batch))
        starts = np.full((len(batch.ids), 1), self._start, np.int64)
        limits = [output_limit(length, self._ceiling) for length in batch.lengths.tolist()]
        if search.beams == 1:
            return greedy(decoder, starts, limits, {self._end})
        return beam_search(decoder, starts, limits, {self._end}, search)
