"""What every family offers. The modules beside this one add what each task needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from onnxpipe.arrays import Array
from onnxpipe.configs.schema import Preset, Role, Task
from onnxpipe.families.base.exports import find_export
from onnxpipe.runtime.devices import Device
from onnxpipe.runtime.memory import many_small_objects
from onnxpipe.runtime.sessions import Session
from onnxpipe.runtime.targets import Target
from onnxpipe.store.files import ModelFiles

# Opens a model's graphs, and downloads or builds them first if need be.
OpenGraphs = Callable[[], Mapping[Role, Session]]
# The encoders that `graphs/bert.py` builds, which several families share.
BERT_ARCHITECTURES = dict.fromkeys(
    ("bert", "distilbert", "roberta", "xlm-roberta"), "onnxpipe.graphs.bert:build"
)


def token_limit(files: ModelFiles, config: dict[str, Any], asked: object = None) -> int:
    """Returns the tokens that an encoder takes: as `asked`, or else as its tokenizer's file says.

    That is never more than it has positions for. RoBERTa and MPNet leave two of theirs unused.
    """
    unused = 2 if config["model_type"] in ("roberta", "xlm-roberta", "mpnet") else 0
    limit: int = config.get("max_position_embeddings", 512) - unused
    asked = asked or files.json("tokenizer_config.json", optional=True).get("model_max_length")
    return int(min(asked, limit)) if isinstance(asked, int | float) else limit


class UnknownModel(NamedTuple):
    """A folder or hub repo that has no preset, as a family gets to look at it.

    Attributes:
        name: What the user called it.
        config: Its config.json, which is empty if it has none.
        task: What the user wants it for, or None if any task will do.
    """

    name: str
    files: ModelFiles
    config: dict[str, Any]
    task: Task | None

    @property
    def model_type(self) -> str:
        return str(self.config.get("model_type"))


class Family(ABC):
    """A kind of model. The class describes the kind, and an instance is one loaded model of it.

    Attributes:
        name: What a preset gives as its `family`. A class without one of its own isn't listed.
        task: The pipeline that runs it.
        architectures: For each `model_type` of config.json, the function that builds its graphs,
            as "module:function". It is imported only when a graph has to be built.
        rebuilder: The function that builds a faster graph from a published one's weights, if there
            is one, named in the same way.
        sample_measure: What `sample_error` measures, in words.
        tolerance: The largest `sample_error` at which two forms of a model count as agreeing.
        int4_tolerance: The same, if one of them has 4-bit weights.
        export_layouts: The graphs' file names, without suffixes, in each known published export.
        priority: Of several families that recognise a model, the highest takes it.
        notice: A line for the user at the first download of a model that has no preset.
    """

    name: ClassVar[str]
    task: ClassVar[Task]
    architectures: ClassVar[Mapping[str, str]] = {}
    rebuilder: ClassVar[str] = ""
    sample_measure: ClassVar[str]
    tolerance: ClassVar[float]
    int4_tolerance: ClassVar[float]
    export_layouts: ClassVar[Sequence[Mapping[Role, str]]] = ({"model": "model"},)
    priority: ClassVar[int] = 0
    notice: ClassVar[str] = ""

    @classmethod
    def recognises(cls, model: UnknownModel) -> bool:
        """Tells whether a model is of this family. By default its `model_type` decides."""
        return model.model_type in cls.architectures

    @classmethod
    def describe(cls, model: UnknownModel) -> Preset:
        """Works out a preset for a model that this family has recognised."""
        graphs, gpu_graphs = find_export(model.files, cls.export_layouts)
        return Preset(model.name, cls.name, notice=cls.notice, graphs=graphs, gpu_graphs=gpu_graphs)

    @classmethod
    def target(cls, precision: str, device: Device) -> Target:
        """Returns the form in which to build a checkpoint."""
        return Target.of(precision, device)

    @classmethod
    def roles(cls, published: Mapping[Role, str]) -> Sequence[Role]:
        """Lists the graphs to open, in order. `published` is empty if the graphs are built."""
        return ("model",)

    @classmethod
    def runs_on_directml(cls, published: Mapping[Role, str]) -> bool:
        """Tells whether these published graphs give right results on DirectML."""
        return True

    def __init__(self, preset: Preset, files: ModelFiles, open_graphs: OpenGraphs) -> None:
        """Loads a model. The tokenizer comes first, so that a broken one fails before a build."""
        self.preset, self.files = preset, files
        with many_small_objects():
            self.load_tokenizer()
        self.sessions = open_graphs()
        self.inspect_graphs()

    @abstractmethod
    def load_tokenizer(self) -> None:
        """Reads the tokenizer from `files`, and every other small file that the model needs."""

    def inspect_graphs(self) -> None:  # noqa: B027
        """Checks the open `sessions`, and reads the settings that only they know."""

    @cached_property
    def config(self) -> dict[str, Any]:
        """Holds the model's config.json."""
        return self.files.json("config.json")

    @property
    def session(self) -> Session:
        """Is the graph of a model that has only one."""
        return self.sessions["model"]

    @abstractmethod
    def run_sample(self) -> Array:
        """Runs the task's built-in sample, by which a build is calibrated and checked."""

    def sample_error(self, got: Array, wanted: Array) -> float:
        """Measures how far one result of `run_sample` is from another. By default, at its worst."""
        return float(abs(got - wanted).max())

    def comparable(self, text: str) -> str:
        """Returns a result in the form in which it is compared with a probe's known output."""
        return text
