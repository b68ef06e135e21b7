"""Turns labels into edits at offsets. Only a finishing step can change more than a word's case."""

from onnxpipe.families.base.labels import (
    ASCII_MARKS,
    MARK_OF,
    SENTENCE_ENDS,
    WIDE_MARKS,
    Case,
    Label,
    Mark,
)
from onnxpipe.formats.scripts import is_unspaced
from onnxpipe.formats.transcripts.paragraphs import is_paragraph_full
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.punctuation.casing import Caser, capitalized
from onnxpipe.pipelines.punctuation.edits import Edit
from onnxpipe.pipelines.punctuation.openers import SentenceOpener
from onnxpipe.pipelines.punctuation.words import ScannedWord

_SENTENCE_END = lazy_regex(r"[\p{Sentence_Terminal}\n]")
_SPACE = lazy_regex(r"\s+")


class _Paragraphs:
    """Puts a blank line before each speaker's turn, and after a sentence that fills a paragraph."""

    def __init__(self) -> None:
        self._words = self._sentences = 0

    def edits(self, word: ScannedWord, *, ends_sentence: bool) -> list[Edit]:
        """Returns the edits that end a paragraph after a word, if one should end there."""
        self._words += 1
        if not ends_sentence:
            return []
        self._sentences += 1
        if word.following and not is_paragraph_full(self._words, self._sentences):
            return []
        offsets = word.gap_offsets or range(word.end, word.end + len(word.gap))
        space = _SPACE.search(word.gap)
        is_unspaced_end = bool(word.following) and word.until == word.mark_at
        if word.following and not (space or is_unspaced_end):
            return []
        self._words = self._sentences = 0
        if not space or not (word.following or word.before_turn):
            return [Edit(word.until, word.until, "\n\n")] if is_unspaced_end else []
        first, *others = offsets[space.start() : space.end()]
        blank_line = "\r\n\r\n" if "\r\n" in space[0] else "\n\n"
        return [Edit(first, first + 1, blank_line), *(Edit(at, at + 1, "") for at in others)]


class LabelWriter:
    """Turns each word's label into edits. It must get a text's words in order.

    A mark that is there already stays, and no other is added beside it.

    Attributes:
        caser: What cases the words. It also holds the conventions of the text's language.
        adds_marks: Whether a model has labelled the words. If not, none gets a new mark.
    """

    def __init__(self, *, case: bool = True, paragraphs: bool = False) -> None:
        self.caser, self.adds_marks = Caser(), True
        self._paragraphs = _Paragraphs() if paragraphs else None
        self._opener = SentenceOpener()
        self._case = case
        self._starts_sentence, self._after_removed_end = True, False

    @property
    def first_held(self) -> ScannedWord | None:
        """The first word whose edits wait for the end of its sentence, if any do."""
        return self._opener.first_held

    def edits(self, word: ScannedWord, label: Label) -> list[Edit]:
        """Gives a word its case and its mark, and returns the edits that have become final."""
        conventions = self.caser.conventions
        is_marked = label.mark or word.existing or word.dictated or word.replaced or word.lead
        is_watched = conventions.opens or self._paragraphs or self._opener.first_held
        if word.following and not (is_marked or is_watched):  # Most words need only their case.
            edits = self._word_edits(word, label, False)
            self._starts_sentence = self._after_removed_end = False
            return edits
        is_clitic = word.lead.endswith(("'", "’")) and (
            word.folded.partition("-")[0] in conventions.clitics
        )
        edits = self._word_edits(word, label, is_clitic)
        mark = label.mark if word.following or label.mark in SENTENCE_ENDS else Mark.PERIOD
        if conventions.opens:
            mark = MARK_OF[self._opener.closing(word, ends=mark in SENTENCE_ENDS)] or mark
        # A German ordinal's dot serves as a full stop too, and no comma parts it from its noun.
        is_dotted = word.text.endswith(".") and mark in (Mark.COMMA, Mark.PERIOD)
        passes_capital = is_clitic and self._starts_sentence and "-" not in word.text
        self._starts_sentence, sign = mark in SENTENCE_ENDS, ""
        if word.dictated:
            edits.append(Edit(word.mark_at, word.mark_at, word.dictated))
        if passes_capital and word.following and not word.existing:
            self._starts_sentence = True
        elif not word.existing:
            if mark and self.adds_marks and not is_dotted:
                wide = is_unspaced(word.text[0]) or is_unspaced(word.following)
                sign = (WIDE_MARKS if wide else ASCII_MARKS)[mark]
                edits.append(Edit(word.mark_at, word.mark_at, conventions.written(sign)))
        elif word.following and not self._may_go_on(word):
            self._starts_sentence = bool(_SENTENCE_END.search(word.existing))
        self._after_removed_end = any(_SENTENCE_END.match(char) for _, char in word.replaced)
        edits += [Edit(at, at + 1, "") for at, _ in word.replaced]
        ends = self._starts_sentence and not (passes_capital and word.following)
        if self._paragraphs:
            edits += self._paragraphs.edits(word, ends_sentence=ends)
        if conventions.opens and self.adds_marks:
            return self._opener.feed(word, edits, sign or word.existing, ends=ends)
        return self._opener.release() + edits if self.first_held else edits

    def _may_go_on(self, word: ScannedWord) -> bool:
        """Tells whether the dots after a word leave it to the model to end the sentence or not."""
        dotted = self.caser.conventions.dotted
        is_dotted = word.existing == "." and dotted is not None and dotted.fullmatch(word.text)
        return bool(is_dotted) or word.abbreviated or word.existing.endswith(("...", "…"))

    def _word_edits(self, word: ScannedWord, label: Label, is_clitic: bool) -> list[Edit]:
        """Returns the edits that write a word in its new case, or what a step has made of it."""
        if word.is_rewritten:
            opens = (self._case and self._starts_sentence) or word.inherits_capital
            count = int(opens and word.takes_capital)
            return [Edit(word.start, word.end, capitalized(word.text, count))]
        cased = word.text if self._case else word.written
        if self._case:
            was_first = self._after_removed_end and cased[1:] == cased[1:].lower()
            if was_first and label.case == Case.LOWER and cased[0] != "İ":
                cased = cased.lower()  # Its capital went with the mark.
            label = label._replace(case=Case.LOWER) if is_clitic else label
            cased = self.caser.cased(cased, label, opens=self._starts_sentence and not is_clitic)
        if word.inherits_capital and not is_clitic:
            cased = self.caser.with_capital(cased)
        if cased == word.written:
            return []
        pairs = enumerate(zip(word.written, cased, strict=True), word.start)
        return [Edit(at, at + 1, new) for at, (old, new) in pairs if old != new]
