"""The arguments and flags that the commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_MODEL = "Model"

Files = Annotated[
    list[Path] | None,
    Argument(metavar="FILE", help="Text files. With none, or with -, standard input."),
]
Transcripts = Annotated[
    list[Path] | None,
    Argument(
        metavar="FILE",
        help="Text, SRT, WebVTT, ASS, Whisper or Vosk JSON, CTM, or a folder of them. "
        "With none, or with -, standard input.",
    ),
]
Documents = Annotated[
    list[Path] | None,
    Argument(
        metavar="FILE",
        help="Text, HTML, Markdown, JSON, subtitles, transcripts, or a folder of them. "
        "With none, or with -, standard input.",
    ),
]
Records = Annotated[
    list[Path] | None,
    Argument(
        metavar="FILE",
        help="Lines, JSON Lines, CSV or pictures. With none, or with -, standard input.",
    ),
]
Text = Annotated[str | None, Option("--text", help="Take this text instead of a file.")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="Write here instead of to standard output.")
]
Encoding = Annotated[str | None, Option(help="The input's encoding, if it isn't Unicode.")]
ModelName = Annotated[
    str | None,
    Option(
        "--model",
        help="A preset (see `onnxpipe models`), a preset's TOML file, a hub id or a folder.",
        rich_help_panel=_MODEL,
    ),
]
ModelPath = Annotated[
    Path | None,
    Option("--path", help="Read the preset's files from this folder.", rich_help_panel=_MODEL),
]
DeviceName = Annotated[
    str,
    Option(
        "--device",
        help="auto, cpu, cuda[:N], directml[:N], or another provider.",
        rich_help_panel=_MODEL,
    ),
]
PrecisionName = Annotated[
    str, Option("--precision", help="auto, fp32, fp16, int8 or int4.", rich_help_panel=_MODEL)
]
Threads = Annotated[
    int | None, Option(help="CPU threads. By default, one a core.", rich_help_panel=_MODEL)
]


def split_names(given: list[str]) -> list[str]:
    """The values of a flag that may be repeated, or hold several between commas."""
    return list(dict.fromkeys(name.strip() for each in given for name in each.split(",")))
