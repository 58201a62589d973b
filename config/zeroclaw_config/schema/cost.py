"""`[cost]`: the operator's own prices, and limits on what is spent at those prices."""

from pydantic import Field, NonNegativeFloat

from .base import Fallback, Table


class ModelRates(Table):
    """`[cost.rates.providers.models.<family>."<model>"]`: a price, in dollars for a million tokens."""

    IF_FAULTY = Fallback("drop", "Until then, the price is left out")

    input_per_mtok: NonNegativeFloat
    """Dollars for a million tokens."""
    output_per_mtok: NonNegativeFloat
    """Includes reasoning."""
    cached_input_per_mtok: NonNegativeFloat | None = None
    """For reading the cache. Unset, as input."""
    cache_write_per_mtok: NonNegativeFloat | None = None
    """For writing to the cache. Unset, as input."""


class ProviderRates(Table):
    """`[cost.rates.providers]`."""

    models: dict[str, dict[str, ModelRates]] = Field(default_factory=dict)
    """By family, then the model's id."""


class Rates(Table):
    """`[cost.rates]`."""

    providers: ProviderRates = Field(default_factory=ProviderRates)


class CostConfig(Table):
    """`[cost]`: limits for all agents together. They count only the models that have rates here."""

    IF_FAULTY = Fallback("default", "Until then, its default holds")

    enabled: bool = True
    """Whether the two limits hold. Rates are used either way."""
    daily_limit_usd: NonNegativeFloat = 10
    """For all agents together, counting only models with rates. 0 is no limit."""
    monthly_limit_usd: NonNegativeFloat = 100
    """The same for a month."""
    rates: Rates = Field(default_factory=Rates)
