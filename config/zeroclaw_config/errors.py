"""What the operator is told when a config cannot be used."""


class ConfigError(Exception):
    """The config cannot be used. The message names each cause and its fix."""
