"""Feeds texts to their models a block at a time: many at once, or one as it arrives."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from onnxpipe.formats.changes import Change
from onnxpipe.lazy import lazy_re
from onnxpipe.pipelines.finishing.places import LineCounter
from onnxpipe.pipelines.finishing.stage import Rewritten
from onnxpipe.pipelines.identification import SAMPLE
from onnxpipe.pipelines.punctuation.edits import Edit, apply_edits
from onnxpipe.pipelines.punctuation.labelling import (
    MarkBias,
    PunctuationOptions,
    TextLabeller,
    label_ready_words,
)
from onnxpipe.pipelines.punctuation.languages import has_chinese, has_words
from onnxpipe.pipelines.punctuation.routing import ModelRouter, Route
from onnxpipe.pipelines.utterances import FEW_WORDS, is_plainly_english, words_of
from onnxpipe.runtime.batches import Progress

BLOCK_CHARACTERS = 8192  # The most of one text that goes to the model at once.
_ROUND_CHARACTERS = 8 * BLOCK_CHARACTERS  # The same for all texts together.
_BLANK_LINE = lazy_re(r"\n[^\S\n]*\n")


@dataclass
class PunctuationJob:
    """One whole text to punctuate, with its progress and its result.

    Attributes:
        text: The text as it was given.
        mark_bias: The logit bias from a transcript's pauses, or None for a plain text.
        language: The language that a transcript states, if any.
        context: What to judge its language by if it is short, as all of its transcript's text.
        records: What the finishing steps have rewritten.
        edits: The result for a transcript, which still has to be put into its segments.
        pieces: The result for a plain text, in pieces to be joined.
        fed: How many characters the labeller has been given.
        written: How many characters the result covers.
    """

    text: str
    mark_bias: MarkBias | None = None
    language: str | None = None
    context: str = ""
    records: list[Rewritten] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    fed: int = 0
    written: int = 0

    def collect(self, labeller: TextLabeller) -> None:
        """Adds the labeller's new edits to the result."""
        (edits, records), settled = labeller.take_edits(), labeller.settled
        self.records += records
        if self.mark_bias:
            self.edits += edits
        else:
            self.pieces.append(apply_edits(self.text[self.written : settled], edits, self.written))
        self.written = settled


class _Routes:
    """Routes the texts of one call or stream, with one notice for those that no model knows."""

    def __init__(self, router: ModelRouter, options: PunctuationOptions) -> None:
        self._router, self._options, self._has_warned = router, options, False
        self.detects = not options.language and (
            router.needs_language or options.steps.need_language
        )

    def route(self, job: PunctuationJob, *, is_mixed: bool = False) -> Route:
        """Returns the route of a text, which for a stream is only its beginning."""
        router, named = self._router, self._options.language
        language = named or job.language
        is_stated = bool(named or (language and not router.named))
        if not language and self.detects:
            is_short = bool(job.context) and len(words_of(job.text)) < FEW_WORDS
            language = router.language_of(job.context if is_short else job.text)
            if router.lacks(language) and not self._has_warned:
                router.warn_of(language)
                self._has_warned = True
        return router.route(job.text, language or "en", is_stated=is_stated, is_mixed=is_mixed)

    def labeller(self, job: PunctuationJob) -> TextLabeller:
        route = self.route(job)
        if self._options.steps.need_language:
            self._options.steps.check_language(route.language)
        return TextLabeller(route.family, self._options, route.language, job.mark_bias)


def run_jobs(
    jobs: Sequence[PunctuationJob],
    router: ModelRouter,
    options: PunctuationOptions,
    progress: Progress | None,
) -> None:
    """Punctuates whole texts, and leaves each result in its job.

    Each round takes a block from each of several texts, so that short texts share batches and long
    ones need little memory.
    """
    waiting: deque[PunctuationJob] = deque()
    for job in jobs:
        if has_words(job.text):
            waiting.append(job)
        else:  # No model is needed, so none is downloaded.
            job.pieces.append(job.text)
    total, done, routes = sum(len(job.text) for job in waiting), 0, _Routes(router, options)
    running: list[tuple[PunctuationJob, TextLabeller]] = []
    while running or waiting:
        room = _ROUND_CHARACTERS - BLOCK_CHARACTERS * len(running)
        while waiting and room > 0:
            job = waiting.popleft()
            running.append((job, routes.labeller(job)))
            room -= min(len(job.text), BLOCK_CHARACTERS)
        for job, labeller in running:
            block = job.text[job.fed : job.fed + BLOCK_CHARACTERS]
            job.fed, done = job.fed + len(block), done + len(block)
            labeller.add(block, last=job.fed == len(job.text))
        label_ready_words([labeller for _, labeller in running])
        for job, labeller in running:
            job.collect(labeller)
        running = [(job, labeller) for job, labeller in running if job.fed < len(job.text)]
        if progress:
            progress(done, total)


def _blocks(chunks: Iterable[str]) -> Iterator[str]:
    """Cuts long chunks into blocks, and drops empty ones."""
    return (
        chunk[at : at + BLOCK_CHARACTERS]
        for chunk in chunks
        for at in range(0, len(chunk), BLOCK_CHARACTERS)
    )


def _shows_language(head: str) -> bool:
    """Tells whether a stream's first words will do to choose its model and its rules."""
    is_closed = bool(_BLANK_LINE.search(head.lstrip()))
    is_long = len(words_of(head)) > FEW_WORDS or len(head) >= SAMPLE
    return is_closed or is_long or is_plainly_english(head) or has_chinese(head)


def stream_text(
    chunks: Iterable[str],
    router: ModelRouter,
    options: PunctuationOptions,
    lookahead: int | None,
    changes: list[Change] | None,
) -> Iterator[str]:
    """Punctuates one text as its chunks arrive, and yields each piece once it is final.

    The language is judged again whenever the text has doubled, until it is as long as the sample of
    a whole text. A stream switches to the Chinese model when Chinese appears, and then stays there.
    """
    labeller, chinese = None, False
    pending, offset = "", 0  # The text that hasn't been yielded, and where it starts.
    head, judged = "", 0  # The text's beginning, and its length when its language was judged.
    routes, lines = _Routes(router, options), LineCounter()
    for block in chain(_blocks(chunks), [""]):
        pending, head = pending + block, (head + block)[:SAMPLE]
        turns_chinese = not chinese and has_chinese(block) and has_chinese(pending)
        chinese |= turns_chinese
        if labeller:
            has_grown = len(head) > judged and (len(head) >= min(2 * judged, SAMPLE) or not block)
            if turns_chinese and labeller.language == "en" and not options.language:
                labeller.switch(*routes.route(PunctuationJob(pending, None, "en"), is_mixed=True))
            elif has_grown and routes.detects and not chinese:
                labeller.switch(*routes.route(PunctuationJob(head)))
                judged = len(head)
            labeller.add(block, last=not block)
        elif has_words(pending if routes.detects else block) and (
            not (routes.detects and block) or _shows_language(pending)
        ):
            labeller, judged = routes.labeller(PunctuationJob(pending)), len(head)
            labeller.add(pending, last=not block)
        else:
            continue
        label_ready_words([labeller], lookahead)
        size = labeller.settled - offset
        if size:
            edits, records = labeller.take_edits()
            if changes is not None:
                changes += lines.changes(pending[:size], records)
            yield apply_edits(pending[:size], edits, offset)
            pending, offset = pending[size:], offset + size
    if pending:
        yield pending
