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
        for number, answer in enumerate(self._answers):
            for word in self._rarest(answer):
                self._by_rare_word[word].append(number)

    def is_quoted_by(self, text: str) -> bool:
        quoted = words(text)
        longer = (self._by_word.get(word, ()) for word in self._rarest(quoted))
        shorter = (self._by_rare_word[word] for word in self._by_rare_word.keys() & quoted)
        candidates = set[int]().union(*longer, *shorter)
        return any(is_quotation_of(quoted, set(self._answers[number])) for number in candidates)

    def _rarest(self, among: Collection[str]) -> list[str]:
        may_lack = len(among) - math.ceil(MIN_SHARED_WORDS * len(among))
        return sorted(among, key=lambda word: len(self._by_word.get(word, ())))[: may_lack + 1]
