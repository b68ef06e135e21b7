"""The commands `index` and `search`."""

import json
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import regex
from typer import Argument, Option

import onnxpipe
from onnxpipe.cli import streams
from onnxpipe.cli.options import DeviceName, Encoding, ModelName, ModelPath, PrecisionName, Threads
from onnxpipe.errors import InputError, notify

if TYPE_CHECKING:
    from onnxpipe.index import Hit

IndexFile = Annotated[Path, Argument(metavar="INDEX", help="The index's file, such as notes.db.")]
ImageModel = Annotated[
    str | None, Option(help="The model for pictures; clip by default.", rich_help_panel="Model")
]
_CONTROLS = regex.compile(r"\p{Cc}")


def index(
    file: IndexFile,
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", help="Text, Markdown, HTML, transcripts, pictures, or folders."),
    ] = None,
    images: Annotated[bool, Option(help="Take the pictures in folders.")] = True,
    remove: Annotated[bool, Option("--remove", help="Take the paths out of the index.")] = False,
    export: Annotated[
        Path | None, Option(help="Write every passage and its vector to this JSON Lines file.")
    ] = None,
    encoding: Encoding = None,
    model: ModelName = None,
    image_model: ImageModel = None,
    path: ModelPath = None,
    device: DeviceName = "auto",
    precision: PrecisionName = "auto",
    threads: Threads = None,
) -> None:
    """Make or update a search index. Only what has changed is embedded again."""
    if not sources and not export:
        raise InputError("Name the index's file, and then the files or folders to put in it.")
    options: dict[str, Any] = {"device": device, "precision": precision, "threads": threads}
    opened = onnxpipe.Index(file, model, image_model=image_model, path=path, **options)
    target = streams.check_target(export, [streams.Input("", file)] if file.exists() else [])
    if export and not target:
        raise InputError("--export takes a file. Name one that ends in .jsonl.")
    if sources and remove:
        print(f"Files: {opened.remove(sources):,} removed.", file=sys.stderr)
    elif sources:
        with streams.progress_bar("Indexing") as progress:
            changes = opened.add(sources, images=images, encoding=encoding, progress=progress)
        counts = asdict(changes) | {"skipped": len(changes.skipped)}
        embedded = counts.pop("embedded")
        files = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "none"
        print(
            f"Files: {files}. Passages: {embedded:,} embedded, {len(opened):,} in all.",
            file=sys.stderr,
        )
    if target:
        opened.export(target)


def _place(hit: "Hit") -> str:
    path = Path(hit.source)
    place = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else hit.source)
    if hit.start is None:
        return f"{place}:{hit.line}" if hit.line else place
    minutes, seconds = divmod(max(0, int(hit.start)), 60)
    clock = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return f"{place} ({hit.track}) at {clock}" if hit.track else f"{place} at {clock}"


def _readable(hit: "Hit") -> str:
    """A file's control characters must not reach the terminal."""
    given = [_place(hit), *(hit.text.split("\n") if hit.kind == "text" else [])]
    place, *blocks = (_CONTROLS.sub("\ufffd", each) for each in given)
    lines = [line for block in blocks for line in textwrap.wrap(block, 96, break_on_hyphens=False)]
    return "\n    ".join([f"{place}  ({hit.score:.3f})", *lines]) + "\n"


def search(
    file: IndexFile,
    query: Annotated[list[str], Argument(metavar="QUERY", help="Plain words, with no syntax.")],
    count: Annotated[int, Option("-k", "--count", help="How many hits to show.")] = 5,
    mode: Annotated[str, Option(help="fused, or vector or keyword alone.")] = "fused",
    kind: Annotated[str | None, Option(help="Only text, or only image.")] = None,
    as_json: Annotated[bool, Option("--json", help="Give the hits as a JSON list.")] = False,
    model: ModelName = None,
    image_model: ImageModel = None,
    path: ModelPath = None,
    device: DeviceName = "auto",
    precision: PrecisionName = "auto",
    threads: Threads = None,
) -> None:
    """Find passages and pictures in an index, by meaning and by keywords."""
    options: dict[str, Any] = {"device": device, "precision": precision, "threads": threads}
    opened = onnxpipe.Index(file, model, image_model=image_model, path=path, **options)
    wanted: dict[str, Any] = {"mode": mode, "kind": kind}
    hits = opened.search(" ".join(query), count, **wanted)
    if as_json:
        streams.emit(json.dumps(list(map(asdict, hits)), ensure_ascii=False, indent=1) + "\n", None)
    elif hits:
        streams.emit("\n".join(map(_readable, hits)), None)
    else:
        notify("Nothing was found.")
