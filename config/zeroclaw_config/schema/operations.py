"""Tables about running the daemon."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, SecretStr

from .base import HttpUrl, Table

MIN_TOKEN_CHARS = 16


def _check_length(token: SecretStr) -> SecretStr:
    if len(token.get_secret_value().strip()) < MIN_TOKEN_CHARS:
        fix = "Make one with `openssl rand -hex 24`"
        raise ValueError(f"must have at least {MIN_TOKEN_CHARS} characters. {fix}")
    return token


LongToken = Annotated[SecretStr, AfterValidator(_check_length)]


def _check_public_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError("must start with https://, since sign-ins pass through it")
    if any(mark in url for mark in "?#@{}"):
        raise ValueError("must be a plain address, such as https://bot.example.com")
    return url.rstrip("/")


class ReliabilityConfig(Table):
    """`[reliability]`."""

    provider_retries: NonNegativeInt = 2
    """On one model, before the next is tried."""
    provider_backoff_ms: NonNegativeInt = 500
    """The first wait before a retry, which then doubles."""
    channel_initial_backoff_secs: PositiveFloat = 2
    """The first wait before a bot reconnects, which then doubles."""
    channel_max_backoff_secs: PositiveFloat = 60
    """The longest such wait."""
    shutdown_grace_secs: NonNegativeFloat = 25
    """How long turns may go on after SIGTERM."""


class GatewayConfig(Table):
    """`[gateway]`: where `/health`, `/metrics`, webhooks and the console are served."""

    host: str = "127.0.0.1"
    """Where to listen."""
    port: int = Field(42617, ge=0, le=65535)
    """0 picks a free one."""
    allow_public_bind: bool = False
    """Needed for a `host` that is not loopback."""
    console_token: LongToken | None = None
    """Switches the console on. At least 16 characters."""
    paired_tokens: tuple[SecretStr, ...] = ()
    """The Rust ZeroClaw's tokens, or their SHA-256. Each is a member of every web bot."""
    public_url: Annotated[HttpUrl, AfterValidator(_check_public_url)] | None = None
    """The HTTPS address at which browsers reach the gateway."""


class StorageConfig(Table):
    """`[storage]`."""

    url: SecretStr | None = None
    """`postgresql://…` or `sqlite:///…`. Unset, `zeroclaw-py.db` beside the config."""


class LoggingConfig(Table):
    """`[logging]`."""

    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe lines written."""
    format: Literal["text", "json"] = "text"
    """`json` writes one object a line."""
    message_text: bool = False
    """Also log what people and the model write."""
