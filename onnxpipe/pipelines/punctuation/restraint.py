"""Holds the model back where the text says more than the bare words that it sees."""

import math
from collections import deque
from collections.abc import Sequence

from onnxpipe.pipelines.punctuation.words import Word

AHEAD, _BEHIND = 4, 30  # In words.
# What is added to the logit of no mark: just before an existing one, and after two or more.
_BEFORE_A_MARK, _AFTER_MARKS = 2.5, 2.0
# The latter counts double in edited text, where a capital follows a sentence's end.
_SENTENCE_ENDS = (".", "?", "!")


class Restraint:
    """Takes a text's words in order."""

    def __init__(self) -> None:
        self._seen, self._edited = 0, False
        self._last_two = deque([-_BEHIND] * 2, maxlen=2)

    def of(self, words: Sequence[Word], count: int, *, unspaced: bool) -> list[float]:
        """For the first `count` words. `AHEAD` more follow them, unless the paragraph ends.

        `unspaced` is whether the model can tell where a Chinese word ends.
        """
        marked = [bool(word.existing) and not word.abbreviated for word in words[: count + AHEAD]]
        restraints = []
        for place, word in enumerate(words[:count]):
            self._seen += 1
            before = any(marked[place + 1 : place + 1 + AHEAD])
            after = (self._seen - self._last_two[0] <= _BEHIND) * (1 + self._edited)
            touching = word.until == word.start + len(word.text)
            if marked[place] or not word.following:
                restraints.append(0.0)
            elif word.linked or (touching and not unspaced):
                restraints.append(math.inf)
            else:
                restraints.append(before * _BEFORE_A_MARK + after * _AFTER_MARKS)
            if marked[place]:
                self._last_two.append(self._seen)
                if word.existing.endswith(_SENTENCE_ENDS) and word.following.isalpha():
                    self._edited = word.following.isupper()
        return restraints
