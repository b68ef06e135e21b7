"""What each adapter is trained from, and how."""

from dataclasses import dataclass
from pathlib import Path

from training.corpus import Document, documents_of, read_lines, split
from training.house_styles import without_repeats, without_salutations

OWN_TEXT = Path(__file__).with_name("text")


@dataclass(frozen=True)
class Corpus:
    """A file of training text.

    Attributes:
        share: Its weight among the rows of a batch.
        blend: The weight of its house style in the exported model.
        short: The share of its rows that hold short utterances.
        cased: Whether its capitals can be trusted.
    """

    name: str
    share: float
    blend: float = 0.0
    short: float = 0.15
    cased: bool = True

    @property
    def language(self) -> str:
        return self.name[:2] if self.name[2] == "-" else "en"

    def read(self, folder: Path, clean: bool = True) -> tuple[list[Document], list[Document]]:
        """Returns its training documents, and its held-out ones."""
        own = OWN_TEXT / f"{self.name}.txt"
        lines = read_lines(own if own.exists() else folder / f"{self.name}.txt.gz")
        if self.name == "de-parliament":
            lines = without_salutations(lines)
        return split(documents_of(without_repeats(lines) if clean else lines, self.language))


@dataclass(frozen=True)
class Recipe:
    """The settings of one adapter. Its base model is the one that its preset names.

    Attributes:
        depth: The number of the base model's layers that are kept.
        frozen: The number of lower layers that get no adapter, and so need no backward pass.
        window: The tokens in a window, without its frame.
        rows: The windows in a batch.
        rate: The learning rate at the start. It falls to zero in a straight line.
        styled: Whether each corpus has its own addition to the classifier.
        cleaned: Whether house styles are taken out of the text, and errors put in.
        parts: Whether each part of a word such as `l'Europe` has a case of its own.
        mark_bias: What the export adds to the marks' logits.
    """

    corpora: tuple[Corpus, ...]
    depth: int
    frozen: int
    steps: int
    mark_bias: float
    rank: int = 32
    window: int = 190
    rows: int = 8
    rate: float = 1e-3
    styled: bool = True
    cleaned: bool = True
    parts: bool = True


RECIPES = {
    "punct-en": Recipe(
        (
            Corpus("podcasts", 48),
            Corpus("speeches", 17, blend=1),
            Corpus("earnings-calls", 24, blend=1),
            Corpus("conversations", 11),
        ),
        depth=6,
        frozen=1,
        steps=2800,
        mark_bias=1.2,
        rank=40,
        window=96,
        rows=16,
        rate=1.5e-3,
        cleaned=False,
        parts=False,
    ),
    "punct-en-v2": Recipe(
        (
            Corpus("podcasts", 30),
            Corpus("speeches", 11, blend=1),
            Corpus("earnings-calls", 28, blend=1),
            Corpus("conversations", 7),
            Corpus("en-meetings", 21, blend=1),
            Corpus("en-consultations", 3, short=0.5),
        ),
        depth=12,
        frozen=4,
        steps=2900,
        mark_bias=0.8,
    ),
    "punct-multi": Recipe(
        (
            Corpus("de-parliament", 22),
            Corpus("es-parliament", 26),
            Corpus("fr-parliament", 22),
            Corpus("nl-parliament", 21),
            Corpus("fr-debates", 2, short=0.4, cased=False),
            *(Corpus(f"{code}-everyday", 0.7, short=0.6) for code in ("de", "es", "fr", "nl")),
            *(Corpus(f"{code}-reports", 1.0) for code in ("de", "es", "fr", "nl")),
        ),
        depth=10,
        frozen=3,
        steps=3650,
        mark_bias=0.6,
        styled=False,
    ),
}
