"""Finds the quotations of an answer among many, without comparing it with each. Pure."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ..core.erasure import MIN_SHARED_WORDS, is_quotation_of


class QuotationIndex:
    """Quotations by their words.

    If two texts match, the longer lacks at most n words of the shorter. So it has one of any n + 1 of them,
    and only the n + 1 rarest need to be looked up.
    """

    def __init__(self, quotations: Sequence[set[str]]) -> None:
        self._quotations = quotations
        self._by_word = defaultdict[str, list[int]](list)
        self._by_rare_word = defaultdict[str, list[int]](list)
        for number, words in enumerate(quotations):
            for word in words:
                self._by_word[word].append(number)
        self._counts = defaultdict(int, {word: len(numbers) for word, numbers in self._by_word.items()})
        for number, words in enumerate(quotations):
            for word in self._rarest(words):
                self._by_rare_word[word].append(number)

    def of(self, answer: set[str]) -> set[int]:
        """Their positions among the quotations."""
        longer = (self._by_word.get(word, ()) for word in self._rarest(answer))
        shorter = (self._by_rare_word.get(word, ()) for word in answer)
        candidates = set[int]().union(*longer, *shorter)
        return {number for number in candidates if is_quotation_of(self._quotations[number], answer)}

    def _rarest(self, words: set[str]) -> list[str]:
        may_lack = len(words) - math.ceil(MIN_SHARED_WORDS * len(words))
        return sorted(words, key=self._counts.__getitem__)[: may_lack + 1]
