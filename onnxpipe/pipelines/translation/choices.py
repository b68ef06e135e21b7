"""Matches the languages that a user names to those that a model has."""

from collections.abc import Collection, Iterable

from onnxpipe.configs.presets import Preset
from onnxpipe.errors import InputError, ModelError, notify, suggestion
from onnxpipe.formats.languages import Language, parse_language
from onnxpipe.tokenizers.small100 import LANGUAGES


class Choices:
    """A model's sources or its targets, under its own codes."""

    def __init__(self, codes: Iterable[str], refusal: str) -> None:
        self._languages = {code: parse_language(code) or Language(code) for code in codes}
        self._refusal = refusal
        self.codes = list(self._languages)
        self.plain_codes = dict.fromkeys(language.code for language in self._languages.values())

    def language(self, code: str) -> Language:
        return self._languages[code]

    def find(self, given: object) -> str:
        """The model's code for a code, a name or a BCP 47 tag."""
        if not isinstance(given, str):
            raise InputError(f"A language must be a str, such as 'de', not {given!r:.60}.")
        if given in self._languages:
            return given
        wanted = parse_language(given[:100]) or Language("")
        own = [code for code, language in self._languages.items() if language.code == wanted.code]
        if not own:
            names = [language.name.lower() for language in self._languages.values()]
            near = "" if wanted.is_listed else suggestion(given, [*self.plain_codes, *names])
            raise InputError(
                f"{self._refusal} {given[:100]!r}.{near} Use one of: {' '.join(self.codes)}."
            )
        # Of two that fit, the one that names its script is the surer.
        return max(own, key=lambda code: (self.language(code).written == wanted.written, len(code)))


class Languages:
    """What a preset translates from and to. `codes` are the tokenizer's, for NLLB."""

    def __init__(self, preset: Preset, codes: Collection[str] = LANGUAGES) -> None:
        settings, self._name = preset.translate, preset.name
        targets = settings.prefixes if preset.family in ("t5", "opus-mt") else codes
        if not targets:
            raise ModelError(f"The preset '{preset.name}' has no translate.prefixes. Add them.")
        self.sources = Choices(settings.sources or codes, f"'{preset.name}' can't translate from")
        self.targets = Choices(targets, f"'{preset.name}' can't translate to")

    def source(self, given: object) -> str | None:
        return None if given in (None, "auto") else self.sources.find(given)

    def target(self, given: str) -> str:
        code = self.targets.find(given)
        asked, found = parse_language(given), self.targets.language(code)
        if asked and asked.script not in ("", found.written):
            notify(
                f"'{self._name}' can't be told to write {found.name} in the script {asked.script}, "
                "and may use another."
            )
        return code
