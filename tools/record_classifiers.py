"""Records what `transformers` and PEFT give on tiny token classifiers, one with a LoRA adapter.

python -m tools.record_classifiers
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers as hf
from safetensors.numpy import load_file

from tests.seeded import FIXTURES, tensors_of, write_adapter, write_checkpoint
from tools.record_references import VOCABULARY, describe

# As the fullstop models have them.
LABELS = dict(enumerate(["0", ".", ",", "?", "-", ":"]))
ROW = np.random.RandomState(0).randint(4, VOCABULARY, 40).tolist()
_SIZES = {"vocab_size": VOCABULARY, "hidden_size": 48, "num_hidden_layers": 2}
_SIZES |= {"num_attention_heads": 3, "max_position_embeddings": 68, "id2label": LABELS}
CONFIGS = {
    "bert": hf.BertConfig(**_SIZES, intermediate_size=72),
    "distilbert": hf.DistilBertConfig(**_SIZES, hidden_dim=72),
    "roberta": hf.RobertaConfig(**_SIZES, intermediate_size=72),
    "xlm-roberta": hf.XLMRobertaConfig(**_SIZES, intermediate_size=72),
}
LORA = peft.LoraConfig(
    task_type="TOKEN_CLS",
    r=4,
    lora_alpha=3,
    use_rslora=True,
    target_modules=["v_lin", "lin1"],
    rank_pattern={"lin1": 2},
)


def logits_of(model: Any) -> torch.Tensor:
    return model.eval()(input_ids=torch.tensor([[0, *ROW, 2]])).logits[0, 1:-1]


def save(name: str, record: dict[str, Any], model: Any) -> None:
    target = FIXTURES / "reference" / f"{name}-classifier"
    target.with_suffix(".json").write_text(json.dumps(record | {"text": ROW}) + "\n")
    np.savez_compressed(target.with_suffix(".npz"), logits=logits_of(model).numpy())


def adapted(model: Any, folder: Path) -> tuple[dict[str, Any], Any]:
    """The adapter's settings and shapes as PEFT saves them, and the model with it seeded."""
    wrapped = peft.get_peft_model(model, LORA)
    wrapped.save_pretrained(folder)
    config = json.loads((folder / "adapter_config.json").read_text())
    config |= {"base_model_name_or_path": None, "target_modules": sorted(config["target_modules"])}
    shapes = {k: v.shape for k, v in load_file(folder / "adapter_model.safetensors").items()}
    adapter = {"config": config, "shapes": shapes, "seed": 1}
    wrapped.load_adapter(write_adapter(folder, config, tensors_of(adapter)), "seeded")
    wrapped.set_adapter("seeded")
    return adapter, wrapped


@torch.no_grad()
def main() -> None:
    hf.logging.disable_progress_bar()
    for name, config in CONFIGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            kind, folder = hf.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(config)], Path(scratch)
            record = describe(kind, config, folder)
            for record["seed"] in range(60):  # A wrong graph could pass on a single label.
                write_checkpoint(folder, record["config"], tensors_of(record))
                model = kind.from_pretrained(folder)
                if len(logits_of(model).argmax(1).unique()) > 2:
                    break
            save(name, record, model)
            if name == "distilbert":
                adapter, wrapped = adapted(model, folder / "adapter")
                save("lora", record | {"adapter": adapter}, wrapped)


if __name__ == "__main__":
    main()
