"""What the bot remembers from one conversation to the next."""

from typing import Annotated

from pydantic import AfterValidator, SecretStr, TypeAdapter

from .base import Fallback, HttpUrl, Table

CUSTOM = "custom:"


def _check_provider(provider: str) -> str:
    if provider.startswith(CUSTOM):
        return CUSTOM + TypeAdapter(HttpUrl).validate_python(provider.removeprefix(CUSTOM))
    if provider not in ("none", "local", "openai"):
        raise ValueError('must be "none", "local", "openai", or "custom:" followed by an address')
    return provider


class MemoryConfig(Table):
    """`[memory]`."""

    IF_FAULTY = Fallback("default", "Until then, its default holds")

    backend: str = "sqlite"
    """`none` switches facts and search off. It deletes nothing."""
    auto_save: bool = True
    """Whether past chats can be searched."""
    embedding_provider: Annotated[str, AfterValidator(_check_provider)] = "none"
    """`local`, `openai`, or `custom:` and a server's address. A server is sent every conversation and
    document."""
    embedding_model: str | None = None
    """Unset, `text-embedding-3-small`, or for `local`, `Xenova/all-MiniLM-L6-v2`. `local` takes an ONNX
    model's Hugging Face repository or full path."""
    embedding_api_key: SecretStr | None = None
    """Unset, `OPENAI_API_KEY` for `openai`."""

    @property
    def enabled(self) -> bool:
        return self.backend.lower() != "none"
