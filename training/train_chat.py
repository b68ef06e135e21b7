"""Trains a tiny Llama to give the answers of a JSON Lines file, with a hybrid tokenizer.

onnxpipe vocabulary examples/chat.jsonl --max-chars 40 -o examples/tiny-chat
python -m training.train_chat examples/chat.jsonl examples/tiny-chat
"""

import argparse
import json
from pathlib import Path

import torch
import transformers as hf

from onnxpipe.tokenizers import HybridTokenizer

IGNORED = -100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    parser.add_argument("folder", type=Path, help="It holds tokenizer.json, and gets the model.")
    parser.add_argument("--steps", type=int, default=300)
    args = parser.parse_args()

    tokenizer = HybridTokenizer.load(args.folder)
    pairs = map(json.loads, filter(str.strip, args.examples.read_text("utf-8").split("\n")))
    rows = [torch.tensor(tokenizer.encode_example(p["prompt"], p["answer"])) for p in pairs]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=tokenizer.pad_id)
    opens = ids == tokenizer.assist_id
    labels = ids.where((opens.cumsum(1) > 0) & ~opens & (ids != tokenizer.pad_id), IGNORED)

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "max_position_embeddings": 256}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": tokenizer.vocab_size}
    special = {"bos_token_id": tokenizer.bos_id, "eos_token_id": tokenizer.eos_id}
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**sizes, **special, tie_word_embeddings=True))
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for _ in range(args.steps):
        (loss := model(ids, labels=labels).loss).backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"loss {loss.item():.4f}")
    model.half().save_pretrained(args.folder)
    (args.folder / "generation_config.json").unlink()


if __name__ == "__main__":
    main()
