"""Failures, sorted by what the caller should do next."""

from dataclasses import dataclass
from typing import Literal

FailureKind = Literal[
    "retry",  # passing: ask again after a pause
    "wait",  # rate limited: ask again after `retry_after`
    "too_long",  # the history does not fit: shrink it
    "refused",  # the model or its vendor declined this content
    "fatal",  # asking again will not help
]


@dataclass(frozen=True, slots=True)
class Failure:
    kind: FailureKind
    message: str
    """May quote the server, and so may hold a secret that the server echoed."""
    retry_after: float | None = None
    status: int | None = None


class ProviderError(Exception):
    """How a provider reports a failure. The message stream turns it into its last event."""

    def __init__(
        self, kind: FailureKind, message: str, retry_after: float | None = None, status: int | None = None
    ) -> None:
        message = message.encode(errors="replace").decode()  # a server's words may hold half a character
        super().__init__(message)
        self.failure = Failure(kind, message, retry_after, status)
