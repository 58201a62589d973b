"""Values to and from the JSON that is stored."""

import json
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from zeroclaw_channels import Ledger

from ..core.request import TurnRequest

T = TypeVar("T")

_ENCODER = json.JSONEncoder(separators=(",", ":"))


class Codec(Generic[T]):
    """Writes and reads the values of one type."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        """Building one takes up to 10 ms, and a command needs few of them."""
        return TypeAdapter(self._kind)

    # The json module, unlike pydantic's, escapes what a database would refuse: NUL and lone surrogates.
    def dump(self, value: T, with_defaults: bool = True) -> str:
        return _ENCODER.encode(self.to_plain(value, with_defaults))

    def load(self, text: str) -> T:
        return self.from_plain(json.loads(text))

    def to_plain(self, value: T, with_defaults: bool = True) -> Any:
        return self._adapter.dump_python(value, exclude_defaults=not with_defaults)

    def from_plain(self, plain: Any) -> T:
        return self._adapter.validate_python(plain)


REQUEST = Codec[TurnRequest](TurnRequest)
LEDGER = Codec[Ledger](Ledger)
TEXT = Codec[str](str)
