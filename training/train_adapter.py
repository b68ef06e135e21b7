"""Trains the adapter of `punct-en`. A stopped run resumes from its checkpoint.

python -m training.train_adapter CORPUS_FOLDER adapter.pt
"""

import time

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import cross_entropy

from training.adapter_model import BASE, BASE_REVISION, AdaptedTagger
from training.corpus import read_documents, split
from training.muon import Muon
from training.runs import quick_f1, resume, save, start
from training.samples import Stream, batch
from training.speech import as_spoken

SHARES = {"podcasts": 0.48, "speeches": 0.17, "earnings-calls": 0.24, "conversations": 0.11}
STEPS = 2800
WINDOW = 96
BATCH_TOKENS = 1536
RATE = 1.5e-3
STYLE_RATE = 7e-4
CASE_WEIGHT = 0.3
SAVE_EVERY = 50
SCORE_EVERY = 400


def loss_of(model: AdaptedTagger, rows: Tensor, styles: Tensor) -> Tensor:
    marks, cases = (logits.flatten(0, 1) for logits in model(rows[..., 0], styles))
    labels = rows.flatten(0, 1)
    return cross_entropy(marks, labels[:, 1]) + CASE_WEIGHT * cross_entropy(cases, labels[:, 2])


def main() -> None:
    args = start(__doc__, STEPS)
    torch.backends.quantized.engine = "fbgemm"

    tokenizer = Tokenizer.from_file(hf_hub_download(BASE, "tokenizer.json", revision=BASE_REVISION))
    parts = [split(read_documents(args.corpus / f"{name}.txt.gz")) for name in SHARES]
    # Some recognisers write numbers in words and some in digits, so half of the documents do each.
    mixed = [[*map(as_spoken, train[::2]), *train[1::2]] for train, _ in parts]
    streams = [Stream.encode(documents, tokenizer, WINDOW) for documents in mixed]
    tiles = Stream.encode(parts[0][1], tokenizer, WINDOW).tiles()
    held_out = torch.from_numpy(tiles[::20]).long()
    del parts, mixed

    model = AdaptedTagger(len(SHARES))
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    optimizers = [
        Muon([p for name, p in trained.items() if "lora_" in name], RATE),
        torch.optim.AdamW(model.classifier.parameters(), RATE, betas=(0.9, 0.98)),
        torch.optim.AdamW([model.styles], STYLE_RATE, betas=(0.9, 0.98)),
    ]
    done = resume(args.checkpoint, trained, optimizers)

    began, losses = time.monotonic(), []
    for step in range(done + 1, args.steps + 1):
        scale = min(step / 30, 1 - (step - 1) / args.steps)  # A short warm-up, then linear decay.
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * scale
        drawn = batch(streams, list(SHARES.values()), BATCH_TOKENS, np.random.default_rng(step))
        loss = loss_of(model, *map(torch.from_numpy, drawn))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained.values(), 1.0)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        if step % SAVE_EVERY == 0 or step == args.steps:
            save(args.checkpoint, trained, optimizers, step)
            minutes = (time.monotonic() - began) / 60
            print(f"step {step}  loss {np.mean(losses[-SAVE_EVERY:]):.4f}  {minutes:.1f} min")
        if step % SCORE_EVERY == 0:
            with torch.no_grad():
                marks = model(held_out[..., 0], torch.tensor([0]))[0]
            print(f"held-out podcasts' F1 {quick_f1(marks, held_out):.1f}")


if __name__ == "__main__":
    main()
