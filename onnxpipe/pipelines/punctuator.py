"""Punctuation and case for bare transcripts."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import overload

import regex

from onnxpipe.pipelines.base import Pipeline, as_texts
from onnxpipe.pipelines.loading import Model
from onnxpipe.pipelines.punctuation.ct_transformer import CtTransformer
from onnxpipe.pipelines.punctuation.tagger import Tagger
from onnxpipe.pipelines.punctuation.words import find_words, insert_labels, paragraphs
from onnxpipe.runtime.batches import Progress, regroup
from onnxpipe.tokenizers.common import FilePath

_CHINESE = regex.compile(r"\p{Han}")
_CHINESE_DEFAULT = "ct-transformer"


class Punctuator(Pipeline):
    """Adds marks and capitals, and changes nothing else.

    With no model named, text with Chinese in it goes to `ct-transformer`, which is downloaded
    when first needed, and all other text to `punct-en-tiny`.
    """

    def _load(self) -> None:
        self._labellers: dict[FilePath | None, CtTransformer | Tagger] = {}
        self._loading = threading.Lock()
        self._by_language = self._request.model is None and self._request.path is None
        if self._by_language:
            self._request.check()  # The rest has to wait until a text picks its model.
        else:
            self._labeller(self._request.model)

    @overload
    def __call__(self, text: str, *, progress: Progress | None = None) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, text: Iterable[str], *, progress: Progress | None = None) -> list[str]: ...

    def __call__(
        self, text: str | Iterable[str], *, progress: Progress | None = None
    ) -> str | list[str]:
        """Punctuates a text of any length, or each of several.

        A blank line ends a sentence, and a single line end doesn't. `progress` is called with
        the work done and its total.
        """
        texts = as_texts(text)
        models = [self._model_for(each) for each in texts]
        for model in dict.fromkeys(models):
            rows = [row for row, chosen in enumerate(models) if chosen == model]
            words = [find_words(texts[row]) for row in rows]
            parts = [part for own in words for part in paragraphs(own)]
            labelled = self._labeller(model).label(parts, progress)
            labels = regroup((label for part in labelled for label in part), map(len, words))
            for row, own_words, own_labels in zip(rows, words, labels, strict=True):
                texts[row] = insert_labels(texts[row], own_words, own_labels)
        return texts[0] if isinstance(text, str) else texts

    def _model_for(self, text: str) -> FilePath | None:
        chinese = self._by_language and _CHINESE.search(text)
        return _CHINESE_DEFAULT if chinese else self._request.model

    def _labeller(self, name: FilePath | None) -> CtTransformer | Tagger:
        with self._loading:
            if name not in self._labellers:
                model = Model(replace(self._request, model=name), "punctuate")
                kind = CtTransformer if model.preset.family == "ct-transformer" else Tagger
                self._labellers[name] = kind(model)
            return self._labellers[name]
