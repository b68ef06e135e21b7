"""The network behind `punct-en-tiny`: a two-layer BiLSTM over WordPiece tokens."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from training.corpus import CASES, MARKS

BASE = "distilbert/distilbert-base-uncased"
BASE_REVISION = "12040accade4e8a0f71eabdb258fecc2e7e948be"
WIDTH = 160
FEATURES = 448


def base_file(name: str) -> str:
    """A file of the model whose vocabulary and embeddings we start from."""
    return hf_hub_download(BASE, name, revision=BASE_REVISION)


def base_features() -> Tensor:
    """The leading principal components of the base model's token embeddings."""
    table = load_file(base_file("model.safetensors"))[
        "distilbert.embeddings.word_embeddings.weight"
    ]
    table = nn.functional.layer_norm(table, table.shape[1:])
    table = table - table.mean(0)
    _, vectors = torch.linalg.eigh(table.T @ table)
    features = table @ vectors[:, -FEATURES:].flip(1)
    return features / features.std()


class TinyPunctuator(nn.Module):
    """Scores the mark after each token and each token's case.

    A token's vector is a learned projection of its frozen base embedding plus a correction of its
    own. The projection carries what is learned over to words that the corpus hardly has. The two
    are folded into one table for export.
    """

    def __init__(self, features: Tensor, dropout: float = 0.1) -> None:
        super().__init__()
        self.features: Tensor
        self.register_buffer("features", features)
        self.projection = nn.Linear(FEATURES, WIDTH, bias=False)
        self.correction = nn.Embedding(len(features), WIDTH, sparse=True)
        self.lstm = nn.LSTM(WIDTH, WIDTH, num_layers=2, bidirectional=True, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(2 * WIDTH, 2 * len(MARKS) + len(CASES))
        with torch.no_grad():
            self.projection.weight.copy_(0.5 * torch.eye(WIDTH, FEATURES))
            self.correction.weight.zero_()

    def embed(self, ids: Tensor) -> Tensor:
        return self.projection(self.features[ids]) + self.correction(ids)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        states, _ = self.lstm(self.dropout(self.embed(ids)))
        after, before, case = self.head(states).split([len(MARKS), len(MARKS), len(CASES)], -1)
        # A mark is scored from both sides of the gap that it would fill.
        return after + nn.functional.pad(before[:, 1:], (0, 0, 0, 1)), case
