"""Answers on a terminal: one as it streams, and the loop of `onnxpipe chat`."""

import sys
import time
from pathlib import Path

from onnxpipe.cli import streams
from onnxpipe.errors import InputError
from onnxpipe.pipelines.generator import DEFAULT_MAX_TOKENS, Generator, Options, Stream

_HELP = "/reset forgets the conversation, and /exit or Ctrl-D ends it. Ctrl-C stops an answer."


def _say(message: str) -> None:
    """Not a warning, which Python would show only the first time."""
    print(f"onnxpipe: {message}", file=sys.stderr)


def shown_answer(answer: Stream, pieces: list[str], target: Path | None, stats: bool) -> None:
    """Writes an answer to standard output as it comes, or whole to a file. It fills `pieces`."""
    began = first = time.perf_counter()
    with answer:
        for piece in answer:
            first = first if pieces else time.perf_counter()
            pieces.append(piece)
            if target is None:
                streams.emit(piece, None)
    seconds = time.perf_counter() - first
    streams.emit("".join(pieces) + "\n" if target else "\n", target)
    if done := answer.completion:
        if done.finish_reason == "length":
            _say("notice: The answer stopped at its token limit. Raise --max-tokens for more.")
        if stats:
            usage = done.usage
            _say(
                f"{usage.prompt_tokens} prompt tokens ({usage.cached_tokens} reused) in "
                f"{first - began:.2f} s, then {usage.completion_tokens} at "
                f"{(usage.completion_tokens - 1) / max(seconds, 1e-9):.1f} tokens/s"
            )


class Conversation:
    def __init__(
        self, generator: Generator, system: str | None, options: Options, stats: bool
    ) -> None:
        self._generator, self._options, self._stats = generator, options, stats
        self._opening = [{"role": "system", "content": system}] if system else []
        self._turns: list[dict[str, str]] = []
        generator.stream([*self._opening, {"role": "user", "content": "?"}], **options)  # A check.

    def _fitted(self, question: dict[str, str]) -> list[dict[str, str]]:
        """Drops the oldest turns where no room would be left for the answer.

        A quarter of the rest goes with them, since each drop has the others computed again.
        """
        generator, turns = self._generator, self._turns
        answer = min(self._options.get("max_tokens") or DEFAULT_MAX_TOKENS, generator.context // 4)
        room = generator.context - answer
        while turns and generator.count_tokens([*self._opening, *turns, question]) > room:
            turns, room = turns[2:], 3 * (generator.context - answer) // 4
        return turns

    def _answer(self, line: str) -> None:
        question, pieces = {"role": "user", "content": line}, list[str]()
        turns = self._fitted(question)
        answer = self._generator.stream([*self._opening, *turns, question], **self._options)
        if dropped := (len(self._turns) - len(turns)) // 2:
            _say(f"notice: The oldest turns, {dropped} of them, were dropped to fit the context.")
        try:
            shown_answer(answer, pieces, None, self._stats)
        except KeyboardInterrupt:
            streams.emit("\n", None)
            _say("stopped")
        reply = {"role": "assistant", "content": "".join(pieces)}
        self._turns = [*turns, question, reply] if pieces else turns

    def run(self) -> None:
        terminal = sys.stdin.isatty()
        if terminal:
            _say(_HELP)
        while True:
            try:
                line = input("> " if terminal else "").strip()
                if line in ("/exit", "/quit"):
                    return
                if line == "/reset":
                    self._turns = []
                    _say("The conversation is forgotten.")
                elif line == "/help":
                    _say(_HELP)
                elif line:
                    self._answer(line)
            except EOFError:
                streams.emit("\n" * terminal, None)
                return
            except KeyboardInterrupt:
                if not terminal:
                    raise
                print(file=sys.stderr)
                _say(_HELP)
            except InputError as error:
                _say(f"error: {error}")
