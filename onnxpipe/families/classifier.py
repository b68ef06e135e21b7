"""Hugging Face token classifiers, whose labels name the mark after a word."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.errors import ModelError
from onnxpipe.families.base import BERT_ARCHITECTURES, UnknownModel
from onnxpipe.families.base.labels import MARK_OF, Case, Label, Mark
from onnxpipe.families.base.punctuation import SPARE_POSITIONS, PunctuationFamily, by_mark
from onnxpipe.runtime.batches import Batch, Padding
from onnxpipe.runtime.windows import Stride
from onnxpipe.tokenizers.encoders import EncoderTokenizer

LONGEST_WINDOW = 256
_NAMES = {mark.name: mark for mark in Mark}
_NAMES |= {"FULLSTOP": Mark.PERIOD, "DOT": Mark.PERIOD, "HYPHEN": Mark.DASH}
_CASE_WORDS = {"lower": Case.LOWER, "Upper": Case.CAPITAL, "UPPER": Case.UPPER}
_CASE_LETTERS = {"O": Case.LOWER, "U": Case.CAPITAL}


def read_label(name: str) -> Label:
    """Reads `.`, `PERIOD` or `B-QUESTION_MARK`, and with a case `Upper,` or `,U`."""
    case = None
    if found := re.fullmatch(r"(lower|Upper|UPPER)(.)", name):
        name, case = found[2], _CASE_WORDS[found[1]]
    elif found := re.fullmatch(r"(\W|O)([OU])", name):
        name, case = found[1], _CASE_LETTERS[found[2]]
    word = re.sub(r"^[BIS]-|MARK$|[\W_]", "", name.upper())
    return Label(MARK_OF.get(name, _NAMES.get(word, Mark.NONE)), case)


def _label_names(config: dict[str, Any]) -> Sequence[str]:
    names = config.get("id2label")
    names = names if isinstance(names, dict) else {}
    return [str(names.get(str(index))) for index in range(len(names))]


class Classifier(PunctuationFamily):
    """A BERT-style encoder that labels each token. Every window is framed by special tokens.

    It is known by the `ForTokenClassification` in config.json. Asked to embed, the same
    checkpoint is left to the family of sentence models.
    """

    name = "classifier"
    architectures = BERT_ARCHITECTURES
    priority = 1

    @classmethod
    def recognises(cls, model: UnknownModel) -> bool:
        labels_tokens = "ForTokenClassification" in str(model.config.get("architectures"))
        return super().recognises(model) and labels_tokens and model.task in (cls.task, None)

    def load_tokenizer(self) -> None:
        config = self.config
        names = self.preset.punctuate.labels or _label_names(config)
        self._labels = [read_label(name) for name in names]
        if not any(label.mark for label in self._labels):
            raise ModelError(
                f"{self.files} has no label that names a mark ({', '.join(names[:9]) or 'none'}). "
                "If it punctuates, list what they mean as punctuate.labels in a preset file."
            )
        self._tokenizer = EncoderTokenizer.load(
            self.files.tokenizer(EncoderTokenizer.LAYOUTS, EncoderTokenizer.EXTRAS)
        )
        size = min(LONGEST_WINDOW, config.get("max_position_embeddings", 512) - SPARE_POSITIONS)
        self.stride = Stride(size, size - size // 4, size // 8)
        self.sample_tokens = min(self.sample_tokens, size)
        self.padding = Padding(config.get("pad_token_id") or 0)
        self.piece = self.preset.punctuate.piece

    def encode(self, words: list[str]) -> list[list[int]]:
        return self._tokenizer.encode_many([f" {word}" for word in words])

    def score_windows(self, batch: Batch) -> Array:
        batch = batch.framed(self._tokenizer.opening, self._tokenizer.closing, self.padding.value)
        logits = self.session.run(batch.bert_inputs(), ["logits"])["logits"]
        logits = self.checked_logits(logits, len(self._labels))[:, len(self._tokenizer.opening) :]
        scores = by_mark(logits, [label.mark for label in self._labels])
        if all(label.case is None for label in self._labels):
            return scores
        cases = np.array([label.case or Case.LOWER for label in self._labels])
        return np.concatenate([scores, np.eye(len(Case))[cases[logits.argmax(-1)]]], axis=-1)
