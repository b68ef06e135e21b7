"""Runs a translation model on plain sentences, and returns scored candidates."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from onnxpipe.decoding.beam import BeamSettings, Hypothesis, Sources, Veto, beam_search
from onnxpipe.decoding.decoder_cache import takes_uneven_rows
from onnxpipe.decoding.driver import Decoder, encode
from onnxpipe.families.base.translation import TranslationFamily
from onnxpipe.pipelines.translation.attention import QUERIES, word_attention
from onnxpipe.pipelines.translation.checks import check_answer
from onnxpipe.pipelines.translation.loops import LoopDetector
from onnxpipe.pipelines.translation.refilling import SentenceQueue, merged
from onnxpipe.runtime.batches import Batch, Padding, Progress, count_workers, map_batches
from onnxpipe.runtime.workers import BATCHES_PER_WORKER

# The most source tokens and rows in a batch, counting every beam. Rows have a limit of their own
# because each has a whole vocabulary's logits.
BATCH_TOKENS, BATCH_ROWS = 4096, 256
_CPU_LOGITS = 2**22  # The most logits in one step on a CPU, which larger batches don't speed up.
_FEWEST_SHARES = 4  # With fewer beams, larger batches take more memory than they are worth.
_FEWEST_WORKER_ROWS = 16  # A smaller batch's step is mostly the reading of the weights.
# In a batch that stays full, more rows and tokens would only take more memory.
_GREEDY_ROWS, _BEAM_ROWS, _TOKENS_PER_ROW = 40, 64, 56
MOST_BEAMS = 64
# Models learn from sentences, and leave out clauses of inputs much longer than this.
_LONGEST_SOURCE = 100
_UNSET_LENGTH = 20  # What `transformers` writes for a model that has no `max_length` of its own.

_Rows = Sequence[list[int]]
# Encodes some rows, which the results will call by these numbers.
_NewSources = Callable[[_Rows, Sequence[int]], Sources]


def output_limit(source_length: int, ceiling: int) -> int:
    """Returns how many tokens a translation may have. It doesn't depend on the batch."""
    return min(3 * source_length + 10, ceiling)


@dataclass(frozen=True, slots=True)
class Candidate:
    """One hypothesis of the beam search, decoded to text.

    Attributes:
        text: The translation.
        score: The log-probability per token.
        degenerate: Whether it loops, or reached its length limit without ending.
        has_unknown: Whether it has the unknown token, for something that the model couldn't spell.
    """

    text: str
    score: float
    degenerate: bool = False
    has_unknown: bool = False


def _setting(preset_value: Any, files: Sequence[dict[str, Any]], key: str, default: Any) -> Any:
    """Returns the first value of the right type: the preset's, a file's, or else the default."""
    values = [preset_value, *(file.get(key) for file in files)]
    kinds = (int, float) if isinstance(default, float) else (type(default),)
    return next((value for value in values if type(value) in kinds), default)


