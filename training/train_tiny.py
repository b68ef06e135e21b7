"""Trains `punct-en-tiny`. A stopped run resumes from its checkpoint.

python -m training.train_tiny CORPUS_FOLDER tiny.pt
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import cross_entropy

from training.corpus import SHARES, read_documents, split
from training.samples import IGNORE, Stream, batch
from training.tiny_model import TinyPunctuator, base_features, base_file

STEPS = 14_000
BATCH_TOKENS = 2048
RATE = 3e-3
CORRECTION_RATE = 6e-3
CASE_WEIGHT = 0.5
SAVE_EVERY = 500


def loss_of(model: TinyPunctuator, rows: Tensor) -> Tensor:
    marks, cases = model(rows[..., 0])
    return cross_entropy(marks.flatten(0, 1), rows[..., 1].flatten()) + CASE_WEIGHT * cross_entropy(
        cases.flatten(0, 1), rows[..., 2].flatten()
    )


@torch.no_grad()
def held_out_f1(model: TinyPunctuator, rows: Tensor) -> float:
    """A quick figure to watch a run by. `training.evaluate` scores the real pipeline."""
    model.eval()
    scores, _ = model(rows[..., 0])
    model.train()
    truth = rows[:, 8:-8, 1]
    predicted, truth = scores[:, 8:-8].argmax(-1)[truth != IGNORE], truth[truth != IGNORE]
    correct = ((predicted == truth) & (truth > 0)).sum()
    return float(200 * correct / ((predicted > 0).sum() + (truth > 0).sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    tokenizer = Tokenizer.from_file(base_file("tokenizer.json"))
    parts = [split(read_documents(args.corpus / f"{name}.txt.gz")) for name in SHARES]
    streams = [Stream.encode(train, tokenizer) for train, _ in parts]
    tiles = Stream.encode([d for _, held in parts for d in held], tokenizer).tiles()
    held_out = torch.from_numpy(tiles[::10]).long()
    del parts

    model = TinyPunctuator(base_features())
    dense = [p for p in model.parameters() if p is not model.correction.weight]
    optimizers = [
        torch.optim.AdamW(dense, RATE, betas=(0.9, 0.98), weight_decay=0.03, fused=True),
        torch.optim.SparseAdam([model.correction.weight], CORRECTION_RATE),
    ]
    done = 0
    if args.checkpoint.exists():
        saved = torch.load(args.checkpoint)
        model.load_state_dict(saved["model"])
        for optimizer, state in zip(optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        done = saved["step"]

    began, losses = time.monotonic(), []
    for step in range(done + 1, args.steps + 1):
        # Warm up, hold, then decay linearly over the last 60% of the run.
        scale = min(step / 200, 1.0, (args.steps + 1 - step) / (0.6 * args.steps))
        for optimizer, rate in zip(optimizers, (RATE, CORRECTION_RATE), strict=True):
            optimizer.param_groups[0]["lr"] = rate * scale
        rows = batch(streams, list(SHARES.values()), BATCH_TOKENS, np.random.default_rng(step))
        loss = loss_of(model, torch.from_numpy(rows))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(dense, 1.0)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        if step % SAVE_EVERY == 0 or step == args.steps:
            states = [optimizer.state_dict() for optimizer in optimizers]
            partial = args.checkpoint.with_suffix(".partial")
            torch.save({"model": model.state_dict(), "optimizers": states, "step": step}, partial)
            partial.replace(args.checkpoint)
            print(
                f"step {step}  loss {np.mean(losses[-SAVE_EVERY:]):.4f}  "
                f"held-out F1 {held_out_f1(model, held_out):.1f}  "
                f"{(time.monotonic() - began) / 60:.1f} min",
                flush=True,
            )


if __name__ == "__main__":
    main()
