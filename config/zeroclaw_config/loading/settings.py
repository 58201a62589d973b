"""From a folder and an environment to settings that can be run. Loading never writes."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from ..ids import BotId
from ..plan import AgentPlan, BotPlan, plan_agents, plan_bots
from ..schema import Config
from . import report
from .bots import Platforms, complete_bots, discover_bots, require_extras
from .checks import bot_key, check
from .compat.cost import explain_cost
from .compat.layouts import convert
from .compat.proxy import apply_proxy
from .compat.upstream import adapt
from .draft import Draft
from .environment import apply_overrides, expand_variables, report_unset_variables
from .families import (
    MODELS,
    Families,
    complete_providers,
    complete_transcription,
    discover_providers,
    entries,
)
from .jobs import check_jobs, convert_jobs
from .memory import adapt_memory
from .optional import tolerate_faults
from .secrets import reveal_secrets, secrets_in
from .source import FILE_NAME, parse, read
from .spelling import check_keys, correct_sections
from .tools import adapt_web_search, check_web_search, warn_of_missing_bundles
from .values import drop_blanks, mark_dormant, validate


@dataclass(frozen=True)
class Settings:
    """A valid config, and what follows from it."""

    directory: Path
    config: Config
    agents: dict[str, AgentPlan]
    """The default agent comes first."""
    bots: dict[BotId, BotPlan]
    warnings: tuple[str, ...] = ()
    other_secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """Those that are not in `config`, such as the key that decrypts it."""
    admission_warnings: dict[BotId, str] = field(default_factory=dict)
    """Of each bot to which the config admits nobody. Only the store knows if /bind has been used."""

    @property
    def secrets(self) -> frozenset[str]:
        """Every value that must stay out of logs, chats and tool results."""
        return (self.other_secrets | set(secrets_in(self.config))) - {""}


def load(
    directory: Path,
    environ: Mapping[str, str],
    families: Families,
    platforms: Platforms,
    *,
    offline: bool = False,
) -> Settings:
    """Read and check the config. Each provider comes back with its `model` and `api_key` filled in.

    With `offline`, 1Password is not asked, and its references stand in for their secrets.
    """
    path = directory / FILE_NAME
    text = read(path)
    _, draft = assess(text, directory, environ, families, platforms, offline=offline)
    require_extras(draft, platforms)
    config = tolerate_faults(draft, ["channels"])
    if draft.problems:
        raise report.error(draft.problems, text, path)
    agents = plan_agents(config, directory)
    bots = plan_bots(config, agents)
    _warn_of_idleness(config, agents, draft)
    return Settings(
        directory,
        config,
        agents,
        bots,
        report.warnings(draft, text),
        frozenset(draft.secrets),
        _admission_warnings(bots, draft, text),
    )


def assess(
    text: str,
    directory: Path,
    environ: Mapping[str, str],
    families: Families,
    platforms: Platforms,
    *,
    offline: bool,
) -> tuple[Config, Draft]:
    """What a file's text means. The config is fit to run only if the draft has no problems."""
    draft = Draft(parse(text, directory / FILE_NAME))
    # First bring every layout, and the environment, into ours.
    expand_variables(draft, environ)
    correct_sections(draft)
    convert(draft, families)
    apply_overrides(draft, environ)

    discover_providers(draft, environ, families)
    discover_bots(draft, environ, platforms)
    adapt(draft)
    adapt_web_search(draft)
    convert_jobs(draft)
    adapt_memory(draft, environ)
    apply_proxy(draft, environ, families)
    # Then leave only our keys, and fill in what is not written.
    check_keys(draft)
    drop_blanks(draft)
    mark_dormant(draft)

    complete_providers(draft, environ, families)
    complete_transcription(draft, environ, families)
    complete_bots(draft, environ, platforms)
    report_unset_variables(draft)
    reveal_secrets(draft, directory, environ, offline=offline)
    check_web_search(draft)
    _anchor_paths(draft, directory)
    _keep_gateway_private(draft)

    # Last, check the values, and then what they refer to.
    config = validate(draft)
    check(config, draft, platforms)
    check_jobs(config, draft)
    # A bot's problems stay, so that whoever is writing its table is stopped by them.
    config = tolerate_faults(draft, [name for name in Config.model_fields if name != "channels"])
    warn_of_missing_bundles(draft)
    explain_cost(draft)
    return config, draft


def _anchor_paths(draft: Draft, directory: Path) -> None:
    """A relative path starts at the config's folder. An agent's paths are anchored in its plan."""
    for provider in entries(draft, *MODELS).values():
        key = (*provider, "tls_ca_cert_path")
        if written := draft.text(*key):
            path = directory / os.path.expanduser(written)  # noqa: PTH111 (Path's own can raise)
            draft.put(key, str(path))
            if not os.access(path, os.R_OK):
                draft.fail(key, f"names {path}, which cannot be read. Give the path of a PEM file")
    if found := re.fullmatch(r"(sqlite[+\w]*:///)([^/:].*)", draft.text("storage", "url")):
        draft.put(("storage", "url"), f"{found[1]}{directory / os.path.expanduser(found[2])}")  # noqa: PTH111


def _keep_gateway_private(draft: Draft) -> None:
    key = ("gateway", "host")
    if not (host := draft.text(*key).strip("[]")):
        return
    try:
        is_private = ip_address(host).is_loopback
    except ValueError:
        is_private = host == "localhost"
    if not is_private and draft.get("gateway", "allow_public_bind") is not True:
        draft.warn(key, "is not loopback, so 127.0.0.1 is used. Set allow_public_bind = true to listen there")
        host = "127.0.0.1"
    draft.put(key, host)


def _admission_warnings(bots: dict[BotId, BotPlan], draft: Draft, text: str) -> dict[BotId, str]:
    fix = "Put your user id in its allowed_users, or in ZEROCLAW_ALLOWED_USERS"
    return {
        name: report.warning(draft, bot_key(name), f"admits nobody, except through /bind. {fix}", text)
        for name, bot in bots.items()
        if not (bot.admitted or bot.settings.allowed_groups)
    }


def _warn_of_idleness(config: Config, agents: dict[str, AgentPlan], draft: Draft) -> None:
    for alias, profile in config.risk_profiles.items():
        if profile.always_ask and profile.level != "supervised":
            fix = 'Use level = "supervised", with auto_approve = ["*"] for the rest'
            draft.warn(
                ("risk_profiles", alias, "always_ask"), f"has no effect: {profile.level} never asks. {fix}"
            )
    given = {server.name for agent in agents.values() for server in agent.mcp_servers}
    for index, server in enumerate(config.mcp.servers if config.mcp.enabled else ()):
        if server.name not in given:
            draft.warn(
                ("mcp", "servers", index), "is unused. Put it in a bundle that an agent's mcp_bundles names"
            )
