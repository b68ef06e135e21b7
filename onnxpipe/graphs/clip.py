"""CLIP's text tower. Settings that config.json leaves out are those of ViT-B/32."""

import numpy as np

from onnxpipe.graphs import layers
from onnxpipe.graphs.attention import Heads, attend
from onnxpipe.graphs.checkpoint import Checkpoint, Config
from onnxpipe.graphs.graph import Build, Graph
from onnxpipe.graphs.layers import feed_forward, layer_norm, linear, linears
from onnxpipe.graphs.matrices import table


def build(files: Build, weights: Checkpoint) -> None:
    config = Config(weights.config.get("text_config", weights.config))
    g = Graph(files, weights, outliers=True)
    epsilon, function = config.get("layer_norm_eps", 1e-5), config.get("hidden_act", "quick_gelu")
    heads = Heads.of(config.get("hidden_size", 512), config.get("num_attention_heads", 8))
    ids = layers.token_ids(g)

    places = g.constant(weights["embeddings.position_embedding.weight"])
    x = table(g, "embeddings.token_embedding.weight").rows(ids)
    x = g.op("Add", x, g.op("Gather", places, layers.count_up(g, ids)))
    for index in range(config.get("num_hidden_layers", 12)):
        layer = f"encoder.layers.{index}"
        h = layer_norm(g, x, f"{layer}.layer_norm1", epsilon)
        qkv = linears(g, h, *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))
        # Causal attention needs no mask: padding on the right can't reach the end token.
        h = attend(g, qkv, heads, causal=True)
        x = g.op("Add", x, linear(g, h, f"{layer}.self_attn.out_proj"))
        h = layer_norm(g, x, f"{layer}.layer_norm2", epsilon)
        x = g.op("Add", x, feed_forward(g, h, f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", function))

    # Old configs give 2 as the end token's id. The real one is then the highest id.
    end = config.get("eos_token_id", 2)
    marks = ids if end == 2 else g.op("Equal", ids, g.ints(end))
    pooled = g.op("GatherND", x, g.op("ArgMax", g.cast(marks, np.int32), axis=1), batch_dims=1)
    vectors = linear(g, layer_norm(g, pooled, "final_layer_norm", epsilon), "text_projection")
    size = weights.shape("text_projection.weight")[0]
    g.output("text_embeds", vectors, g.float, [layers.BATCH, size])
    g.save("model")
