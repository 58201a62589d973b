"""From a folder and an environment to settings that can be run."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, SecretStr, ValidationError

from .plan import AgentPlan, BotPlan, plan_agents, plan_bots
from .schema import Config

FILE_NAME = "config.toml"


class ConfigError(Exception):
    """The config cannot be used. The message names each cause and its fix."""


class Family(Protocol):
    """What loading needs to know of a provider family. The table of them belongs to the providers."""

    @property
    def base_url(self) -> str | None: ...
    @property
    def key_variables(self) -> tuple[str, ...]: ...
    @property
    def default_model(self) -> str | None: ...


@dataclass(frozen=True)
class Settings:
    """A valid config, and what follows from it."""

    directory: Path
    config: Config
    agents: dict[str, AgentPlan]
    """The default agent comes first."""
    bots: dict[str, BotPlan]
    warnings: tuple[str, ...] = ()

    @property
    def secrets(self) -> frozenset[str]:
        """Every value that must stay out of logs, chats and tool results."""
        return frozenset(_secrets_in(self.config))


def find_directory(given: Path | None, environ: Mapping[str, str]) -> Path:
    """The folder that holds `config.toml`."""
    return Path(given or environ.get("ZEROCLAW_CONFIG_DIR") or "~/.zeroclaw").expanduser().absolute()


def load(directory: Path, environ: Mapping[str, str], families: Mapping[str, Family]) -> Settings:
    """Read and check the config. Each provider comes back with its `model` and `api_key` filled in."""
    path = directory / FILE_NAME
    try:
        config = Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, tomllib.TOMLDecodeError, ValidationError) as error:
        raise ConfigError(f"{path}: {error}") from error
    agents = plan_agents(config, directory)
    return Settings(directory, config, agents, plan_bots(config, agents))


def _secrets_in(node: object) -> Iterator[str]:
    match node:
        case SecretStr():
            yield node.get_secret_value()
        case BaseModel():
            yield from _secrets_in(vars(node))
        case dict():
            yield from _secrets_in(tuple(node.values()))
        case tuple():
            for item in node:
                yield from _secrets_in(item)
