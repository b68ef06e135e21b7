"""The CPU time of a query on 100,000 passages, with each kind of filter and with none.

OPENBLAS_NUM_THREADS=1 python -m benchmarks.search_filters DATA_FOLDER [--sources N]
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np

from benchmarks.search import FRESH_QUESTIONS, MODES, PASSAGES, WORDS, _podcasts
from onnxpipe import Index
from onnxpipe.index.database import SourceVersion, open_database
from onnxpipe.index.passages import Passage
from onnxpipe.index.sources import READER_VERSION, digest_of
from onnxpipe.index.speakers import Turn

ROUNDS = 9
FILTERS = {
    "no filter": {},
    "one source": {"sources": "7.vtt"},
    "`sources`, a half": {"sources": "*.pdf"},
    "`where`, a tenth": {"where": {"year": 2003}},
    "`where`, all but one": {"where": {"public": True}},
    "`speaker`, an eighth": {"speaker": "speaker 1"},
}


def _large_index(data: Path, file: Path, sources: int) -> Index:
    """Every other source is a meeting of four. The text is real, and the vectors are random."""
    index = Index(file, threads=1)
    index.add({"first": "This fixes the model."}, metadata={"public": True})
    words, chance = iter(" ".join(_podcasts(data)).split() * 2), np.random.default_rng(0)
    vectors = chance.standard_normal((PASSAGES, 384), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    digests = [digest_of(str(row)) for row in range(PASSAGES)]
    with open_database(file) as database, database.transaction(write=True):
        database.add_vectors("text", digests, vectors)
        for source, rows in enumerate(np.array_split(range(PASSAGES), sources)):
            passages = []
            for row in rows:
                text = " ".join(islice(words, WORDS))
                turns = (Turn(f"speaker {chance.integers(4)}", text, 0, 1),) * (source % 2)
                vector = database.vector_id("text", digests[row])
                passages.append((Passage(text, turns=turns), vector))
            metadata = json.dumps({"year": 2000 + source % 10, "public": source != sources // 2})
            version = SourceVersion("", b"", READER_VERSION, metadata)
            name = f"{source}.{'vtt' if source % 2 else 'pdf'}"
            database.replace_source(name, version, "text", passages)
    return index


def _milliseconds(index: Index, query: str, mode: str, options: dict) -> float:
    began = time.process_time()
    index.search(query, mode=mode, **options)
    return 1000 * (time.process_time() - began)


def table(index: Index) -> Iterator[str]:
    """Gives the median query's time in each mode, and that of a filter's first use."""
    queries = [question for question, *_ in FRESH_QUESTIONS]
    index.search("This reads the vectors, and the passages' sources.", sources="0.pdf")
    first = {name: _milliseconds(index, queries[0], "vector", own) for name, own in FILTERS.items()}
    times = defaultdict(list)
    chance = np.random.default_rng(0)
    for _, query, mode in product(range(ROUNDS), queries, MODES):
        # A search leaves the processor's cache warm or cold for the next, so the order varies.
        for name in chance.permutation(list(FILTERS)).tolist():
            times[name, mode].append(_milliseconds(index, query, mode, FILTERS[name]))
    yield f"| filter | {' | '.join(MODES)} | vector, at the filter's first use |"
    yield f"{'|---' * (len(MODES) + 2)}|"
    for name in FILTERS:
        rounds = (np.reshape(times[name, mode], (ROUNDS, -1)) for mode in MODES)
        medians = [*(np.median(np.median(own, axis=0)) for own in rounds), first[name]]
        yield f"| {name} | {' | '.join(f'{each:.1f}' for each in medians)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sources", type=int, default=2000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for line in table(_large_index(args.data, Path(scratch, "large.db"), args.sources)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
