"""zeroclaw's configuration: the schema of `config.toml`, and loading it."""

from .errors import ConfigError
from .load import Settings, load
from .schema import Config
from .schema.channels import DiscordConfig, SlackConfig, TelegramConfig
from .schema.providers import ProviderConfig
from .source import find_directory

__all__ = [
    "Config",
    "ConfigError",
    "DiscordConfig",
    "ProviderConfig",
    "Settings",
    "SlackConfig",
    "TelegramConfig",
    "find_directory",
    "load",
]
