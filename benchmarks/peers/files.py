"""The texts and the models' files that the entrants share."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.peers.racing import Entrant

STAND_INS = {"small100": "small100", "lfm2-350m": "lfm2-350m", "clip": "clip-b32"}


@dataclass(frozen=True)
class Bench:
    folder: Path
    threads: int

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder that `make` fills on first use."""
        if not (folder := self.folder / name).exists():
            shutil.rmtree(partial := self.folder / f"partial-{name}", ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial)
            partial.rename(folder)
        return folder

    def checkpoint(self, preset: str) -> Path:
        """A stand-in where the real weights may be out of reach, so that every run is alike."""

        def write(folder: Path) -> None:
            if name := STAND_INS.get(preset):
                from tests.seeded import record
                from tests.stand_ins import write_stand_in

                write_stand_in(name, record(name), folder)
                return
            from huggingface_hub import snapshot_download

            from onnxpipe.configs.presets import builtin_presets

            source = builtin_presets()[preset].source
            wanted = ["*.json", "merges.txt", "model.safetensors"]
            snapshot_download(
                source.repo, revision=source.revision, local_dir=folder, allow_patterns=wanted
            )

        return self.made(f"checkpoint-{preset}", write)

    def data(self, name: str) -> Path:
        def copy(folder: Path) -> None:
            from tests.conftest import data_file

            shutil.copyfile(data_file(name), folder / "data")

        return self.made(name.replace("/", "-"), copy) / "data"

    def ntrex(self, language: str, count: int) -> list[str]:
        return self.data(f"translation/ntrex.{language}.txt").read_text("utf-8").split("\n")[:count]

    def pipeline(self, kind: str, preset: str, precision: str, path: Path | None = None) -> Any:
        import onnxpipe

        path = path or (self.checkpoint(preset) if preset in STAND_INS else None)
        options = {"path": path, "device": "cpu", "precision": precision, "threads": self.threads}
        return getattr(onnxpipe, kind)(preset, **options)


class Loaded(Entrant):
    """One that converts or builds what it needs as it first loads."""

    def prepare(self) -> None:
        self.load()
