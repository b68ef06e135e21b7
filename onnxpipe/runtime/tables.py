"""Maps an embedding or a matrix of weights once, for all the sessions that read it.

ONNX Runtime would map it for each of them, and each mapping counts towards the resident memory.
"""

import math
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.formats.files import identity, read_json

TABLES_FILE = "onnxpipe-tables.json"  # Beside the graphs, it has a `SharedTable` for each name.


class SharedTable(NamedTuple):
    """Says where a tensor lies in a build's data file."""

    file: str
    offset: int
    dtype: str
    shape: tuple[int, ...]


# Smaller tables share a mapping of the whole file, since each mapping holds a file descriptor. In
# that one, the system brings in megabytes around each row that is looked up.
_LEAST_APART_VALUES = 2**24
_mapped = WeakValueDictionary[tuple[object, int], Array]()


def _from(path: Path, start: int) -> Array:
    """Maps a file's bytes from `start` on, unless that mapping is there already."""
    if (mapping := _mapped.get(key := (identity(path), start))) is None:
        mapping = np.memmap(path, mode="r", offset=start)
    return _mapped.setdefault(key, mapping)


def shared_tables(folder: Path) -> dict[str, Array]:
    """Returns the tables of the graphs in a folder. Each stays mapped while anyone holds it."""
    if not (folder / TABLES_FILE).is_file():
        return {}
    tables: dict[str, Array] = {}
    for name, fields in read_json(folder / TABLES_FILE).items():
        file, offset, dtype, shape = SharedTable(*fields)
        if math.prod(shape) < _LEAST_APART_VALUES:
            tables[name] = np.ndarray(shape, dtype, _from(folder / file, 0), offset)
        else:
            tables[name] = np.ndarray(shape, dtype, _from(folder / file, offset))
    return tables
