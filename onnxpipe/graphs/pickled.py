"""Reads `pytorch_model.bin`, in its zip and its older form, with no PyTorch.

M2M-100, NLLB and most of OPUS-MT are published in no other format. Its pickle may name only the
few constructors of a plain dict of tensors, and each is replaced by a record of ours, so a file
can run no code.
"""

import pickle
import struct
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.errors import ModelError
from onnxpipe.formats.files import malformed

_DTYPES = {"Double": "<f8", "Float": "<f4", "Half": "<f2", "Long": "<i8", "Int": "<i4"}
_DTYPES |= {"Bool": "?", "Byte": "u1", "BFloat16": np.dtype(ml_dtypes.bfloat16).name}
_OLD_HEADERS = 3  # Pickles of a magic number, a version and the writer's system.
_ZIP_HEADER = struct.Struct("<26xHH")  # Ends with the sizes of the two fields before the data.


class _Storage(NamedTuple):
    dtype: str
    key: str
    size: int


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Ordered(dict[str, Any]):
    """Takes the attributes of a state dict too."""


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path, storages: dict[str, _Storage]) -> None:
        super().__init__(file)
        self._path, self._storages = path, storages

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return lambda *items: _Ordered(*items)
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *fields: _Tensor(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch" and name.removesuffix("Storage") in _DTYPES:
            return _DTYPES[name.removesuffix("Storage")]
        raise ModelError(
            f"{self._path} holds a {module}.{name}, and only plain tensors are read from a pickle. "
            "Convert it to safetensors."
        )

    def persistent_load(self, fields: Any) -> _Storage:
        _, dtype, key, _, size, *_ = fields
        return self._storages.setdefault(key, _Storage(dtype, key, size))


def _zipped(file: IO[bytes], path: Path) -> tuple[Any, dict[str, int]]:
    """The pickled value, and where each storage begins in the file."""
    with zipfile.ZipFile(file) as archive:
        (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        storages: dict[str, _Storage] = {}
        value, starts = _Unpickler(archive.open(index), path, storages).load(), {}
        for key in storages:
            entry = archive.getinfo(f"{index.removesuffix('.pkl')}/{key}")
            if entry.compress_type != zipfile.ZIP_STORED:
                raise ValueError("it was compressed after PyTorch wrote it")
            file.seek(entry.header_offset)
            starts[key] = sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))) + file.tell()
    return value, starts


def _sequential(file: IO[bytes], path: Path) -> tuple[Any, dict[str, int]]:
    """As `_zipped`. The storages follow the pickles, each after 8 bytes of its size."""
    storages: dict[str, _Storage] = {}
    *_, value, keys = (_Unpickler(file, path, storages).load() for _ in range(_OLD_HEADERS + 2))
    starts, cursor = {}, file.tell()
    for key in keys:
        starts[key] = cursor + 8
        cursor += 8 + storages[key].size * np.dtype(storages[key].dtype).itemsize
    return value, starts


def _read(path: Path, start: int, tensor: _Tensor) -> Array:
    dtype = np.dtype(tensor.storage.dtype)
    try:
        data = np.memmap(path, np.uint8, "r", start, tensor.storage.size * dtype.itemsize)
        strides = [stride * dtype.itemsize for stride in tensor.strides]
        # This constructor checks that the view lies inside the data.
        return np.ndarray(tensor.shape, dtype, data, tensor.offset * dtype.itemsize, strides).copy()
    except (TypeError, ValueError) as error:
        raise malformed(path, "a tensor lies past its end") from error


def pickled_tensors(path: Path) -> Iterator[tuple[str, list[int], Callable[[], Array]]]:
    """Each tensor's name, its shape, and a function that reads it."""
    try:
        with path.open("rb") as file:
            read = _zipped if file.peek(2).startswith(b"PK") else _sequential
            tensors, starts = read(file, path)
        for name, tensor in tensors.items():
            if tensor.storage.dtype not in _DTYPES.values():
                raise ValueError(f"'{name}' has no known type")
            yield name, list(tensor.shape), partial(_read, path, starts[tensor.storage.key], tensor)
    except ModelError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise malformed(path, error) from error
