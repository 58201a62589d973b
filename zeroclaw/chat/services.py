"""What the bots of one process share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from zeroclaw_config.ids import BotId

from ..core.redact import Redactor
from ..store import Store
from .feature import Feature, RunningBot
from .limits import Limits


@dataclass(frozen=True)
class Services:
    """The store, the features and the limits, which every bot is given."""

    store: Store
    redact: Redactor
    features: Sequence[Feature]
    bots: dict[BotId, RunningBot] = field(default_factory=dict)
    """Those that run in this process. Each enters itself."""
    limits: Limits = field(default_factory=Limits)
