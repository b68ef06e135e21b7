"""Maps an embedding or a matrix of weights once, for all the sessions that read it.

ONNX Runtime would map it for each of them, and each mapping counts towards the resident memory.
"""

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


_mapped = WeakValueDictionary[object, Array]()


def shared_tables(folder: Path) -> dict[str, Array]:
    """Returns the tables of the graphs in a folder. They stay mapped while anyone holds one."""
    if not (folder / TABLES_FILE).is_file():
        return {}
    tables, files = {}, dict[str, Array]()
    for name, fields in read_json(folder / TABLES_FILE).items():
        file, offset, dtype, shape = SharedTable(*fields)
        if file not in files:
            path = folder / file
            files[file] = _mapped.setdefault(identity(path), np.memmap(path, mode="r"))
        tables[name] = np.ndarray(shape, dtype, files[file], offset)
    return tables
