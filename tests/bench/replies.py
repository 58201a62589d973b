"""Invented replies, shaped like a model's. Every word is unique, so it is found under any markup."""

import itertools
import re
from string import ascii_lowercase, digits

WORD = re.compile(r"[A-Za-z]*\d[a-z]{4}")
"""Any letters, and then a serial number."""


def serial_numbers():
    return map("".join, itertools.product(digits, *[ascii_lowercase] * 4))


class Author:
    """Writes one reply, in a style of its own."""

    def __init__(self, random, serials):
        self._random, self._serials = random, serials
        self._words_left = 0
        self._most_padding = random.randint(1, 8)
        self._most_sentence_words = random.randint(8, 35)
        self._most_sentences = random.randint(1, 8)
        prose = [self._paragraph] * 2
        self._kinds = prose + random.choice([[], [], [self._list, self._section], [self._list, self._code]])

    def write(self, words):
        """Markdown with about that many words, and with a whole sentence at its end."""
        self._words_left = words
        blocks = [self._paragraph()]
        while self._words_left > 0:
            blocks.append(self._random.choice(self._kinds)())
        return "\n\n".join(blocks)

    def _word(self, least_padding=0):
        self._words_left -= 1
        padding = self._random.randint(least_padding, self._most_padding)
        return "".join(self._random.choices(ascii_lowercase, k=padding)) + next(self._serials)

    def _phrase(self, most_words):
        first = self._word(least_padding=1).capitalize()
        return " ".join([first, *self._several(self._word, 2, most_words)])

    def _several(self, make, least, most):
        """Fewer as the reply runs out, but always one."""
        count = self._random.randint(least, most)
        return [make() for number in range(count) if number == 0 or self._words_left > 0]

    def _sentence(self):
        return self._phrase(self._most_sentence_words) + self._random.choice("......?!")

    def _paragraph(self):
        return " ".join(self._several(self._sentence, 1, self._most_sentences))

    def _section(self):
        return f"## {self._phrase(4)}\n\n{self._paragraph()}"

    def _list(self):
        is_numbered = self._random.random() < 0.5
        items = self._several(lambda: f"**{self._word()}**: {self._sentence()}", 2, 6)
        return "\n".join(f"{n}. {item}" if is_numbered else f"- {item}" for n, item in enumerate(items, 1))

    def _code(self):
        lines = self._several(lambda: f"    {self._word()} = {self._word()}({self._word()})", 3, 20)
        return "\n".join(["```python", f"def {self._word()}():", *lines, "```", "", self._paragraph()])
