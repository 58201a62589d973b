"""zeroclaw's configuration: the schema of `config.toml`, and loading it."""

from .load import ConfigError, Settings, find_directory, load
from .schema import Config
from .schema.channels import DiscordConfig, SlackConfig, TelegramConfig
from .schema.providers import ProviderConfig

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
