"""The embedded models, and where their weights come from. Needs the `local` extra."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import huggingface_hub as hub  # type: ignore[import-not-found, unused-ignore]

from .convert import FILES, convert


@dataclass(frozen=True)
class Weights:
    name: str
    fetch: Callable[[], Path]
    """The GGUF file. Raises OSError if it cannot be had."""
    temperature: float
    """As its publisher recommends."""
    is_toy: bool


def _qwen() -> Path:
    return _download("Qwen/Qwen3-1.7B-GGUF", "Qwen3-1.7B-Q8_0.gguf")


def smollm2(size: str) -> Path:
    """At 8 bits, converted from its publisher's safetensors."""
    model = f"SmolLM2-{size}-Instruct"
    converted = Path(hub.cached_assets_path("zeroclaw", "models")) / f"{model}-Q8_0.gguf"
    if not converted.exists():
        convert({name: _download(f"HuggingFaceTB/{model}", name) for name in FILES}, converted)
    return converted


def _download(repository: str, file: str) -> Path:
    """A file that is in the cache needs no network. Any other comes with a progress bar."""
    cached = hub.try_to_load_from_cache(repository, file)
    return Path(cached if isinstance(cached, str) else hub.hf_hub_download(repository, file))


MODELS = (
    Weights("qwen3-1.7b", _qwen, temperature=0.7, is_toy=False),
    Weights("smollm2-135m", partial(smollm2, "135M"), temperature=0.2, is_toy=True),
)
"""The best first."""
