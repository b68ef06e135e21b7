"""Records the ids that `transformers` makes of conversations, with each real chat template.

python -m tools.record_chats
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import transformers as hf

from onnxpipe.configs.presets import builtin_presets
from tests.seeded import FIXTURES
from tests.stand_ins import copy_chat_tokenizer

WEATHER = {"name": "get_weather", "description": "Today's weather, in °C <only>."}
TOOLS = [{"type": "function", "function": WEATHER | {"parameters": {"type": "object"}}}]


def _messages(*pairs: tuple[str, str]) -> list[dict[str, str]]:
    return [{"role": role, "content": content} for role, content in pairs]


CONVERSATIONS = [
    {"messages": _messages(("user", "  Hello, 世界 🦩\n\n"))},
    {"messages": _messages(("system", ""), ("user", "python, Mathias"))},
    {
        "messages": _messages(
            ("system", "Be brief."),
            *[("user", "Why?"), ("assistant", "<think>Hm.</think>\nBecause.")] * 2,
            ("user", "1234567"),
        )
    },
    {"messages": _messages(("user", "Is it warm?")), "tools": TOOLS},
    {
        "messages": _messages(("system", "Hi."), ("user", "Warm?"), ("tool", "21")),
        "tools": TOOLS * 2,
    },
]


def _ids(tokenizer: Any, cases: list[dict[str, Any]]) -> list[list[int]]:
    return [
        tokenizer.apply_chat_template(
            case["messages"], tools=case.get("tools"), add_generation_prompt=True
        ).input_ids
        for case in cases
    ]


def main() -> None:
    source = builtin_presets()["smollm2-135m"].source
    smollm2 = hf.AutoTokenizer.from_pretrained(source.repo, revision=source.revision)
    found = {"conversations": CONVERSATIONS, "smollm2-135m": _ids(smollm2, CONVERSATIONS[:3])}
    for name in ("lfm2-350m", "lfm2.5-350m-onnx"):
        with tempfile.TemporaryDirectory() as scratch:
            folder = copy_chat_tokenizer(name, Path(scratch))
            found[name] = _ids(hf.AutoTokenizer.from_pretrained(folder), CONVERSATIONS)
    (FIXTURES / "reference/chats.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
