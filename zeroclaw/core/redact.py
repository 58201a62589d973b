"""Keeps secrets, and people's words, out of the places where they do not belong."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, product
from typing import Any

MASK = "[secret]"
MIN_SECRET_CHARS = 8  # a value such as "none" or "ollama" is a placeholder, and a word too
ECHO_CHARS = 20
"""So many in a row that a reason shares with a message are no coincidence."""
ECHO_MASK = "[message text]"
_ENCODINGS = ("utf-8", "cp1252", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_SCHEME = re.compile(r"^(?:bearer|basic|token) +", re.IGNORECASE)


class Redactor:
    """Masks known secrets. It never guesses from appearance, so hashes and random names stay intact."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        """Add secrets. Old ones stay: a rotated key may still be valid."""
        # A header's value is "Bearer <token>", and the token may turn up alone.
        forms = {form for secret in secrets for form in (secret, _SCHEME.sub("", secret))}
        known = {form for form in forms if len(form) >= MIN_SECRET_CHARS} | set(self._secrets)
        self._secrets = sorted(known, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def occurs_in(self, data: bytes) -> bool:
        """Whether a file holds a secret, whatever else it holds."""
        forms = set()
        for secret, encoding in product(self._secrets, _ENCODINGS):
            with contextlib.suppress(UnicodeEncodeError):
                forms.add(secret.encode(encoding))
        return any(form in data for form in forms)

    def growing(self, text: str) -> str:
        """Mask text that is still being written, holding back an end that may become a secret."""
        text = self(text)
        for secret in self._secrets:
            start = text.rfind(secret[:MIN_SECRET_CHARS], -len(secret))
            if start >= 0 and secret.startswith(text[start:]):
                text = text[:start]
        return text


def masked(value: Any, redact: Callable[[str], str]) -> Any:
    """Masks each text in a JSON value. Once that is written as JSON, escapes could hide a secret."""
    if isinstance(value, dict):
        return {redact(key): masked(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value


def without_echoes(reason: str, messages: Sequence[str]) -> str:
    """A vendor's error may quote the request. A short message counts only where it stands in quotes."""
    texts = [" ".join(message.split()) for message in messages]
    said = "\n".join(texts)
    echoed: set[int] = set()
    for start in range(len(reason) - ECHO_CHARS + 1):
        if reason[start : start + ECHO_CHARS] in said:
            echoed.update(range(start, start + ECHO_CHARS))
    runs = groupby(range(len(reason)), echoed.__contains__)
    reason = "".join(ECHO_MASK if is_echo else "".join(reason[n] for n in run) for is_echo, run in runs)
    for text in texts:
        if 0 < len(text) < ECHO_CHARS:
            for opening, closing in product("\"'“", "\"'”"):
                reason = reason.replace(opening + text + closing, opening + ECHO_MASK + closing)
    return reason
