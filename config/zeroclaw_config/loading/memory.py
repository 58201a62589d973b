"""`[memory]` may have been written for the Rust ZeroClaw, so a fault in it never stops the start."""

from collections.abc import Mapping
from importlib.util import find_spec

from pydantic import ValidationError

from ..extras import install_command
from ..schema.memory import MemoryConfig
from .draft import Draft

_KEY = ("memory", "embedding_api_key")
_LOCAL_MODULES = ("onnxruntime", "tokenizers", "huggingface_hub")


def adapt_memory(draft: Draft, environ: Mapping[str, str]) -> None:
    if not isinstance(draft.get("memory"), dict):
        draft.ignore("memory")
    for name, value in list(draft.table("memory").items()):
        if name not in MemoryConfig.model_fields:
            draft.ignore("memory", name)
        elif value != "" and not _fits(name, value):
            draft.warn(("memory", name), "cannot be used, so its default holds. See the manual's memory.md")
            draft.pop("memory", name)
    if draft.text("memory", "embedding_provider") == "openai" and not draft.text(*_KEY):
        if key := environ.get("OPENAI_API_KEY"):
            draft.put(_KEY, key)
        else:
            draft.warn(("memory", "embedding_provider"), "is off, for want of a key. Set embedding_api_key")
            draft.pop("memory", "embedding_provider")
    if draft.text("memory", "embedding_provider") == "local" and not all(map(find_spec, _LOCAL_MODULES)):
        fix = install_command("embeddings")
        draft.warn(("memory", "embedding_provider"), f"is off: its packages are missing. Run `{fix}`")
        draft.pop("memory", "embedding_provider")


def _fits(name: str, value: object) -> bool:
    try:
        MemoryConfig.model_validate({name: value})
    except ValidationError:
        return False
    return True
