"""The commands `generate`, `chat` and `vocabulary`."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import onnxpipe
from onnxpipe.cli import live, streams
from onnxpipe.cli.options import (
    DeviceName,
    Encoding,
    Files,
    ModelName,
    ModelPath,
    Output,
    PrecisionName,
    Text,
    Threads,
)
from onnxpipe.errors import InputError, first_line
from onnxpipe.formats.text import read_text

if TYPE_CHECKING:
    from onnxpipe.pipelines.generator import Options


def _sampling(text: str) -> Any:
    return Option(help=text, rich_help_panel="Sampling (the defaults are the preset's)")


System = Annotated[str | None, Option(help="A system message.")]
MaxTokens = Annotated[int | None, Option(help="An answer's limit; 512 by default.")]
Stats = Annotated[bool, Option("--stats", help="Show each answer's tokens and speed.")]
Temperature = Annotated[float | None, _sampling("0 is greedy.")]
TopK = Annotated[int | None, _sampling("Keep this many tokens; 0 is all.")]
TopP = Annotated[float | None, _sampling("Keep this much probability.")]
MinP = Annotated[float | None, _sampling("Drop tokens under this share of the best.")]
Penalty = Annotated[float | None, _sampling("Above 1 discourages repeats.")]
Seed = Annotated[int | None, _sampling("Makes sampling repeatable.")]


def _spoken(item: streams.Input) -> str:
    """Of subtitles or a timed transcript, only what is said. Other JSON is a prompt as it is."""
    from onnxpipe.formats.transcripts.sniffing import holds_times
    from onnxpipe.formats.transcripts.transcript import Transcript

    if not holds_times(item.text, item.path):
        return item.text
    return Transcript.parse(item.text, name=str(item.path or live.NAME)).render("txt")


def _schema(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} isn't JSON: {first_line(error)}. Give a JSON Schema.") from error


def generate(
    files: Files = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    stop: Annotated[list[str] | None, Option(help="End before this text. Repeatable.")] = None,
    schema: Annotated[Path | None, Option(help="A JSON Schema's file, for the answer.")] = None,
    raw: Annotated[bool, Option("--raw", help="Go on from the text, with no template.")] = False,
    stats: Stats = False,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    min_p: MinP = None,
    repetition_penalty: Penalty = None,
    seed: Seed = None,
    text: Text = None,
    output: Output = None,
    encoding: Encoding = None,
    model: ModelName = None,
    path: ModelPath = None,
    device: DeviceName = "auto",
    precision: PrecisionName = "auto",
    threads: Threads = None,
) -> None:
    """Answer a prompt with a chat model. Each text or subtitle file is one prompt."""
    from onnxpipe.cli.conversation import shown_answer

    inputs = streams.read_inputs(files, text, encoding)
    targets = streams.plan_targets(output, inputs)
    prompts = [item.text if raw or text else _spoken(item).strip() for item in inputs]
    for item, prompt in zip(inputs, prompts, strict=True):
        if not prompt.strip():
            raise InputError(f"{item.path or 'The prompt'} is empty. Give something to answer.")
    if raw and system:
        raise InputError("A raw prompt has no system message. Give just one of the two.")
    options: Options = {"max_tokens": max_tokens, "stop": stop, "raw": raw, "seed": seed}
    options |= {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    options |= {"repetition_penalty": repetition_penalty, "schema": schema and _schema(schema)}
    with streams.progress_bar("Loading"):
        generator = onnxpipe.Generator(
            model, path=path, device=device, precision=precision, threads=threads
        )
    opening = [{"role": "system", "content": system}] if system else []
    for prompt, target in zip(prompts, targets, strict=True):
        given = prompt if raw else [*opening, {"role": "user", "content": prompt.strip()}]
        shown_answer(generator.stream(given, **options), [], target, stats)


def chat(
    system: System = None,
    max_tokens: MaxTokens = None,
    stats: Stats = False,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    min_p: MinP = None,
    repetition_penalty: Penalty = None,
    seed: Seed = None,
    model: ModelName = None,
    path: ModelPath = None,
    device: DeviceName = "auto",
    precision: PrecisionName = "auto",
    threads: Threads = None,
) -> None:
    """Talk with a chat model. /reset forgets the conversation, and Ctrl-C stops an answer."""
    from onnxpipe.cli.conversation import Conversation

    options: Options = {"max_tokens": max_tokens, "repetition_penalty": repetition_penalty}
    options |= {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    with streams.progress_bar("Loading"):
        generator = onnxpipe.Generator(
            model, path=path, device=device, precision=precision, threads=threads
        )
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (gives `input` editing and history)
    Conversation(generator, system, options | {"seed": seed}, stats).run()


def vocabulary(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help='JSON Lines of {"prompt", "answer"}.')
    ],
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    max_chars: Annotated[int, Option(min=0, help="The most characters to give a token.")] = 768,
) -> None:
    """Build a hybrid tokenizer's file, for training a tiny chat model."""
    from onnxpipe.tokenizers.hybrid import HybridTokenizer

    tokenizer = HybridTokenizer.build(files, max_chars)
    target = output / "tokenizer.json" if output.is_dir() else output
    if not streams.check_target(target, [streams.Input("", path) for path in files]):
        raise InputError("A tokenizer goes to a file. Give -o a name such as tokenizer.json.")
    tokenizer.save(target)
    print(f"{len(tokenizer.chars)} characters, {tokenizer.vocab_size} tokens.", file=sys.stderr)
