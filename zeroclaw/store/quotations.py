"""Tells whether a text quotes any of many answers, without comparing it with each. Pure."""

import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..core.erasure import MIN_SHARED_WORDS, is_quotation_of, words


class AnswerIndex:
    """Answers by their words.

    If two texts match, the longer lacks at most n words of the shorter. So it has one of any n + 1 of them,
    and only the n + 1 rarest need to be looked up.
    """

    def __init__(self, answers: Iterable[str]) -> None:
        self._answers = [tuple(map(sys.intern, words(answer))) for answer in answers]  # a tenth of sets' size
        self._by_word = defaultdict[str, list[int]](list)
        self._by_rare_word = defaultdict[str, list[int]](list)
        for number, answer in enumerate(self._answers):
            for word in answer:
                self._by_word[word].append(number)
        self._counts = {word: len(numbers) for word, numbers in self._by_word.items()}
        for number, answer in enumerate(self._answers):
            for word in self._rarest(answer, len(answer)):
                self._by_rare_word[word].append(number)

    def is_quoted_by(self, text: str) -> bool:
        quoted = words(text)
        known = self._by_word.keys() & quoted
        longer = (self._by_word[word] for word in self._rarest(known, len(quoted)))
        shorter = (self._by_rare_word[word] for word in self._by_rare_word.keys() & known)
        candidates = set[int]().union(*longer, *shorter)
        return any(is_quotation_of(quoted, self._answers[number]) for number in candidates)

    def _rarest(self, known: Collection[str], length: int) -> list[str]:
        """Of a text of so many words. The rarest of all are those that no answer has, and are left out."""
        needed = len(known) - math.ceil(MIN_SHARED_WORDS * length) + 1
        return sorted(known, key=self._counts.__getitem__)[:needed] if needed > 0 else []
