"""The keys of a preset file, as types. `docs/models.md` describes each key for users."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Task = Literal["punctuate", "translate", "embed", "rerank", "generate", "transcribe"]
Precision = Literal["fp32", "fp16", "int8", "int4"]
# The part that a graph plays in a model.
Role = Literal["model", "encoder", "decoder", "decoder_with_past"]
Pooling = Literal["mean", "cls", "max"]
# The files of a published export, by precision and then by role.
Graphs = dict[Precision, dict[Role, str]]


class _Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A TOML table that refuses the keys that it doesn't know."""


class Source(_Table, frozen=True):
    """Says where a model's files are: in a hub repo, or in a folder.

    Attributes:
        files: The repo's files. Listing them saves asking the hub.
        adapter: A folder with a LoRA adapter in PEFT's format, to merge into the checkpoint.
        layers: How many of an encoder's layers to keep, from the first. By default, all are kept.
        sha256: The checksums that are known, by file.
    """

    repo: str | None = None
    revision: str = "main"
    folder: str | None = None
    files: tuple[str, ...] = ()
    adapter: str | None = None
    layers: Annotated[int, Meta(ge=1)] | None = None
    sha256: dict[str, str] = {}


class Punctuation(_Table, frozen=True):
    """The settings of a punctuation model.

    Attributes:
        labels: What each of a token classifier's outputs means.
        piece: Which of a word's subword tokens decides its mark.
        lexicon: A file of spellings such as `iPhone`.
        languages: The codes of the languages that the model knows.
        stride: A window's tokens, how many of them it decides, and how many it sees after those.
    """

    labels: tuple[str, ...] = ()
    piece: Literal["first", "last"] = "last"
    lexicon: str | None = None
    languages: tuple[str, ...] = ()
    stride: tuple[int, int, int] | None = None

    def __post_init__(self) -> None:
        size, step, ahead = self.stride or (1, 1, 0)
        if not (step >= 1 and ahead >= 0 and step + ahead <= size):
            raise ValueError("`stride` must decide a token, and its last two must fit in its first")


class Translation(_Table, frozen=True):
    """The settings of a translation model. One that is None is read from the model's own files.

    Attributes:
        prefixes: For each target language, T5's instruction or OPUS-MT's token, if it has one.
    """

    beams: int | None = None
    length_penalty: float | None = None
    early_stopping: bool | None = None
    max_tokens: int | None = None
    sources: tuple[str, ...] = ()
    prefixes: dict[str, str] = {}


class Embedding(_Table, frozen=True):
    """The settings of an embedding model, which follow the modules of sentence-transformers.

    Attributes:
        dense: The folders of the dense layers that follow the pooling.
        prompts: Texts that a caller may have put before the input, by name.
        prompt: The name of the prompt to use when the caller names none.
        pool_prompt: Whether the prompt's tokens count in the pooling.
        languages: The codes of the languages that the model knows, if those are few.
    """

    pooling: Pooling = "mean"
    max_tokens: int = 512
    normalize: bool = True
    lower_case: bool = False
    dense: tuple[str, ...] = ()
    prompts: dict[str, str] = {}
    prompt: str | None = None
    pool_prompt: bool = True
    languages: tuple[str, ...] = ()


class Reranking(_Table, frozen=True):
    """The settings of a reranker: how many tokens it takes, for a query and a passage together."""

    max_tokens: int = 512


class Images(_Table, frozen=True):
    """Names a published image tower's graph at each precision, and its repo if that is another."""

    graphs: dict[Precision, str] = {}
    source: Source | None = None


class Generation(_Table, frozen=True):
    """The sampling defaults of a chat model, its context limit and its kind of tokenizer."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    context: int | None = None
    tokenizer: Literal["file", "byte"] = "file"


class Probe(_Table, frozen=True):
    """An input, and the result that the model is known to give for it at `precision`.

    At another precision a near result passes. If the probe is `soft`, any result does.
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


class Preset(_Table, frozen=True):
    """Describes one model as data: its family, where its files are, and its settings.

    Attributes:
        family: The name of a class in `onnxpipe.families`, which decides the task.
        graphs: A published export's files. With none, graphs are built from the checkpoint.
        gpu_graphs: Files that take the place of `graphs` on CUDA and DirectML.
    """

    name: str
    family: str
    description: str = ""
    licence: str = ""
    notice: str = ""
    download_mb: int = 0
    precision: Precision | None = None
    source: Source = field(default_factory=Source)
    graphs: Graphs = {}
    gpu_graphs: Graphs = {}
    punctuate: Punctuation = field(default_factory=Punctuation)
    translate: Translation = field(default_factory=Translation)
    embed: Embedding = field(default_factory=Embedding)
    rerank: Reranking = field(default_factory=Reranking)
    images: Images = field(default_factory=Images)
    generate: Generation = field(default_factory=Generation)
    probes: tuple[Probe, ...] = ()
