"""Web search."""

from typing import Literal

from pydantic import Field, PositiveFloat, SecretStr

from .base import Fallback, HttpUrl, Table


class WebSearchConfig(Table):
    """`[web_search]`. Without this table, the tool is not offered."""

    IF_FAULTY = Fallback("drop", "Web search is off")

    enabled: bool = True
    """Whether it is offered, once this table exists."""
    search_provider: Literal["duckduckgo", "searxng", "brave", "tavily"] = "duckduckgo"
    """Who gets the queries."""
    searxng_instance_url: HttpUrl | None = None
    """Its `search.formats` must include `json`."""
    brave_api_key: SecretStr | None = None
    """For `brave`."""
    tavily_api_key: SecretStr | None = None
    """For `tavily`."""
    max_results: int = Field(5, ge=1, le=20)
    """For one search."""
    timeout_secs: PositiveFloat = 15
    """For one search."""
