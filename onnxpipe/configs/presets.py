"""What a preset holds, and how its TOML file is read. `docs/models.md` describes each key."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from onnxpipe.errors import ModelError, suggestion
from onnxpipe.formats.files import read_model_text

Task = Literal["punctuate", "translate", "embed", "generate", "transcribe"]
Precision = Literal["fp32", "fp16", "int8", "int4"]
Role = Literal["model", "encoder", "decoder", "decoder_with_past"]
Pooling = Literal["mean", "cls", "max"]
Family = Literal[
    "tagger",
    "encoder-tagger",
    "classifier",
    "ct-transformer",
    "small100",
    "m2m100",
    "nllb",
    "opus-mt",
    "t5",
    "clip",
    "sentence",
    "chat",
    "whisper",
]

TASK_OF: dict[Family, Task] = {
    "tagger": "punctuate",
    "encoder-tagger": "punctuate",
    "classifier": "punctuate",
    "ct-transformer": "punctuate",
    "small100": "translate",
    "m2m100": "translate",
    "nllb": "translate",
    "opus-mt": "translate",
    "t5": "translate",
    "clip": "embed",
    "sentence": "embed",
    "chat": "generate",
    "whisper": "transcribe",
}
DEFAULT_PRESETS: dict[Task, str] = {
    "punctuate": "punct-en",
    "translate": "small100",
    "embed": "clip",
    "generate": "lfm2-350m",
    "transcribe": "whisper-base",
}
FOLDER_PRESET = "onnxpipe.toml"  # A folder with this file is the model that it describes.
# The keys whose values are relative to the preset's file.
_PATHS = (("source", "folder"), ("source", "adapter"), ("punctuate", "lexicon"))


@dataclass(frozen=True)
class Source:
    """A hub repo, or a folder relative to the preset's file. `files` spares asking the hub.

    `adapter` is a folder with a LoRA adapter in PEFT's format, to merge into the checkpoint.
    `sha256` has the hashes that are known, by file.
    """

    repo: str | None = None
    revision: str = "main"
    folder: str | None = None
    files: tuple[str, ...] = ()
    adapter: str | None = None
    sha256: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Punctuation:
    """`labels` and `piece` are a classifier's: what its outputs mean, and which subword decides."""

    labels: tuple[str, ...] = ()
    piece: Literal["first", "last"] = "last"
    lexicon: str | None = None


@dataclass(frozen=True)
class Translation:
    """`prefixes` has each target language's instruction for T5, or its token, if any, for OPUS-MT.

    A decoding setting that is None is taken from the model's own files.
    """

    beams: int | None = None
    length_penalty: float | None = None
    early_stopping: bool | None = None
    max_tokens: int | None = None
    sources: tuple[str, ...] = ()
    prefixes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Embedding:
    """A sentence-transformers model's modules. `dense` names the folders of its last layers.

    `prompts` go before a text on request, and `prompt` names the one that does without.
    """

    pooling: Pooling = "mean"
    max_tokens: int = 512
    normalize: bool = True
    lower_case: bool = False
    dense: tuple[str, ...] = ()
    prompts: dict[str, str] = field(default_factory=dict)
    prompt: str | None = None
    pool_prompt: bool = True


@dataclass(frozen=True)
class Images:
    """A published image tower: its graph at each precision, and its repo if that is another."""

    graphs: dict[Precision, str] = field(default_factory=dict)
    source: Source | None = None


@dataclass(frozen=True)
class Generation:
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    context: int | None = None
    tokenizer: Literal["file", "byte"] = "file"


@dataclass(frozen=True)
class Probe:
    """An input, and what the model is known to give for it at `precision`.

    At another precision a near result will do. A `soft` probe's may be anything.
    """

    text: str = ""
    origin: str = ""
    precision: Precision = "fp32"
    soft: bool = False
    to: str | None = None
    source: str | None = None
    beams: int | None = None
    system: str | None = None
    file: str | None = None
    labels: tuple[str, ...] = ()
    ids: tuple[int, ...] = ()
    output: str | None = None
    output_ids: tuple[int, ...] = ()
    vector: tuple[float, ...] = ()
    logits: tuple[float, ...] = ()
    probabilities: tuple[float, ...] = ()


