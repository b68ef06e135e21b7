"""How each family of translation models is told the target language."""

from collections.abc import Collection, Iterable
from typing import Protocol

from onnxpipe.configs.presets import Preset
from onnxpipe.errors import InputError, ModelError, suggestion
from onnxpipe.runtime.store import Store
from onnxpipe.tokenizers.small100 import LANGUAGES, Small100Tokenizer
from onnxpipe.tokenizers.subword import SubwordTokenizer


class Pieces(Protocol):
    def encode(self, text: str) -> list[int]: ...
    def decode(self, ids: Iterable[int]) -> str: ...
    def piece(self, index: int) -> str: ...


def _known(language: object, known: Collection[str], refusal: str) -> str:
    code = str(language).strip().lower()
    if code not in known:
        raise InputError(
            f"{refusal} {language!r}.{suggestion(code, known)} Use one of: {' '.join(known)}."
        )
    return code


def check_languages(preset: Preset, to: str, source: str | None) -> tuple[str, str | None]:
    """The target and the source as the model's codes. This needs none of the model's files."""
    settings = preset.translate
    targets = LANGUAGES if preset.family == "small100" else settings.prefixes
    if not targets:
        raise ModelError(f"The preset '{preset.name}' has no translate.prefixes. Add them.")
    sources = settings.sources or LANGUAGES
    target = _known(to, targets, f"'{preset.name}' can't translate to")
    if source is None:
        return target, sources[0] if len(sources) == 1 else None
    return target, _known(source, sources, f"'{preset.name}' can't translate from")


class Prompts:
    """A model's tokenizer, and the ids that go before a sentence. The end token goes after it."""

    def __init__(self, preset: Preset, store: Store) -> None:
        self.tokenizer: Pieces
        if preset.family == "small100":
            files = store.tokenizer(Small100Tokenizer.LAYOUTS, Small100Tokenizer.EXTRAS)
            self.tokenizer = small100 = Small100Tokenizer.load(files)
            self._openings = {code: [small100.language_id(code)] for code in small100.languages}
        else:
            self.tokenizer = SubwordTokenizer.load(store.tokenizer(SubwordTokenizer.LAYOUTS))
            self._openings = {
                code: self.tokenizer.encode(prefix.strip())
                for code, prefix in preset.translate.prefixes.items()
            }

    def opening(self, target: str) -> list[int]:
        if target not in self._openings:
            raise InputError(
                f"The model's tokenizer has no token for '{target}'. "
                f"Use one of: {' '.join(self._openings)}."
            )
        return self._openings[target]
