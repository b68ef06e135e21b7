"""The iterators over an answer's text, for ordinary programs and for asyncio."""

import threading
from collections.abc import AsyncIterator, Generator, Iterator
from typing import TYPE_CHECKING, Self

from onnxpipe.lazy import LazyModule
from onnxpipe.pipelines.generation.answers import Answer, Completion, Piece
from onnxpipe.runtime.preemption import preemptible

if TYPE_CHECKING:
    import asyncio
else:
    asyncio = LazyModule("asyncio")


class Stream(Iterator[str]):
    """Yields an answer's text in pieces. After the last, `completion` has the whole answer."""

    def __init__(self, events: Generator[tuple[Answer, Piece | Completion], None, None]) -> None:
        self._events = events
        self.completion: Completion | None = None

    def __next__(self) -> str:
        for _, event in self._events:
            if isinstance(event, Completion):
                self.completion = event
            elif event.text:
                return event.text
        raise StopIteration

    def close(self) -> None:
        """Stops the work. So does leaving a `with` block."""
        self._events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _StoppedError(Exception):
    """Ends the work for a piece that nobody waits for."""


class AsyncStream(AsyncIterator[str]):
    """Works as `Stream` does, for `async for`. The model runs on a thread while it is awaited."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._lock, self._stopped = stream, threading.Lock(), False

    @property
    def completion(self) -> Completion | None:
        """The whole answer, after the last piece."""
        return self._stream.completion

    def _check(self) -> None:
        if self._stopped:
            raise _StoppedError

    def _next(self) -> str | None:
        with self._lock, preemptible(self._check):
            try:
                if not self._stopped:
                    return next(self._stream, None)
                self._stream.close()
            except _StoppedError:
                pass
        return None

    async def __anext__(self) -> str:
        try:
            piece = await asyncio.to_thread(self._next)
        except asyncio.CancelledError:
            self._stopped = True
            raise
        if piece is None:
            raise StopAsyncIteration
        return piece

    async def aclose(self) -> None:
        """Stops the work, and waits until it has stopped. So does leaving an `async with` block."""
        self._stopped = True
        await asyncio.to_thread(self._next)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