@dataclass(frozen=True)
class Preset:
    """A model as data. `graphs` lists a published export's files; without it, we build our own.

    `gpu_graphs` take their place on CUDA and DirectML.
    """

    name: str
    family: Family
    description: str = ""
    licence: str = ""
    notice: str = ""
    download_mb: int = 0
    precision: Precision | None = None
    source: Source = field(default_factory=Source)
    graphs: dict[Precision, dict[Role, str]] = field(default_factory=dict)
    gpu_graphs: dict[Precision, dict[Role, str]] = field(default_factory=dict)
    punctuate: Punctuation = Punctuation()
    translate: Translation = field(default_factory=Translation)
    embed: Embedding = field(default_factory=Embedding)
    images: Images = field(default_factory=Images)
    generate: Generation = Generation()
    probes: tuple[Probe, ...] = ()

    @property
    def task(self) -> Task:
        return TASK_OF[self.family]


def _table(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    hints = {entry.name: entry.type for entry in fields(kind)}
    for key in table.keys() - hints.keys():
        raise ValueError(f"'{prefix}{key}' isn't a key of a preset.{suggestion(key, hints)}")
    for entry in fields(kind):
        if entry.name not in table and entry.default is entry.default_factory is MISSING:
            raise ValueError(f"'{prefix}{entry.name}' is missing. Add it.")
    return kind(**{key: _typed(hints[key], value, prefix + key) for key, value in table.items()})


def _typed(kind: Any, value: Any, key: str) -> Any:
    """`value` as the annotation `kind` describes it, or a ValueError that names `key`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if type(None) in arguments:  # TOML has no null, so a value that is there is of the other type.
        return _typed(arguments[0], value, key)
    if origin is Literal:
        if value not in arguments:
            raise ValueError(f"'{key}' can't be {value!r}. Use one of: {', '.join(arguments)}.")
        return value
    written = dict if is_dataclass(kind) else list if origin is tuple else origin or kind
    if type(value) is not written and (kind, type(value)) != (float, int):
        raise ValueError(f"'{key}' can't be {value!r}. Make it a {written.__name__}.")
    if origin is tuple:
        return tuple(_typed(arguments[0], item, key) for item in value)
    if origin is dict:
        return {
            _typed(arguments[0], name, key): _typed(arguments[1], item, f"{key}.{name}")
            for name, item in value.items()
        }
    return _table(kind, value, f"{key}.") if is_dataclass(kind) else value


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        blank = {
            f.name: f.default_factory() if callable(f.default_factory) else f.default
            for f in fields(value)
        }
        return {key: _plain(own) for key in blank if (own := getattr(value, key)) != blank[key]}
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def preset_text(preset: Preset) -> str:
    """What `load_preset` reads as this preset."""
    import tomli_w

    return tomli_w.dumps(_plain(preset))


def load_preset(path: Path) -> Preset:
    """Reads a preset's file. Its name is the file's, unless it gives another."""
    text = read_model_text(path)
    try:
        table = {"name": path.stem} | tomllib.loads(text)
        for section, key in _PATHS:
            if isinstance(part := table.get(section), dict) and key in part:
                part[key] = str(path.absolute().parent / Path(str(part[key])).expanduser())
        preset: Preset = _table(Preset, table, "")
    except tomllib.TOMLDecodeError as error:
        raise ModelError(f"The preset {path} isn't valid TOML: {error}. Correct it.") from error
    except ValueError as error:
        raise ModelError(f"In the preset {path}, {error}") from error
    return preset


def local_paths(preset: Preset) -> list[Path]:
    sources = [preset.source, *filter(None, [preset.images.source])]
    given = [*(s.folder for s in sources), *(s.adapter for s in sources), preset.punctuate.lexicon]
    return [Path(path) for path in given if path]


class _Builtin(Mapping[str, Preset]):
    """Each is read on first use. Reading them all takes a tenth of a start-up."""

    def __init__(self) -> None:
        self._paths = dict(sorted((p.stem, p) for p in Path(__file__).parent.glob("*.toml")))
        self.read: dict[str, Preset] = {}

    def __getitem__(self, name: str) -> Preset:
        if name not in self.read:
            self.read[name] = load_preset(self._paths[name])
        return self.read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@cache
def builtin_presets() -> Mapping[str, Preset]:
    return _Builtin()


def presets_for(task: Task) -> list[str]:
    return [name for name, preset in builtin_presets().items() if preset.task == task]
