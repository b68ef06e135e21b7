"""What a graph is built for, and what a built one tells its driver."""

from dataclasses import dataclass

from onnxpipe.runtime.devices import GPUS, Device

# Raise this with any change to what `onnxpipe.graphs` writes. Older graphs are then rebuilt.
BUILDER_VERSION = 7
BUILT_PRECISIONS = ("int8", "int4", "fp32", "fp16")

# A built decoder lists its abilities under this metadata key. With either kind of cache, the rows
# of a batch may have pasts of different lengths.
FEATURES_KEY = "onnxpipe.features"
IN_PLACE_CACHE = "in_place_cache"
SLOTTED_CACHE = "slotted_cache"
SHARED_ENCODER_ROWS = "shared_encoder_rows"
BANNED_LOGIT = -1e9


@dataclass(frozen=True)
class Target:
    """Only the shared layers look at its precision and form.

    `fused` graphs use the CPU's own operators, and the others standard ones. `token_classes` asks
    for an encoder's classifier of tokens, in place of its states, and `images` for CLIP's image
    tower, in place of its text tower.
    """

    precision: str = "fp32"
    fused: bool = True
    float_type: str = "float32"
    token_classes: bool = False
    images: bool = False

    @classmethod
    def of(cls, precision: str, device: Device) -> "Target":
        half = precision == "fp16" or (precision != "fp32" and device.kind in GPUS)
        return cls(precision, device.kind == "cpu" and not half, "float16" if half else "float32")
