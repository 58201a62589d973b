"""What every table of the schema shares."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict


class Fallback(NamedTuple):
    """What becomes of a table that has a mistake."""

    action: Literal["default", "disable", "drop"]
    """The faulty key takes its default, the table gets `enabled = false`, or it is left out."""
    consequence: str
    """Ends the warning. `{name}` is the table's, without its section."""


class Table(BaseModel):
    """A TOML table. The docstring under each field is its entry in the config reference."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,  # people write ids as numbers
        hide_input_in_errors=True,  # the input may be a secret
        allow_inf_nan=False,
        defer_build=True,
    )

    IF_FAULTY: ClassVar[Fallback | None] = None
    """Set where a mistake in the table must not stop the start.

    The Rust ZeroClaw's files have some of our tables, with values that only it knows.
    """


def _address(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        url = url.strip()
        with suppress(ValueError):  # its message would quote the address, password and all
            parts = urlsplit(url)
            if parts.scheme in schemes and parts.hostname and parts.port != 0 and len(url.split()) == 1:
                return url
        raise ValueError(f"must be a full address that starts with {' or '.join(f'{s}://' for s in schemes)}")

    return AfterValidator(check)


def _check_path(path: Path) -> Path:
    with suppress(RuntimeError, ValueError):
        if "\0" not in str(path.expanduser()):
            return path
    raise ValueError("must be a path, in which ~ stands for a home folder that exists")


HttpUrl = Annotated[str, _address("http", "https")]
ProxyUrl = Annotated[str, _address("http", "https", "socks5", "socks5h")]
LocalPath = Annotated[Path, AfterValidator(_check_path)]
