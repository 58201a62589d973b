"""`[providers]`: the models, and the services that transcribe voice notes."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr

from .base import HttpUrl, LocalPath, ProxyUrl, Table

CacheTtl = Literal["5m", "1h", "off"]


def is_before_gemini_3(model: str) -> bool:
    """Those models refuse a request that offers both `server_tools` and the agent's own tools."""
    return "gemini-1" in model or "gemini-2" in model


class ProviderConfig(Table):
    """`[providers.models.<family>.<alias>]`: one endpoint and the model to ask there."""

    model: str | None = None
    """Unset, the vendor's default."""
    api_key: SecretStr | None = None
    """Unset, the vendor's usual variable."""
    uri: HttpUrl | None = None
    """The base address, with its `/v1` (for Gemini, `/v1beta`). Unset, the vendor's."""
    wire_api: Literal["chat_completions", "responses"] | None = None
    """Which of OpenAI's protocols to speak. Unset, the vendor's choice."""
    kind: str | None = None
    """Speak another family's protocol, such as `anthropic`."""
    endpoint: str | None = None
    """The vendor's region: `cn`, `intl` or `us`."""
    resource: str | None = None
    """Azure's resource."""
    deployment: str | None = None
    """Azure's deployment."""
    api_version: str = "2024-08-01-preview"
    """Azure's API version."""
    temperature: float | None = Field(None, ge=0, le=2)
    """Sent only when set."""
    max_tokens: PositiveInt | None = None
    """For one reply. Unset, 32,000 on Anthropic, 8,192 on Groq, else the server's choice."""
    context_window: PositiveInt | None = None
    """The model's input size in tokens. Unset, 16,384 on Ollama, else 128,000."""
    cache_ttl: CacheTtl = "1h"
    """How long Claude caches a prompt. `off` also holds for GPT-5.6 and later."""
    streaming: bool = True
    """When false, replies come whole."""
    timeout_secs: PositiveFloat = 120
    """For a request that does not stream."""
    idle_timeout_secs: PositiveFloat | None = None
    """The longest silence in a stream. Unset, 90 on Anthropic, else 300."""
    stall_timeout_secs: PositiveFloat = 900
    """How long a stream may bring only keep-alives."""
    fallback_models: tuple[str, ...] = ()
    """This provider's other models, tried in order after a failure."""
    fallback: tuple[str, ...] = ()
    """Other providers, tried after `fallback_models`."""
    server_tools: tuple[Literal["web_search", "web_fetch", "code_execution"] | dict[str, Any], ...] = ()
    """Tools that the vendor runs: `web_search`, `web_fetch` (Anthropic and Gemini), `code_execution` (not
    Chat Completions), or its own table."""
    extra_headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Added to every request."""
    provider_extra: dict[str, Any] = Field(default_factory=dict)
    """Merged into every request's body."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Passed to Chat Completions servers."""
    vision: bool | None = None
    """Whether the model sees images. Unset, the vendor's default."""
    think: bool | None = None
    """Turns reasoning on or off, on Ollama and servers that read `enable_thinking`."""
    replay_assistant_reasoning: bool | None = None
    """Whether Chat Completions requests carry past reasoning."""
    merge_system_into_user: bool = False
    """Put the system prompt into the first user message."""
    live_pricing: bool = False
    """Count its list prices toward the limits of `[cost]`."""
    tls_ca_cert_path: LocalPath | None = None
    """Certificate authorities to trust, as PEM."""
    proxy_url: ProxyUrl | None = None
    """An HTTP or SOCKS5 proxy. Unset, the usual variables count."""


class TranscriptionConfig(Table):
    """`[transcription]`: an OpenAI-compatible endpoint that turns voice notes into text."""

    enabled: bool = False
    """Whether voice notes are transcribed."""
    api_key: SecretStr | None = None
    """Sent as a Bearer token."""
    api_url: HttpUrl = "https://api.groq.com/openai/v1/audio/transcriptions"
    """The full address."""
    model: str = "whisper-large-v3-turbo"
    """The model."""
    language: str | None = None
    """An ISO 639-1 code. Unset, it is detected."""
    initial_prompt: str | None = None
    """Primes the model's spelling."""
    max_duration_secs: PositiveInt = 120
    """Longer recordings are refused."""


class ProvidersConfig(Table):
    """`[providers]`."""

    models: dict[str, dict[str, ProviderConfig]] = Field(default_factory=dict)
    """By family, then alias."""
    transcription: dict[str, dict[str, TranscriptionConfig]] = Field(default_factory=dict)
    """By family, then alias, for agents that name a `transcription_provider`."""
