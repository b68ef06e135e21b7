"""Writes the user's names and terms as the user spells them."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from onnxpipe.lazy import lazy_re
from onnxpipe.pipelines.finishing.rules import Context, Rewrite, Rule
from onnxpipe.pipelines.punctuation.words import WordScanner

_POSSESSIVE = "'s"
_SILENT = lazy_re(r"-|(?<=[^\W\d]{2})\.(?=[^\W\d]{2})")  # As in `Wi-Fi` and `Node.js`.
# A tree of words. Under `None` is what to write for the words that lead there, with the signs
# that may stand between them.
_Tree = dict[str | None, Any]


def _key(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def _add(tree: _Tree, heard: str, written: str, *, replaces: bool) -> None:
    words = WordScanner().feed(heard, last=True)
    for word in words:
        tree = tree.setdefault(_key(word.folded), {})
    signs = ["".join(word.gap.split()) for word in words[:-1]]
    if words and (replaces or None not in tree):
        # A sign at either end, as in `.NET` or `Yahoo!`, lies outside the words.
        edges = (heard[: words[0].start], heard[words[-1].end :]) if heard == written else ("", "")
        tree[None] = written, signs, edges


def rule_for(spellings: Mapping[str, str]) -> Rule:
    """Returns the rule for a table of what is heard and what is written. The longest match wins.

    A hyphen in an entry, or a dot inside a word, also matches a space.
    """
    root: _Tree = {}
    for heard, written in spellings.items():
        _add(root, heard, written, replaces=True)
    for heard, written in spellings.items():
        _add(root, _SILENT.sub(" ", heard), written, replaces=False)

    def rewrite(words: Context) -> Rewrite | None:
        node, size, found = root, 0, None
        while len(node) > (None in node) and (word := _key(words.beyond(size))):
            ending = ""
            if word not in node and word.endswith(_POSSESSIVE):
                word, ending = word.removesuffix(_POSSESSIVE), words.cased(size)[-2:]
            if word not in node:
                break
            node, size = node[word], size + 1
            if None in node:
                written, signs, (opening, closing) = node[None]
                if all(words.mark(at) in ("", sign) for at, sign in enumerate(signs)):
                    if words.mark(-1).endswith(opening):
                        written = written.removeprefix(opening)
                    if words.mark(size - 1).startswith(closing):
                        written = written.removesuffix(closing)
                    # A phrase in lower case is prose, whereas one word may be a name like `npm`.
                    is_prose = written.islower() and " " in written
                    found = Rewrite(size, written + ending, takes_capital=is_prose)
            if ending:
                break
        return found

    return Rule(lambda word: _key(word).removesuffix(_POSSESSIVE) in root or word in root, rewrite)
