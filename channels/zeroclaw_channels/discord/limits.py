"""Discord's rate limits. Those of a channel are announced only in headers, which `Buckets` follows."""

from collections.abc import Mapping

from zeroclaw_config.schema.channels import RateLimit

from ..ratelimit.rules import Op, Rule

_FIVE_IN_FIVE_SECS = RateLimit(calls=4, seconds=5, burst=2)

RULES = {
    "send": Rule("chat", frozenset({Op.SEND}), _FIVE_IN_FIVE_SECS),
    # With one edit of the five in reserve, every word would wait a quarter longer.
    "edit": Rule("chat", frozenset({Op.EDIT}), _FIVE_IN_FIVE_SECS, is_window=True),
    "delete": Rule("chat", frozenset({Op.DELETE}), _FIVE_IN_FIVE_SECS),
    # Discord allows one in 250 ms. A reaction is never urgent, so it leaves the burst alone.
    "reaction": Rule("chat", frozenset({Op.REACT}), RateLimit(calls=2, seconds=1, burst=2)),
    "bot": Rule("bot", frozenset(Op), RateLimit(calls=47, seconds=1, burst=4)),  # 50 in any second
}

Bucket = tuple[str, str]
"""A kind of call, and a chat."""


class Buckets:
    """The buckets that Discord has said are empty. Each is forgotten once it has refilled."""

    def __init__(self) -> None:
        self._refills_at: dict[Bucket, float] = {}

    def wait(self, bucket: Bucket, now: float) -> float:
        """How long a call would be refused for."""
        return max(0.0, self._refills_at.get(bucket, now) - now)

    def note(self, bucket: Bucket, headers: Mapping[str, str], now: float) -> None:
        if headers.get("X-RateLimit-Remaining") == "0":
            self._refills_at = {key: at for key, at in self._refills_at.items() if at > now}
            self._refills_at[bucket] = now + seconds(headers.get("X-RateLimit-Reset-After"))


def seconds(stated: object) -> float:
    """A wait that Discord asked for: at most a day, and a second if it cannot be read."""
    try:
        wait = float(str(stated))
    except ValueError:
        return 1.0
    return min(wait, 86400.0) if wait >= 0 else 1.0
