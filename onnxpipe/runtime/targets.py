"""Describes what a graph is built for, and the features that a built decoder declares."""

from dataclasses import dataclass

from onnxpipe.runtime.devices import GPUS, Device
from onnxpipe.runtime.kernels import kernels

# Raise this with any change to what `onnxpipe.graphs` writes. Older graphs are then rebuilt.
BUILDER_VERSION = 16
BUILT_PRECISIONS = ("int8", "int4", "fp32", "fp16")

# A built decoder lists its abilities under this metadata key. `graphs.decoder` describes them.
FEATURES_KEY = "onnxpipe.features"
IN_PLACE_CACHE = "in_place_cache"
SLOTTED_CACHE = "slotted_cache"
SHARED_ENCODER_ROWS = "shared_encoder_rows"
UNEVEN_ROWS = "uneven_rows"
GREEDY_CHOICE = "greedy_choice"
BANNED_LOGIT = -1e9


@dataclass(frozen=True)
class Target:
    """The form in which a checkpoint is to be built.

    Attributes:
        precision: How the weights are stored.
        fused: Uses ONNX Runtime's fused CPU operators, in place of standard ones.
        float_type: The type of the activations.
        token_classes: Builds an encoder's token classifier, in place of giving its states.
        images: Builds CLIP's image tower, in place of its text tower.
        sequence_classes: Builds an encoder's classifier of whole rows, as a cross-encoder has.
        kernels: Uses our own operators as well, which needs `fused`, and int8 or int4.
    """

    precision: str = "fp32"
    fused: bool = True
    float_type: str = "float32"
    token_classes: bool = False
    images: bool = False
    sequence_classes: bool = False
    kernels: bool = False

    @classmethod
    def of(cls, precision: str, device: Device) -> "Target":
        """Returns the form that suits a device at this precision."""
        half = precision == "fp16" or (precision != "fp32" and device.kind in GPUS)
        fused = device.kind == "cpu" and not half
        ours = fused and precision in ("int8", "int4") and bool(kernels().instruction_set)
        return cls(precision, fused, "float16" if half else "float32", kernels=ours)

    @property
    def integer_products(self) -> bool:
        """Tells whether activations are rounded to integers too, with one scale for each row."""
        return self.kernels or (self.fused and self.precision == "int8")

    @property
    def cache_key(self) -> str:
        """Spells the target and the builder's version for the key of a cached build.

        Pulled folders hold graphs under names made from this text, so it must stay as it is
        whatever the fields are called. Add a new field only where it isn't at its default.
        """
        added = ", sequence_classes=True" if self.sequence_classes else ""
        added += ", kernels=True" if self.kernels else ""
        return (
            f"Target(precision={self.precision!r}, fused={self.fused}, "
            f"float_type={self.float_type!r}, token_classes={self.token_classes}, "
            f"images={self.images}{added})\n{BUILDER_VERSION}"
        )
