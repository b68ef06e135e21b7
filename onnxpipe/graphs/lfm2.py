"""LFM2: gated short convolutions, with grouped-query attention in a few of the layers."""

from onnxpipe.graphs.attention import Heads
from onnxpipe.graphs.checkpoint import Checkpoint
from onnxpipe.graphs.decoder import DecoderBuilder, HeadNorms
from onnxpipe.graphs.graph import Build, Graph
from onnxpipe.graphs.layers import (
    add_residual,
    embedding_and_head,
    gated_feed_forward,
    linear,
    rms_norm,
)
from onnxpipe.graphs.rotary import Rotary


def build(files: Build, weights: Checkpoint) -> None:
    """Writes `model.onnx`, one decoding step with the inputs and outputs of `DecoderBuilder`.

    It takes `input_ids`, `attention_mask`, `num_logits_to_keep` and `top_k`, and gives `logits`,
    `top_logprobs` and `top_ids`. An attention layer's cache goes in as `past_key_values.*` and
    comes out as `present.*`. A convolution's is `past_conv.*` and `present_conv.*`.
    """
    config, g = weights.config, Graph(files, weights, outliers=True)
    epsilon, width = config.get("norm_eps", 1e-5), config["hidden_size"]
    heads = Heads.from_width(width, config["num_attention_heads"], config["num_key_value_heads"])
    decoder, rotary = (
        DecoderBuilder(g, heads),
        Rotary.from_config(g, heads.size, default_theta=1_000_000),
    )
    embedding, head = embedding_and_head(g)

    def attention(x: str, index: int, name: str) -> str:
        qkv = linear(g, x, *(f"{name}.{part}_proj" for part in "qkv"))
        norms = HeadNorms(f"{name}.q_layernorm", f"{name}.k_layernorm", epsilon)
        x = decoder.self_attention(index, qkv, norms=norms, rotary=rotary)
        return linear(g, x, f"{name}.out_proj")

    def convolution(x: str, index: int, name: str) -> str:
        x = decoder.convolve(index, linear(g, x, f"{name}.in_proj"), f"{name}.conv")
        return linear(g, x, f"{name}.out_proj")

    x = embedding.lookup(decoder.ids)
    for index in range(config["num_hidden_layers"]):
        layer = f"layers.{index}"
        h = rms_norm(g, x, f"{layer}.operator_norm", epsilon)
        # Configs list the layers' kinds in more than one way, so tell them by their tensors.
        if f"{layer}.conv.in_proj.weight" in weights:
            x = add_residual(g, x, convolution(h, index, f"{layer}.conv"))
        else:
            x = add_residual(g, x, attention(h, index, f"{layer}.self_attn"))

        h = rms_norm(g, x, f"{layer}.ffn_norm", epsilon)
        gate, up, down = (f"{layer}.feed_forward.{part}" for part in ("w1", "w3", "w2"))
        x = add_residual(g, x, gated_feed_forward(g, h, gate, up, down, "silu"))
    decoder.finish(rms_norm(g, x, "embedding_norm", epsilon), head)
    g.save("model")
