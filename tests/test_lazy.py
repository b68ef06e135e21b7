"""Patterns that are compiled on first use."""

import gc
import pickle
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from itertools import product

import regex

from onnxpipe import formats, pipelines
from onnxpipe.formats.documents.spans import _BARE_WORDS, _SPANS
from onnxpipe.lazy import LazyPattern, lazy_re, lazy_regex
from tests import tiny


def test_a_lazy_pattern_works_and_pickles_as_a_real_one():
    for lazy, engine in ((lazy_re, re), (lazy_regex, regex)):
        pattern = lazy(r"(?P<word>a+)", engine.IGNORECASE)
        assert pattern.search("bAa")["word"] == "Aa" and pattern.sub("-", "bAa") == "b-"
        assert pickle.loads(pickle.dumps(pattern)) == engine.compile(r"(?P<word>a+)", engine.I)


def test_every_lazy_pattern_compiles():
    for package in (formats, pipelines):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    patterns = [each for each in gc.get_objects() if type(each) is LazyPattern]
    assert len(patterns) > 200
    assert all(each.compiled.pattern == each.pattern for each in patterns)


def test_a_plain_sentence_compiles_few_patterns(tmp_path):
    code = f"""
import gc, onnxpipe
from onnxpipe.formats.documents.spans import _SPANS
onnxpipe.Translator("t5-small", path={str(tiny.checkpoint("t5", tmp_path))!r})("Good day.", "de")
used = ["compiled" in vars(each) for each in gc.get_objects() if type(each) is type(_SPANS)]
assert "compiled" not in vars(_SPANS) and 0 < sum(used) < len(used) / 2, used
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_character_of_a_bare_word_is_a_protected_span():
    bare = [char for char in map(chr, range(sys.maxunicode + 1)) if _BARE_WORDS.fullmatch(char)]
    assert len(bare) > 100_000
    assert not _SPANS.search(" ".join(bare))


PIECES = ["www", "mailto", "com", "txt", "C", "a1" * 8, "n", "ℹ", "字", *" \n'’,.;!?:/_-@%(&"]


def test_bare_words_hold_no_protected_span():
    texts = list(filter(_BARE_WORDS.fullmatch, map("".join, product(["", *PIECES], repeat=4))))
    assert len(texts) > 10_000 and not list(filter(_SPANS.search, texts))
