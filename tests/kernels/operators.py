"""Runs our operators one node at a time, and checks them against NumPy.

`python -m tests.kernels.operators LIBRARY` makes every check, so that a sanitizer can watch.
"""

import ctypes
import math
import sys
from itertools import product

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from onnxpipe.graphs import quantize
from onnxpipe.kernels import packing

OUTPUT_TYPES = {
    "OutputLayer": [1, 1, 7],
    "CachedAttention": [1, 10, 10],
    "GatedConvolution": [1, 1],
}
_ERF = np.vectorize(math.erf, otypes=[float])
ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + _ERF(x / 2**0.5)) / 2,
    "gelu_new": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "quick_gelu": lambda x: x * (1 + np.tanh(0.851 * x)) / 2,
}


def run(library, kind, inputs, threads=1, **attributes):
    """Runs one node. An input that is None is left out."""
    names = ["" if value is None else f"in{place}" for place, value in enumerate(inputs)]
    feed = {name: value for name, value in zip(names, inputs, strict=True) if name}
    types = {name: helper.np_dtype_to_tensor_dtype(value.dtype) for name, value in feed.items()}
    outputs = dict(zip("yzw", OUTPUT_TYPES.get(kind, [1]), strict=False))
    graph = helper.make_graph(
        [helper.make_node(kind, names, list(outputs), domain=packing.DOMAIN, **attributes)],
        "test",
        [helper.make_tensor_value_info(name, code, None) for name, code in types.items()],
        [helper.make_tensor_value_info(name, code, None) for name, code in outputs.items()],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid(packing.DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_cpu_mem_arena = False  # An arena would hide an overrun from the sanitizer.
    options.register_custom_ops_library(str(library))
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    return results if kind in OUTPUT_TYPES else results[0]


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def normalized(x, norm, factors, offsets):
    x = x.astype(float)
    x = x - x.mean(-1, keepdims=True) * (norm == packing.LAYER_NORM)
    x = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) if norm else x
    return x * (1 if factors is None else factors) + (0 if offsets is None else offsets)


def linear_case(seed):
    """Returns seeded inputs and attributes for `Linear`, its result, and the error to allow."""
    rng = np.random.default_rng(seed)
    rotates, gated, nonnegative = (seed % 5 == each for each in (1, 2, 3))
    rows, norm = rng.choice([1, 2, 3, 4, 5, 6, 7, 13, 17, 50]), 0 if nonnegative else seed % 3
    inputs = 32 * rng.integers(1, 5) if rotates else rng.choice([3, 5, 31, 33, 64, 100, 257])
    width = 64 * rng.integers(1, 3) if gated else rng.choice([1, 15, 17, 63, 64, 65, 200])
    floats, form = normal(rng, width * (1 + gated), inputs) / inputs**0.5, seed // 3 % 2
    values, scales = quantize.per_channel(floats)
    matrix = packing.pack(values, scales)
    if form == packing.NIBBLES:
        counts, grids, scales = quantize.on_grids(floats)
        matrix = packing.pack_nibbles(counts, grids, scales)
        values = (counts * grids[..., :1] + grids[..., 1:]).reshape(len(counts), -1)[:, :inputs]
    x = np.abs(normal(rng, 1, rows, inputs)) if nonnegative else normal(rng, 1, rows, inputs)

    def maybe(*shape):
        return normal(rng, *shape) if rng.random() < 0.6 else None

    factors, offsets = (None, None) if nonnegative else (maybe(inputs), maybe(inputs))
    bias, residual = maybe(len(values)), maybe(1, rows, width)
    function = list(ACTIVATIONS)[seed // 5 % 6]

    h, y = normalized(x, norm, factors, offsets), 0 if bias is None else bias
    if rotates:
        signed = quantize.rotation(32)
        h = (h.reshape(1, rows, -1, 32) @ (signed / signed[:, :1])).reshape(h.shape)
    step = np.abs(h).max(-1, keepdims=True) / (255 if nonnegative else 127)
    weights = values.T * scales
    y = y + (np.rint(h / step) * step) @ weights
    # Float32 may round an input the other way if it lies half-way between two steps.
    slack = (step * (np.abs(h / step % 1 - 0.5) < 1e-3)) @ np.abs(weights) * 1.2 + 1e-4
    wanted = ACTIVATIONS[function](y[..., :width]) * (y[..., width:] if gated else 1)
    slack = slack.max(-1, keepdims=True) * (1 + 2 * np.abs(y).max() * gated)
    padded = None if bias is None else packing.whole_panels(bias)
    tensors = [x, *matrix, padded, factors, offsets, residual]
    flags = {"width": width, "norm": norm, "rotates": rotates, "nonnegative": nonnegative}
    flags |= {"form": form, "gated": gated, "activation": packing.ACTIVATIONS.get(function, 0)}
    attributes = {name: int(value) for name, value in flags.items()} | {"epsilon": 1e-5}
    return tensors, attributes, wanted + (0 if residual is None else residual), slack


def check_linear(library):
    for seed in range(90):
        tensors, attributes, wanted, slack = linear_case(seed)
        got = run(library, "Linear", tensors, 1 + seed % 2, **attributes)
        assert got.shape == wanted.shape and (np.abs(got - wanted) <= slack).all(), seed
        alone = [
            t[:, -1:].copy() if place in (0, 8) and t is not None else t
            for place, t in enumerate(tensors)
        ]
        assert (run(library, "Linear", alone, **attributes) == got[:, -1:]).all(), seed


def check_extremes(library):
    """The sums are exact for the largest bytes, in a product that is cut into many tasks."""
    values, scales = quantize.per_channel(np.ones((70, 4100), np.float32))
    x = np.ones((230, 4100), np.float32) * np.arange(230, dtype=np.float32)[:, None]
    x[5, 7] = np.nan
    got = run(library, "Linear", [x, *packing.pack(values, scales)], 2, width=70)
    np.testing.assert_allclose(got, x @ (values.T * scales).astype(float), rtol=1e-6)
    assert run(library, "Linear", [x[:0], *packing.pack(values, scales)], width=70).shape == (0, 70)


def check_bands(library):
    """Many rows get one row's exact sums, whether or not a run's products fit in 16 bits."""
    rng = np.random.default_rng(0)
    for case, (rows, nonnegative) in enumerate(product((10, 33, 64, 65, 150), (0, 1))):
        # Eight weights of 33 times inputs of 127 just pass 16 bits, and eight of 32 just fit.
        sizes = rng.choice([1, 16, 17, 32, 33, 63, 64], (1, 12, 1))
        values = sizes * rng.choice([-1, 1], (130, 1, 1)) * np.ones(16, int)
        values[::3] = rng.integers(-20, 21, values[::3].shape)
        values[1::9] *= rng.choice([-1, 1], values[1::9].shape)
        values[2::9, case] = [127, -127] * 8  # Their squares saturate.
        values = values.reshape(130, -1).astype(np.int8)
        peak = 255 if nonnegative else 127
        x = rng.integers(0, 30, (rows, 12, 16)) * (1 if nonnegative else rng.choice([-1, 1], 16))
        x[np.arange(rows), rng.integers(0, 6, rows) * 2] = (
            peak if nonnegative or case % 4 else -peak
        )
        x = x.reshape(rows, -1)
        tensors = [x.astype(np.float32), *packing.pack(values, np.ones(130))]
        got = run(library, "Linear", tensors, 2, width=130, nonnegative=nonnegative)
        assert (got == x @ values.T.astype(int)).all(), case


def check_run_norms(library):
    """One sum that passes 16 bits is found, wherever its weights lie and in any form of them."""
    rng = np.random.default_rng(0)
    for case in range(36):
        values, x = np.zeros((130, 96), np.int8), np.ones((12, 96), int)
        places = 16 * rng.integers(6) + 2 * rng.integers(2) + np.array([0, 1, 4, 5, 8, 9, 12, 13])
        values[rng.integers(130), places], x[:, places] = 40, 127
        form, scales, tensors = case % 3, np.ones(130), [x.astype(np.float32)]
        if form == packing.NIBBLES:
            grids = np.tile([8, 0], (130, 3, 1))
            tensors += packing.pack_nibbles(
                (values // 8).view(np.uint8).reshape(130, 3, 32), grids, scales
            )
        else:
            tensors += (packing.pack_halves if form else packing.pack)(values, scales)[:4]
        assert (run(library, "Linear", tensors, width=130, form=form) == x @ values.T).all(), case


def convolution_case(seed):
    rng = np.random.default_rng(seed)
    rows, tokens, channels, taps = 1 + seed % 3, (1, 2, 9)[seed // 3 % 3], 5 + seed, 1 + seed % 4
    shapes = (rows, tokens, 3 * channels), (rows, channels, taps), (channels, taps)
    return [*(normal(rng, *shape) for shape in shapes), normal(rng, channels) if seed % 2 else None]


def check_convolution(library):
    for seed in range(18):
        x, past, weights, bias = tensors = convolution_case(seed)
        got, present = run(library, "GatedConvolution", tensors, 2)
        input_gate, output_gate, values = np.split(x, 3, -1)
        joined = np.concatenate([past, (input_gate * values).swapaxes(1, 2)], -1)
        windows = np.lib.stride_tricks.sliding_window_view(joined, weights.shape[1], -1)[:, :, 1:]
        sums = np.einsum("rcnt,ct->rnc", windows, weights) + (0 if bias is None else bias)
        np.testing.assert_allclose(got, sums * output_gate, atol=1e-4)
        assert (present == windows[:, :, -1]).all()
        before = np.ascontiguousarray(joined[..., -1 - weights.shape[1] : -1])
        alone, _ = run(library, "GatedConvolution", [x[:, -1:].copy(), before, weights, bias])
        assert (alone == got[:, -1:]).all()


def check_norm(library):
    rng = np.random.default_rng(0)
    for width in (1, 15, 16, 17, 100):
        for norm in (packing.RMS_NORM, packing.LAYER_NORM):
            given = [normal(rng, 2, 19, width) + 3, normal(rng, width), normal(rng, width)]
            got = run(library, "Norm", given, 2, norm=norm, epsilon=1e-5)
            np.testing.assert_allclose(got, normalized(given[0], norm, *given[1:]), atol=1e-4)


def logits_case(seed):
    """Returns `OutputLayer`'s inputs but for `top_k`, its attributes, and the logits."""
    rng = np.random.default_rng(seed)
    rows, inputs, width = (
        rng.choice([1, 2, 4, 5, 9]),
        rng.choice([33, 96]),
        rng.choice([7, 65, 999]),
    )
    values, scales = quantize.per_channel(normal(rng, width, inputs))
    x, bias, means = normal(rng, rows, 1, inputs), normal(rng, width), normal(rng, inputs)
    x = np.rint(x / np.abs(x).max(-1, keepdims=True) * 127)  # Rounding then loses nothing.
    scales /= 127
    *matrix, rough_sums = packing.pack_halves(values, scales)
    padded = packing.whole_panels(bias), None, None, np.pad(means / 99, (0, -inputs % 32))
    logits = x @ (values.T * scales + means[:, None] / 99) + bias
    banned = int(logits[0].argmax()) if seed % 2 else -1
    attributes = {"width": int(width), "form": packing.HALVES, "banned": banned}
    return [x, *matrix, *padded, rough_sums], attributes, logits


def check_output_layer(library):
    rough = 0
    for seed in range(40):
        tensors, attributes, wanted = logits_case(seed)
        logits, scores, ids = run(
            library, "OutputLayer", [*tensors, np.array([5])], 2, **attributes
        )
        np.testing.assert_allclose(logits, wanted, atol=1e-4)
        allowed = np.where(np.arange(wanted.shape[-1]) == attributes["banned"], -np.inf, logits)
        assert (ids == np.argsort(-allowed, kind="stable")[..., :5]).all()
        logprobs = allowed - np.log(np.exp(allowed).sum(-1, keepdims=True))
        np.testing.assert_allclose(scores, np.take_along_axis(logprobs, ids, -1), atol=1e-4)
        some, best, first = run(library, "OutputLayer", [*tensors, np.array([0])], **attributes)
        assert (first == ids[..., :1]).all() and (best[..., 0] == allowed.max(-1)).all()
        rough += (some != logits).sum()
    assert rough > 1000


def attended(q, k, v, positions, causal, by_offset):
    """Attention in NumPy from queries [heads, queries, size], as [queries, heads * size]."""
    k, v = (np.repeat(each.astype(float), len(q) // len(k), 0) for each in (k, v))
    offsets = np.arange(k.shape[1]) - positions[:, None]
    scores = q @ k.swapaxes(1, 2) / 4 - 1e9 * (offsets > 0) * causal
    if by_offset is not None:
        scores += by_offset[:, offsets.clip(-9, 9) + 9]
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    y = weights / weights.sum(-1, keepdims=True) @ v
    return y.swapaxes(0, 1).reshape(len(positions), -1)


def bias_case(rng, heads, is_given):
    by_offset = normal(rng, heads, 19) if is_given else None
    return by_offset, packing.offset_biases(by_offset) if is_given else None


def check_self_attention(library):
    rng = np.random.default_rng(0)
    cases = ((1, 1, 16), (7, 3, 32), (17, 2, 48), (70, 2, 64), (33, 1, 256))
    for (length, heads, size), causal, biased in product(cases, (0, 1), (0, 1)):
        qkv, lengths = (
            normal(rng, 3, length, 3 * heads * size),
            np.array([length, 0, -(-length // 2)]),
        )
        (by_offset, biases), mask = (
            bias_case(rng, heads, biased),
            np.arange(length) < lengths[:, None],
        )
        attributes = {"heads": heads, "scale": 0.25, "causal": causal}
        got = run(library, "SelfAttention", [qkv, lengths, biases], 2, **attributes)
        for row in (0, 2):
            q, k, v = qkv[row, mask[row]].reshape(-1, 3, heads, size).transpose(1, 2, 0, 3)
            wanted = attended(q, k, v, np.arange(lengths[row]), causal, by_offset)
            np.testing.assert_allclose(got[row, mask[row]], wanted, atol=1e-4)
        packed = [qkv[None, mask], lengths, biases]
        assert (run(library, "SelfAttention", packed, packed=1, **attributes) == got[mask]).all()
        alone = run(library, "SelfAttention", [qkv[:1], None, biases], **attributes)
        assert (alone == got[:1]).all() and not got[~mask].any()


def cache_case(seed):
    """Returns `CachedAttention`'s inputs, its attributes, and the biases before their padding."""
    rng = np.random.default_rng(seed)
    size, group = rng.choice([16, 48, 64, 64, 128]), int(rng.choice([1, 1, 3, 5]))
    tokens, kv_heads = rng.choice([1, 1, 2, 7, 35]), int(rng.integers(1, 3))
    lengths, heads = tokens + np.array([0, 17, 40]), group * kv_heads
    cache = normal(rng, 2, 3, kv_heads, tokens + 43, size).astype(np.float16)
    angles, (by_offset, biases) = normal(rng, 80, size // 2), bias_case(rng, heads, seed % 3 == 0)
    rotary = [None, None] if seed % 3 == 0 else [np.cos(angles), np.sin(angles)]
    x = normal(rng, 3, tokens, (heads + 2 * kv_heads) * size)
    norms = normal(rng, 2, size) if seed % 4 == 1 else None
    attributes = {"heads": heads, "scale": 0.25, "epsilon": 1e-5}
    return [x, *cache, lengths, biases, *rotary, norms], attributes, by_offset


def check_cached_attention(library):
    for seed in range(30):
        tensors, attributes, by_offset = cache_case(seed)
        (x, keys, values, lengths, _, cos, sin, norms), heads = tensors, attributes["heads"]
        got, *present = run(library, "CachedAttention", tensors, 1 + seed % 2, **attributes)
        for row, length in enumerate(lengths):
            positions = np.arange(length - x.shape[1], length)
            split = x[row].reshape(len(positions), -1, keys.shape[-1]).swapaxes(0, 1)
            turned, v = np.split(split, [heads + keys.shape[1]])
            if norms is not None:
                factors = norms[(np.arange(len(turned)) >= heads).astype(int), None]
                turned = normalized(turned, packing.RMS_NORM, factors, None)
            if cos is not None:
                (a, b), c, s = np.split(turned, 2, -1), cos[positions], sin[positions]
                turned = np.concatenate([a * c - b * s, b * c + a * s], -1)
            keys[row][:, positions], values[row][:, positions] = turned[heads:], v
            k, v = (each[row, :, :length] for each in present)
            wanted = attended(turned[:heads], k, v, positions, 1, by_offset)
            np.testing.assert_allclose(got[row], wanted, atol=1e-4)
        np.testing.assert_allclose(present, [keys, values], rtol=1e-3, atol=1e-6)
        last = [x[2:, -1:].copy(), *(each[2:] for each in (*present, lengths)), *tensors[4:]]
        assert (run(library, "CachedAttention", last, **attributes)[0] == got[2:, -1:]).all(), seed


def check_cross_attention(library):
    for seed in range(12):
        (x, keys, values, lengths, *_), attributes, _ = cache_case(seed)
        heads, size, lengths = attributes["heads"], keys.shape[-1], lengths if seed % 2 else None
        beams = normal(np.random.default_rng(seed), 3 * 5, x.shape[1], heads * size)
        got = run(library, "CrossAttention", [beams, keys, values, lengths], 2, **attributes)
        for beam, q in enumerate(beams):
            own = beam // 5, slice(None), slice(None if lengths is None else lengths[beam // 5])
            q = q.reshape(len(q), heads, size).swapaxes(0, 1)
            wanted = attended(q, keys[own], values[own], np.arange(x.shape[1]), 0, None)
            np.testing.assert_allclose(got[beam], wanted, atol=1e-4)
        alone = run(
            library, "CrossAttention", [beams[::5].copy(), keys, values, lengths], **attributes
        )
        assert (alone == got[::5]).all()


def check_damage(library):
    """A tensor of another size, or an attribute out of range, is an error and no overrun."""

    def refused(kind, tensors, **attributes):
        with pytest.raises(Exception, match=r"fit|out of range|unknown|no input|whole panels|axes"):
            run(library, kind, tensors, **attributes)

    def each_shortened(kind, tensors, attributes):
        for place, tensor in enumerate(tensors[1:], 1):
            if tensor is not None:
                damaged = [*tensors[:place], tensor.ravel()[:-1], *tensors[place + 1 :]]
                refused(kind, damaged, **attributes)

    for seed in range(4, 40, 5):
        tensors, attributes, *_ = linear_case(seed)
        each_shortened("Linear", tensors, attributes)
    for name, value in (
        ("width", 0),
        ("width", 2**62),
        ("norm", 9),
        ("form", 3),
        ("activation", -1),
        ("gated", 1),
    ):
        refused("Linear", tensors, **attributes | {name: value})
    zeros = np.zeros((1, 4, 96), np.float32)
    refused("Norm", [zeros, zeros[0, 0, :5]])
    refused("Norm", [np.zeros((), np.float32)])
    refused("Norm", [np.zeros(packing.MOST_INPUTS + 1, np.float32)])
    for lengths, packed in (([4, 4], 0), ([5], 0), ([-1], 0), ([3], 1), ([3, 2], 1), ([6, -2], 1)):
        refused("SelfAttention", [zeros, np.array(lengths)], heads=2, packed=packed)
    refused("SelfAttention", [zeros, None, zeros[0, :2, :20]], heads=2)
    refused("SelfAttention", [zeros[0]], heads=2)
    for heads in (0, 4, 2**62):
        refused("SelfAttention", [zeros], heads=heads)

    each_shortened("GatedConvolution", convolution_case(7), {})
    refused("GatedConvolution", [zeros, *convolution_case(3)[1:]])

    tensors, attributes, _ = logits_case(1)
    for top_k in ([-1], [10**6], [1, 1]):
        refused("OutputLayer", [*tensors, np.array(top_k)], **attributes)
    for changed in ({"banned": 10**6}, {"form": packing.BYTES}):
        refused("OutputLayer", [*tensors, np.array([1])], **attributes | changed)
    each_shortened("OutputLayer", [*tensors, np.array([1])], attributes)
    for seed in (0, 1):
        tensors, attributes, _ = cache_case(seed)
        each_shortened("CachedAttention", tensors, attributes)
        for change in (-1, 4):
            moved = [*tensors[:3], tensors[3] + change, *tensors[4:]]
            refused("CachedAttention", moved, **attributes)
        for heads in (0, 7, 2**62):
            refused("CachedAttention", tensors, heads=heads)
        refused("CrossAttention", tensors[:4], **attributes)
    refused("CachedAttention", [*tensors[:5], tensors[5][:9], tensors[6][:9]], **attributes)


CHECKS = [value for name, value in list(globals().items()) if name.startswith("check_")]

if __name__ == "__main__":
    loaded = ctypes.CDLL(sys.argv[1])
    for number in range(1, loaded.choose_instruction_set(99) + 1):
        loaded.choose_instruction_set(number)
        for check in CHECKS:
            check(sys.argv[1])
    print("checked")
