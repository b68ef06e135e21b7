"""Holds prose as a plain string, so that patterns and the sentence splitter can work on it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import regex

from onnxpipe.formats.documents.prose import Markup, Prose, Role, has_role, merged
from onnxpipe.formats.scripts import space_between
from onnxpipe.formats.sentences import SLOT, Span
from onnxpipe.lazy import lazy_regex

_RESERVED = lazy_regex(r"[\ufffc\p{Co}\p{Cs}]|[\p{Cc}--\s]", regex.V1)
_SLOTS = lazy_regex(SLOT)


@dataclass(slots=True)
class FlatProse:
    """Prose as a plain string, with its tags and its protected spans held aside by offset.

    Attributes:
        text: The words, with one `SLOT` character in the place of each protected span.
        tags: Each piece of markup that isn't a word, with its offset in `text`.
        protected: What each `SLOT` stands for, by its offset.
    """

    text: str
    tags: list[tuple[int, Markup]] = field(default_factory=list)
    protected: dict[int, Prose] = field(default_factory=dict)

    @classmethod
    def from_prose(cls, prose: Prose) -> "FlatProse":
        """Flattens prose. Control and private-use characters become protected spans too."""
        flat, parts = cls(""), merged(prose)
        for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
            if isinstance(part, str):
                at = len(flat.text)
                flat.protected |= {
                    at + found.start(): [found[0]] for found in _RESERVED.finditer(part)
                }
                flat.text += _RESERVED.sub(SLOT, part)
            elif part.role is Role.WORD:
                flat.protected[len(flat.text)] = [part]
                flat.text += SLOT
            else:
                flat._add_tag(part, before, after if isinstance(after, str) else "")
        return flat

    def _add_tag(self, tag: Markup, before: str | Markup, after: str) -> None:
        """Records a tag at the end of the text, and mends the spacing where it stood."""
        spaced = isinstance(before, str) and before.endswith(" ")
        if tag.role is Role.POINT and spaced and after[:1] in tuple(" ,.;:!?"):
            self.text, tag = self.text[:-1], replace(tag, raw=f" {tag.raw}")
        self.tags.append((len(self.text), tag))
        if tag.role in (Role.BREAK, Role.CUE) and not regex.search(r"\p{L}-$", self.text[-2:]):
            self.text += space_between(self.text[-1:], after[:1] or " ")

    def prose(self, slot: Callable[[int], Prose] | None = None) -> Prose:
        """Converts back to prose, with the tags in their places.

        Each `SLOT` becomes its protected span, or else what `slot` returns for its offset.
        """
        events: list[tuple[int, int, Prose]] = [(at, 0, [tag]) for at, tag in self.tags]
        events += [
            (at, 1, slot(at) if slot else protected) for at, protected in self.protected.items()
        ]
        prose: Prose = []
        cursor = 0
        for at, size, parts in sorted(events, key=lambda event: event[:2]):
            prose += [self.text[cursor:at], *parts]
            cursor = at + size
        return merged([*prose, self.text[cursor:]])

    def _slice(self, start: int, stop: int, tags: Iterable[tuple[int, Markup]]) -> "FlatProse":
        slots = (found.start() for found in _SLOTS.finditer(self.text, start, stop))
        return FlatProse(
            self.text[start:stop],
            [(at - start, tag) for at, tag in tags],
            {at - start: self.protected[at] for at in slots},
        )

    def split(self, spans: Iterable[Span]) -> Iterator["FlatProse"]:
        """Cuts at `spans`, and yields the gap before each span, the span, and the last gap.

        At its edges, a span takes only the tags that open or close on its words.
        """
        offsets, tags = [at for at, _ in self.tags], self.tags
        cursor = taken = 0
        for start, stop in spans:
            first = bisect_right(offsets, start, taken)
            while first > taken and offsets[first - 1] == start:
                if not has_role(tags[first - 1][1], Role.OPEN):
                    break
                first -= 1
            last = bisect_left(offsets, stop, first)
            while last < len(tags) and offsets[last] == stop and tags[last][1].role is Role.CLOSE:
                last += 1
            yield self._slice(cursor, start, tags[taken:first])
            yield self._slice(start, stop, tags[first:last])
            cursor, taken = stop, last
        yield self._slice(cursor, len(self.text), tags[taken:])

    def protect(self, spans: Iterable[tuple[int, int, str | None]]) -> "FlatProse":
        """Returns the prose with each (start, stop, replacement) as a protected span.

        A span keeps its own text if its replacement is None. The tags inside a span move to its
        edges, in their order.
        """
        if not (spans := list(spans)):
            return self
        result, parts = FlatProse(""), self.split((start, stop) for start, stop, _ in spans)
        for _, _, new in spans:
            result._extend(next(parts))
            hidden = next(parts)
            tags = [tag for _, tag in hidden.tags]
            opening = next((i for i, t in enumerate(tags) if t.role is not Role.OPEN), len(tags))
            protected: Prose = replace(hidden, tags=[]).prose() if new is None else [new]
            edges = [(int(place >= opening), tag) for place, tag in enumerate(tags)]
            result._extend(FlatProse(SLOT, edges, {0: protected}))
        result._extend(next(parts))
        return result

    def _extend(self, other: "FlatProse") -> None:
        shift = len(self.text)
        self.tags += [(shift + at, tag) for at, tag in other.tags]
        self.protected |= {shift + at: protected for at, protected in other.protected.items()}
        self.text += other.text
