"""Checks of a bot's set-up on Discord."""

from collections.abc import Sequence

from zeroclaw_config.schema.channels import DiscordConfig

from ..channel import Finding
from .api import Api, Json, objects
from .errors import NO_INTENT
from .listing import GUILDS_PER_PAGE
from .servers import Servers
from .setup import invite_url

_MESSAGE_CONTENT = 1 << 18 | 1 << 19  # granted after review, or switched on in the portal
_CLEAR_ENDPOINT = (
    "In the Developer Portal, open General Information and clear Interactions Endpoint URL, "
    "which takes button presses and slash commands away from the bot"
)
_NO_SUCH_GROUP = (
    "No server that the bot is in has this id, or a role with it. Correct `allowed_groups`, or invite the bot"
)


async def application(api: Api) -> Json:
    return await api.read("/oauth2/applications/@me", "id")


async def diagnose(api: Api, servers: Servers, settings: DiscordConfig) -> list[Finding]:
    app = await application(api)
    findings = [
        Finding("message content intent", None if (app.get("flags") or 0) & _MESSAGE_CONTENT else NO_INTENT),
        Finding("buttons and commands", _CLEAR_ENDPOINT if app.get("interactions_endpoint_url") else None),
    ]
    guilds = await api.call("GET", "/users/@me/guilds")
    if isinstance(guilds, list) and len(guilds) < GUILDS_PER_PAGE:
        findings.append(Finding("servers", _membership_fix(objects(guilds), settings.guild_ids, app["id"])))
    for group in settings.allowed_groups:
        findings.append(Finding(f"group {group}", None if await servers.homes([group]) else _NO_SUCH_GROUP))
    return findings


def _membership_fix(guilds: list[Json], wanted: Sequence[str], application_id: str) -> str | None:
    link = invite_url(application_id)
    if missing := sorted(set(wanted) - {guild["id"] for guild in guilds}):
        return f"The bot is not in {', '.join(missing)}. Correct `guild_ids`, or invite it: {link}"
    return None if guilds else f"The bot is in no server, so nobody can write to it. Invite it: {link}"
