"""A model's files, from a folder or from the hub. Only what is asked for is downloaded."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from onnxpipe.errors import DownloadError, MissingFileError, StorageError, first_line, notify
from onnxpipe.formats.files import malformed, read_json, write_atomically
from onnxpipe.runtime.graph_cache import cache_home

_SAFETENSORS = ("model.safetensors", "model.safetensors.index.json")
_PICKLED = ("pytorch_model.bin", "pytorch_model.bin.index.json")


class Store(ABC):
    """Files are named as in a hub repo, with `/` between folders."""

    notice = ""  # For the user, once a file has had to be downloaded.

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the model has this file. It isn't downloaded."""

    @abstractmethod
    def _obtain(self, name: str) -> Path: ...

    @abstractmethod
    def identity(self) -> str:
        """A string that changes whenever the checkpoint does."""

    def fetch(self, name: str) -> Path:
        if not self.has(name):
            raise MissingFileError(
                f"{self} has no {name}. Check that the model is complete, and of this kind."
            )
        return self._obtain(name)

    def json(self, name: str, *, optional: bool = False) -> dict[str, Any]:
        return {} if optional and not self.has(name) else read_json(self.fetch(name))

    def tokenizer(self, layouts: Sequence[Sequence[str]], extras: Iterable[str] = ()) -> Path:
        """A file of the first complete layout, with the rest and any `extras` beside it."""
        layout = next((names for names in layouts if all(map(self.has, names))), layouts[0])
        return [self.fetch(name) for name in (*layout, *filter(self.has, extras))][0]  # noqa: RUF015

    def graph(self, name: str) -> Path:
        """A published graph, with its external data beside it."""
        path = self.fetch(name)
        data = [f"{name}.data", f"{name}_data", *(f"{name}_data_{part}" for part in range(1, 32))]
        for part in filter(self.has, data):
            self.fetch(part)
        return path

    def has_weights(self, *, pickled: bool = False) -> bool:
        return any(map(self.has, _PICKLED if pickled else _SAFETENSORS))

    def weights(self) -> list[Path]:
        """A checkpoint's file, or its shards. PyTorch's own format is the second choice."""
        first = next(filter(self.has, _SAFETENSORS + _PICKLED), _SAFETENSORS[0])
        if not first.endswith(".json"):
            return [self.fetch(first)]
        places = self.json(first).get("weight_map")
        shards = sorted({str(name) for name in places.values()}) if isinstance(places, dict) else []
        if not shards or any(Path(name).name != name for name in shards):
            raise malformed(self.fetch(first), "'weight_map' should name files beside it")
        return [self.fetch(name) for name in shards]


class FolderStore(Store):
    """A local folder. A file that the hub keeps under `onnx/` may lie at its top."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise MissingFileError(f"There is no folder {folder}. Name the model's folder.")
        self._folder = folder

    def __str__(self) -> str:
        return str(self._folder)

    def has(self, name: str) -> bool:
        return self._obtain(name).is_file()

    def _obtain(self, name: str) -> Path:
        path = self._folder / name
        return path if path.exists() else self._folder / name.removeprefix("onnx/")

    def identity(self) -> str:
        files = [(str(path.resolve()), path.stat()) for path in self.weights()]
        stamps = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
        return json.dumps([self.json("config.json"), stamps], sort_keys=True)


class HubStore(Store):
    """A hub repo. A file in the hub's cache is used as it is, with no connection.

    Without `files`, the hub is asked once for the repo's listing and commit, and both are kept.
    `advice` ends the message of a failed download.
    """

    def __init__(self, repo: str, revision: str, files: Collection[str], advice: str) -> None:
        self._repo, self._revision, self._files, self._advice = repo, revision, files, advice

    def __str__(self) -> str:
        return f"The hub repo {self._repo}"

    def has(self, name: str) -> bool:
        return name in self._listing[1]

    def identity(self) -> str:
        return f"{self._repo}@{self.fetch('config.json').parent.name}"

    def _obtain(self, name: str) -> Path:
        import huggingface_hub

        revision = self._listing[0]
        try:
            cached = huggingface_hub.try_to_load_from_cache(self._repo, name, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
            self._knock(name, revision)
            path = Path(huggingface_hub.hf_hub_download(self._repo, name, revision=revision))
        except Exception as error:  # The client lets its HTTP library's errors through.
            raise self._failure(f"{name} from {self._repo}", error) from error
        if notice := self.notice:
            self.notice = ""
            notify(notice)
        return path

    def _knock(self, name: str, revision: str) -> None:
        """Fails at once where there is no connection. A download would retry for 25 seconds."""
        import huggingface_hub

        with suppress(huggingface_hub.errors.HfHubHTTPError):  # Any answer will do.
            url = huggingface_hub.hf_hub_url(self._repo, name, revision=revision)
            huggingface_hub.get_hf_file_metadata(url)

    @cached_property
    def _listing(self) -> tuple[str, Collection[str]]:
        """The revision to download, and its files."""
        if self._files:
            return self._revision, self._files
        import huggingface_hub

        label = f"{self._repo}@{self._revision}".replace("/", "--")
        kept = cache_home() / "listings" / f"{label}.json"
        with suppress(OSError, ValueError, KeyError):
            listing = read_json(kept)
            return listing["commit"], listing["files"]
        try:
            info = huggingface_hub.model_info(self._repo, revision=self._revision)
        except Exception as error:
            return self._cached_listing(error)
        commit, files = info.sha or self._revision, [file.rfilename for file in info.siblings or []]
        with suppress(OSError):  # A read-only cache only costs another look-up.
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(kept, json.dumps({"commit": commit, "files": files}).encode())
        return commit, files

    def _cached_listing(self, error: Exception) -> tuple[str, Collection[str]]:
        """What another program has put in the hub's cache, for when the hub can't be asked."""
        import huggingface_hub

        with suppress(ValueError):
            config = huggingface_hub.try_to_load_from_cache(
                self._repo, "config.json", revision=self._revision
            )
            if isinstance(config, str):
                snapshot = Path(config).parent
                files = [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*")]
                return snapshot.name, files
        raise self._failure(self._repo, error) from error

    def _failure(self, what: str, error: BaseException) -> OSError:
        causes = [error]
        while cause := causes[-1].__cause__:
            causes.append(cause)
        if isinstance(error, OSError) and error.errno and error.filename:
            return StorageError(
                f"Could not save {what} to the hub's cache: {error.strerror}. "
                "Free some space, or set HF_HOME to a writable folder."
            )
        import huggingface_hub

        responses = [getattr(cause, "response", None) for cause in causes]
        status = next((r.status_code for r in responses if r is not None), None)
        if huggingface_hub.constants.HF_HUB_OFFLINE:
            reason = "it isn't in the cache, and HF_HUB_OFFLINE is set"
        elif status in (401, 403):
            reason = f"the hub refused (HTTP {status}). Check the name, HF_TOKEN and any proxy"
        elif status:
            reason = f"the hub answered HTTP {status}. Check the name, or try again later"
        else:
            reason = f"{first_line(causes[-1])}. Check the connection"
        return DownloadError(f"Could not download {what}: {reason}. {self._advice}")
