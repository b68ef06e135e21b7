"""Lays weights out as the operators read them. The constants here are those of jobs.h."""

import numpy as np

from onnxpipe.arrays import Array

DOMAIN = "onnxpipe"
PANEL, INPUT_STEP, MOST_INPUTS = 64, 32, 16384
RUN, NORM_OUTPUTS = 16, 16
HEAD_SIZES = range(16, 257, 16)
RMS_NORM, LAYER_NORM = 1, 2
BYTES, NIBBLES, HALVES = range(3)  # The forms of weights.
# By their names in config.json.
ACTIVATIONS = {
    "relu": 1,
    "gelu": 2,
    "gelu_new": 3,
    "gelu_pytorch_tanh": 3,
    "silu": 4,
    "swish": 4,
    "quick_gelu": 5,
}


def whole_panels(values: Array) -> Array:
    """Pads float32 values, with one for each output along their last axis, to whole panels."""
    widths = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % PANEL)]
    return np.pad(values.astype(np.float32), widths)


def _panels(values: Array) -> Array:
    """Lays bytes [outputs, inputs] out as [panels, steps, bytes], with zeros as padding.

    A panel holds 64 outputs, and a step four inputs of each side by side. So it is read straight
    through.
    """
    outputs, inputs = values.shape
    padded = np.pad(values, ((0, -outputs % PANEL), (0, -inputs % INPUT_STEP)))
    fours = np.ascontiguousarray(padded).view(np.int32).reshape(len(padded) // PANEL, PANEL, -1)
    return np.ascontiguousarray(fours.transpose(0, 2, 1)).view(np.uint8)


def _two_to_a_byte(nibbles: Array) -> Array:
    """Joins each two steps of panels into one, with the second in the high bits."""
    joined: Array = nibbles[:, 0::2] | (nibbles[:, 1::2] << 4)
    return joined


def _sums(values: Array) -> Array:
    """Sums each output's weights, which takes off the 128 that activations are stored with."""
    return np.pad(values.sum(1, dtype=np.int32), (0, -len(values) % PANEL))


def _run_norms(panels: Array) -> Array:
    """Returns the squared norms by which bands.h knows that a run's products fit in 16 bits.

    Each output has one for its even pairs of inputs in a run, and one for its odd pairs. Only the
    largest of each in a group of outputs is kept: [panels, runs, groups, 2].
    """
    runs = panels.view(np.int8).reshape(len(panels), -1, RUN // 4, 4 * PANEL)
    norms = np.empty((*runs.shape[:2], PANEL // NORM_OUTPUTS, 2), np.uint16)
    for place, panel in enumerate(runs):
        squares = np.square(panel, dtype=np.int32).sum(1, dtype=np.int32)
        pairs = (squares[:, 0::2] + squares[:, 1::2]).reshape(len(panel), -1, NORM_OUTPUTS, 2)
        norms[place] = pairs.max(2).clip(max=np.iinfo(np.uint16).max)
    return norms


def pack(values: Array, scales: Array) -> list[Array]:
    """Returns weights in the form BYTES, sums, scales and norms, for int8 [outputs, inputs]."""
    panels = _panels(values)
    return [panels.view(np.int8), _sums(values), whole_panels(scales), _run_norms(panels)]


def pack_nibbles(counts: Array, grids: Array, scales: Array) -> list[Array]:
    """Returns weights in the form NIBBLES, sums, scales and norms, from `quantize.on_grids`.

    Each block of 32 inputs begins with its outputs' grids, and then has their counts.
    """
    outputs, blocks, _ = counts.shape
    nibbles = _two_to_a_byte(_panels(counts.reshape(outputs, -1)))
    padded = np.pad(grids, ((0, -outputs % PANEL), (0, 0), (0, 0))).astype(np.uint8)
    heads = padded.reshape(-1, PANEL, blocks, 2).swapaxes(1, 2)
    weights = np.concatenate(
        [each.reshape(len(nibbles), blocks, -1) for each in (heads, nibbles)], 2
    )
    small = grids.astype(np.int8)  # A product may wrap around, but each value ends in range.
    values = (counts.view(np.int8) * small[..., :1] + small[..., 1:]).reshape(outputs, -1)
    return [weights.view(np.int8), *pack(values, scales)[1:]]


def pack_halves(values: Array, scales: Array) -> list[Array]:
    """Returns weights in the form HALVES, sums, scales, norms and the rough weights' sums.

    All the weights' high four bits come first, and then all their low ones. So a rough product,
    which takes each low half to be 8, reads half of the memory.
    """
    panels = _panels(values)
    halves = np.empty((2, len(panels), panels.shape[1] // 2, 4 * PANEL), np.uint8)
    for place, panel in enumerate(panels[:, None]):
        halves[:, place : place + 1] = _two_to_a_byte(panel >> 4), _two_to_a_byte(panel & 15)
    rough_sums = _sums(values & -16) + 8 * 4 * panels.shape[1]
    return [
        halves.view(np.int8),
        _sums(values),
        whole_panels(scales),
        _run_norms(panels),
        rough_sums,
    ]


def offset_biases(by_offset: Array) -> Array:
    """Pads attention biases [heads, offsets], so that sixteen can be read from any offset."""
    return np.pad(by_offset.astype(np.float32), ((0, 0), (16, 16)), "edge")
