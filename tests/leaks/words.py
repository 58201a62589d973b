"""Who may see what. An audience is a person's name for their private chat, or a group's id."""

import itertools
import re
from dataclasses import dataclass, field

PREFIX = "zqzqzqzq"
"""Long enough that no word turns up by chance in what is stored encrypted."""
WORD = re.compile(rf"{PREFIX}\d+x")


@dataclass
class Word:
    author: str
    what: str
    copies: set = field(default_factory=set)
    """Each is an audience, the person who brought the word there, and the message that did, if any."""


class Words:
    """Every word that was handed out, and where it may be."""

    def __init__(self):
        self._numbers = itertools.count(1)
        self.all = {}
        self.taken_back = []
        """Those that may be nowhere any more, oldest first."""

    def new(self, what, author, audience=None, message=None):
        """Without an audience, nobody may see it. Without a message, it outlasts every deletion."""
        word = f"{PREFIX}{next(self._numbers)}x"
        self.all[word] = Word(author, what)
        if audience:
            self.share(word, author, audience, message)
        return word

    def share(self, word, sender, audience, message):
        self.all[word].copies.add((audience, sender, message))

    def publish(self, word, audiences):
        """It is everybody's for good."""
        self.all[word].author = None
        self.all[word].copies |= {(audience, None, None) for audience in audiences}

    def delete(self, message, only=None):
        """Take back what the message has brought, or `only` one word of that."""
        self._take_back(lambda word, _, carrier: carrier == message and only in (None, word))

    def forget(self, person):
        self._take_back(lambda word, sender, _: person in (sender, self.all[word].author))

    def entrust(self, *people):
        """Whatever one of these has in private, each may keep for good."""
        for known in self.all.values():
            if any(audience in people for audience, *_ in known.copies):
                known.author = None
                known.copies |= {(person, None, None) for person in people}

    def leaked(self, text, audience):
        """Describes the words in the text that this audience may not see."""
        return [
            f"{word} ({self.all[word]})"
            for word in dict.fromkeys(WORD.findall(text))
            if all(audience != allowed for allowed, *_ in self.all[word].copies)
        ]

    def _take_back(self, is_meant):
        for word, known in self.all.items():
            if gone := {copy for copy in known.copies if is_meant(word, *copy[1:])}:
                known.copies -= gone
                if not known.copies:
                    self.taken_back.append(word)
