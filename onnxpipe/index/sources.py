"""Reads a file, a text or a transcript into passages."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from onnxpipe.formats import images
from onnxpipe.formats.documents import blocks
from onnxpipe.formats.documents.blocks import Bit, Block
from onnxpipe.formats.documents.readers import EXTENSIONS as DOCUMENTS
from onnxpipe.formats.text import decode_text
from onnxpipe.formats.transcripts import sniffing
from onnxpipe.formats.transcripts.layout import LONGEST_SECONDS
from onnxpipe.formats.transcripts.tokens import timed_tokens
from onnxpipe.formats.transcripts.transcript import Transcript
from onnxpipe.index.passages import Passage, passages_of
from onnxpipe.tokenizers.common import check_text

Kind = Literal["text", "image"]

_MARKUP = {"html": blocks.of_html, "markdown": blocks.of_markdown}
EXTENSIONS = {*sniffing.EXTENSIONS, *(key for key, kind in DOCUMENTS.items() if kind in _MARKUP)}
EXTENSIONS |= {".rst", ".text", *images.EXTENSIONS}
_LONG_PAUSE, _LONGEST_PAUSE = 1.5, 20.0  # One ends a block, and the other a passage.


def kind_of(path: Path) -> Kind:
    return "image" if path.suffix.lower() in images.EXTENSIONS else "text"


def digest_of(content: bytes | str) -> bytes:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).digest()[:16]


def _timed(transcript: Transcript) -> Iterator[Block]:
    block, last_end = Block(), 0.0
    for token in timed_tokens(transcript.segments, LONGEST_SECONDS):
        pause = token.start - last_end
        if block.bits and (token.opens_turn or pause > _LONG_PAUSE):
            yield block
            block = Block(opens=pause > _LONGEST_PAUSE)
        text = check_text(token.space + token.text)
        block.bits.append(Bit(text, None, round(token.start, 3), round(token.end, 3)))
        last_end = token.end
    yield block


def _of_transcript(transcript: Transcript, longest: int) -> Iterator[Passage]:
    tracks = transcript.tracks()
    for track, own in tracks.items():
        if all(segment.start is not None for segment in own.segments):
            yield from passages_of(_timed(own), longest, track if len(tracks) > 1 else None)
        else:
            lines = passages_of(blocks.of_text(check_text(own.text)), longest)
            yield from lines if own.format == "txt" else (Passage(each.text) for each in lines)


@dataclass(frozen=True)
class Source:
    """`name` is the index's own for it. `stamp` is None for one that is no file."""

    name: str
    path: Path
    content: bytes | str | Transcript
    stamp: str | None = None
    encoding: str | None = None

    @property
    def kind(self) -> Kind:
        return kind_of(self.path) if isinstance(self.content, bytes) else "text"

    @property
    def digest(self) -> bytes:
        if isinstance(self.content, Transcript):
            return digest_of(ascii(self.content.segments))
        return digest_of(digest_of(self.content) + (self.encoding or "").encode())

    @property
    def is_other_json(self) -> bool:
        """Settings, data or an export of vectors, which a folder of notes often has too."""
        if not isinstance(self.content, bytes) or sniffing.format_of_name(self.path) != "json":
            return False
        text = self.content.decode("ascii", "ignore").replace("\0", "")
        return '"embedding": [' in text or not sniffing.holds_times(text, self.path)

    def passages(self, longest: int) -> list[Passage]:
        """A picture is one passage, with the words of its file's name. It is checked here."""
        content, name = self.content, str(self.path)
        if self.kind == "image":
            images.load_image(content, name)
            return [Passage(" ".join(re.split(r"[\s_-]+", self.path.stem)))]
        if isinstance(content, bytes):
            content = decode_text(content, name, self.encoding)
        if isinstance(content, str):
            if markup := _MARKUP.get(DOCUMENTS.get(self.path.suffix.lower(), "")):
                return list(passages_of(markup(content), longest))
            content = Transcript.parse(content, name=name)
        return list(_of_transcript(content, longest))
