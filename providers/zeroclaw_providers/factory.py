"""From a config entry to a provider."""

from pkgutil import resolve_name

from zeroclaw_config.schema.providers import ProviderConfig

from .endpoint import resolve
from .provider import Provider
from .vendors import Protocol

_PROVIDERS: dict[Protocol, str] = {
    "anthropic": "anthropic:AnthropicProvider",
    "chat_completions": "chat:ChatProvider",
    "gemini": "gemini:GeminiProvider",
    "ollama": "ollama:OllamaProvider",
    "responses": "responses:ResponsesProvider",
}


def create_provider(family: str, config: ProviderConfig) -> Provider:
    """The provider for `[providers.models.<family>.<alias>]`. It connects on its first request.

    This imports the vendor's SDK, if it has one, which takes a second or more the first time.
    Raises ValueError, with the fix, for an entry that cannot work.
    """
    endpoint = resolve(family, config)
    build = resolve_name(f"{__package__}.protocols.{_PROVIDERS[endpoint.vendor.protocol]}")
    provider: Provider = build(endpoint, config)
    return provider
