"""The network behind `punct-en-tiny`: three residual BiLSTM layers over WordPiece tokens."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad, relu

from training.corpus import CASES, MARKS

BASE = "sentence-transformers/all-MiniLM-L6-v2"
BASE_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
EMBEDDING, HIDDEN, DEPTH, GAP = 160, 112, 3, 128
RESIDUAL_GAIN = 2.0
NEIGHBOUR_CLASSES = 1000


def base_file(name: str) -> str:
    """A file of the model whose vocabulary and embeddings we start from."""
    return hf_hub_download(BASE, name, revision=BASE_REVISION)


def base_features() -> Tensor:
    """The base model's token embeddings, as their principal components from largest down."""
    table = load_file(base_file("model.safetensors"))["embeddings.word_embeddings.weight"]
    table = layer_norm(table, table.shape[1:])
    table = table - table.mean(0)
    features = table @ torch.linalg.eigh(table.T @ table)[1].flip(1)
    return features / features.std()


class TinyPunctuator(nn.Module):
    """Scores the mark after each token and each token's case.

    A token's vector is a learned projection of its frozen base embedding plus a correction of its
    own. The projection carries what is learned over to words that the corpus hardly has. The two
    are folded into one table for export. `next_token` and `previous_token` serve training alone.
    """

    def __init__(self, features: Tensor, dropout: float = 0.1) -> None:
        super().__init__()
        self.features: Tensor
        self.register_buffer("features", features)
        self.projection = nn.Linear(features.shape[1], EMBEDDING, bias=False)
        self.correction = nn.Embedding(len(features), EMBEDDING, sparse=True)
        self.dropout = nn.Dropout(dropout)
        self.lstms = nn.ModuleList(
            nn.LSTM(
                2 * HIDDEN if layer else EMBEDDING, HIDDEN, bidirectional=True, batch_first=True
            )
            for layer in range(DEPTH)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(2 * HIDDEN) for _ in range(DEPTH))
        self.gap = nn.Linear(4 * HIDDEN, GAP)
        self.mark = nn.Linear(GAP, len(MARKS))
        self.case = nn.Linear(2 * HIDDEN, len(CASES))
        self.next_token = nn.Linear(HIDDEN, NEIGHBOUR_CLASSES)
        self.previous_token = nn.Linear(HIDDEN, NEIGHBOUR_CLASSES)
        with torch.no_grad():
            self.projection.weight.copy_(0.5 * torch.eye(*self.projection.weight.shape))
            self.correction.weight.zero_()

    def embed(self, ids: Tensor) -> Tensor:
        return self.projection(self.features[ids]) + self.correction(ids)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Mark logits, case logits, and the first layer's states."""
        first, _ = self.lstms[0](self.dropout(self.embed(ids)))
        x = self.norms[0](first)
        for lstm, norm in zip(self.lstms[1:], self.norms[1:], strict=True):
            x = norm(x + RESIDUAL_GAIN * lstm(x)[0])
        # A mark is scored from both sides of the gap that it would fill.
        sides = torch.cat([x, pad(x[:, 1:], (0, 0, 0, 1))], -1)
        return self.mark(relu(self.gap(sides))), self.case(x), first
