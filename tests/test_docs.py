"""The Python examples in the docs run, and give what their comments say."""

import re
from pathlib import Path

import pytest

from onnxpipe.errors import DownloadError
from tests.conftest import unavailable

ROOT = Path(__file__).parents[1]
EXAMPLES = [
    block
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.full_size
@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(example):
    checked, count = re.subn(r"(?m)^(\S.*)  # (.*)$", r"assert (\1) == \2", example)
    assert count
    try:
        exec(checked, {})
    except DownloadError as error:
        unavailable(str(error))
