"""What every table of the schema shares."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict


class Table(BaseModel):
    """A TOML table. The docstring under each field is its entry in the config reference."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,  # people write ids as numbers
        hide_input_in_errors=True,  # the input may be a secret
        allow_inf_nan=False,
        defer_build=True,
    )


def _address(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(
                f"write a full address that starts with {' or '.join(f'{s}://' for s in schemes)}"
            )
        return url

    return AfterValidator(check)


HttpUrl = Annotated[str, _address("http", "https")]
ProxyUrl = Annotated[str, _address("http", "https", "socks5", "socks5h")]