class SentenceTranslator:
    """Translates plain sentences in batches, by beam search.

    Attributes:
        beams: The model's own number of beams.
        longest_source: The tokens beyond which a sentence should be split.
        check: Finds what is wrong with an answer, by comparing it with its source.
        attention: Takes the last two arguments of `word_attention`. It is None for an export.
    """

    def __init__(self, family: TranslationFamily) -> None:
        self.family, self._end, config = family, family.end_id, family.config
        self._source_prefix = cache(family.source_prefix)
        self._piece = cache(family.piece)
        self._loop_detector = LoopDetector(self._piece)
        self.check = check_answer
        self._read_defaults()
        sessions = family.sessions
        # In a split export, the graph called the decoder takes only the first step.
        self._opener = sessions["decoder"] if "decoder_with_past" in sessions else None
        self._decoder = sessions.get("decoder_with_past") or sessions["decoder"]
        self._encoder, self._padding, self._rows = (
            sessions["encoder"],
            Padding(family.pad_id),
            BATCH_ROWS,
        )
        if self._encoder.device.kind == "cpu":
            size = max(1, _setting(None, [config], "vocab_size", 1))
            self._rows = min(BATCH_ROWS, _CPU_LOGITS // size)
        if self._encoder.device.bucketed:
            self._padding = self._padding.bucketed(config.get("max_position_embeddings", 1024))
        has_queries = QUERIES in self._decoder.outputs
        self.attention = partial(word_attention, family, self._padding) if has_queries else None

    def _read_defaults(self) -> None:
        """Takes each decoding setting from the preset, or else from the model's own files."""
        given, config = self.family.preset.translate, self.family.config
        files = self.family.generation_defaults
        self._search = BeamSettings(
            min(max(_setting(given.beams, files, "num_beams", 1), 1), MOST_BEAMS),
            _setting(given.length_penalty, files, "length_penalty", 1.0),
            _setting(given.early_stopping, files, "early_stopping", False),
        )
        files = [file for file in files if file.get("max_length") != _UNSET_LENGTH]
        ceiling = max(1, _setting(given.max_tokens, files, "max_length", 256))
        # The start token and a forced one take positions too.
        self._ceiling = min(ceiling, _setting(None, [config], "max_position_embeddings", 2**20) - 2)
        self.beams = self._search.beams
        self.longest_source = min(max(1, self._ceiling // 2), _LONGEST_SOURCE)

    def row(self, text: str, source: str, target: str) -> list[int]:
        """Returns the encoder's tokens for a sentence, with the prefix and the end token."""
        return [*self._source_prefix(source, target), *self.family.encode(text), self._end]

    def translate(
        self,
        sentences: Sequence[tuple[str, str]],
        target: str,
        beams: int,
        *,
        strict: bool = False,
        scored: bool = True,
        progress: Progress | None = None,
    ) -> list[list[Candidate]]:
        """Returns the candidates for each sentence, best first.

        Args:
            sentences: Pairs of a text and the model's code for its language.
            target: The model's code for the target language.
            beams: The width of the beam search.
            strict: Bars loops, unknown tokens and an empty answer during the search.
            scored: Whether the scores are wanted. If not, one beam is faster, and scores 0.
            progress: Called with the sentences done and their total.
        """
        rows = [self.row(text, source, target) for text, source in sentences]
        forced = self.family.target_prefix(target)
        search = replace(self._search, beams=beams, forced=len(forced), scored=scored)
        search = replace(search, early_stopping=True) if beams == 1 else search

        def sources(own: _Rows, numbers: Sequence[int]) -> Sources:
            return Sources(
                self.decoder(self._padding.apply(own)),
                np.array([[self.family.start_id, *forced]] * len(own)),
                [output_limit(len(row), self._ceiling) for row in own],
                [self._veto(row) for row in own] if strict else (),
                numbers,
            )

        run = self._refilled if takes_uneven_rows(self._decoder) else self._in_whole_batches
        found = run(rows, sources, search, progress)
        return [
            [self._candidate(each, row) for each in hypotheses]
            for hypotheses, row in zip(found, rows, strict=True)
        ]

    def _refilled(
        self, rows: _Rows, sources: _NewSources, search: BeamSettings, progress: Progress | None
    ) -> list[list[Hypothesis]]:
        """Searches in one batch for each worker, which is refilled as its sentences finish."""
        batches = len(rows) * search.beams // _FEWEST_WORKER_ROWS
        workers = count_workers([self._decoder, self._encoder], batches)
        most_rows = min(self._rows, _BEAM_ROWS if search.beams > 1 else _GREEDY_ROWS)
        most, share = max(1, most_rows // search.beams), -(-len(rows) // workers)
        queue = SentenceQueue(list(map(len, rows)), min(most, share), most * _TOKENS_PER_ROW)

        def encoded(numbers: list[int]) -> Sources:
            return sources([rows[number] for number in numbers], numbers)

        def refill(places: int, running: int) -> Sources | None:
            return encoded(numbers) if (numbers := queue.refill(places, running)) else None

        def work() -> Iterator[tuple[int, list[Hypothesis]]]:
            while first := queue.begin():
                more = partial(refill, len(first))
                yield from beam_search(encoded(first), {self._end}, search, more)

        found = {}
        with closing(merged(work, workers)) as results:
            for number, hypotheses in results:
                found[number] = hypotheses
                if progress:
                    progress(len(found), len(rows))
        return [found[number] for number in range(len(rows))]

    def _in_whole_batches(
        self, rows: _Rows, sources: _NewSources, search: BeamSettings, progress: Progress | None
    ) -> list[list[Hypothesis]]:
        """Searches in batches that each run to their end, for a decoder that needs even rows."""

        def run(batch: Batch) -> list[list[Hypothesis]]:
            ids = [row[:size] for row, size in zip(batch.ids.tolist(), batch.lengths, strict=True)]
            found = dict(beam_search(sources(ids, ()), {self._end}, search))
            return [found[number] for number in range(len(ids))]

        budget, most_rows = self._batch_limits(len(rows), search.beams)
        sessions = self._decoder, self._encoder
        return map_batches(run, rows, budget, self._padding, progress, most_rows, sessions)

    def _batch_limits(self, sentences: int, beams: int) -> tuple[int, int]:
        """Returns the most tokens and the most sentences for one batch.

        With several workers, batches are smaller: each worker needs enough of them, and several are
        in memory at once.
        """
        shares, most, workers = beams, self._rows // beams, self._decoder.workers
        part = sentences // (BATCHES_PER_WORKER * workers)
        if workers > 1 and part * beams >= _FEWEST_WORKER_ROWS:
            shares, most = 2 * beams, min(most, part)
        return BATCH_TOKENS // max(shares, _FEWEST_SHARES), max(1, most)

    def decoder(self, batch: Batch) -> Decoder:
        """Runs the encoder on a batch, and returns a decoder that attends to its output."""
        source = encode(self._encoder, batch.bert_inputs())
        rows, banned = len(batch.ids), self.family.pad_id if self.family.bans_pad else None
        return Decoder(self._decoder, rows, source, opener=self._opener, banned=banned)

    def _is_unknown(self, token: int) -> bool:
        return token != self._end and not self._piece(token)

    def _veto(self, source: list[int]) -> Veto:
        """Returns a test that bars unknown tokens, an empty answer, and new repeats."""
        repeats = self._loop_detector.veto(source)

        def bars(tokens: Sequence[int]) -> bool:
            is_empty = tokens[-1] == self._end and not self.family.decode(tokens)
            return is_empty or self._is_unknown(tokens[-1]) or repeats(tokens)

        return bars

    def _candidate(self, hypothesis: Hypothesis, source: list[int]) -> Candidate:
        score, tokens = hypothesis
        degenerate = tokens[-1] != self._end or self._loop_detector.is_looping(tokens, source)
        return Candidate(
            self.family.decode(tokens), score, degenerate, any(map(self._is_unknown, tokens))
        )
