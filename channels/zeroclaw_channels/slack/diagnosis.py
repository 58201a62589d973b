"""Checks of a bot's set-up on Slack."""

from zeroclaw_config.schema.channels import SlackConfig

from ..channel import Finding
from ..errors import ChannelError, Fatal
from .api import Api
from .errors import scope_fix
from .setup import ADVISED_SCOPES, SCOPES

_NO_SUCH_GROUP = (
    'This workspace has no such user group. In `allowed_groups`, write "workspace" or a group\'s id, '
    "which starts with S."
)


async def diagnose(api: Api, settings: SlackConfig) -> list[Finding]:
    findings = [Finding("app token", await _app_token_fix(api))]
    groups = (group for group in settings.allowed_groups if group not in settings.COLLEAGUES)
    findings += [Finding(f"group {group}", await _group_fix(api, group)) for group in groups]
    if api.scopes is None:
        return findings
    needed = {"reactions:read"} if settings.cancel_reaction else set()
    advised = ADVISED_SCOPES - needed
    missing = [
        Finding(f"scope {scope}", f"the bot cannot {purpose}: {scope_fix(scope)}", scope in advised)
        for scope, purpose in SCOPES.items()
        if scope not in api.scopes
    ]
    return findings + (missing or [Finding("scopes")])


async def _group_fix(api: Api, group: str) -> str | None:
    try:
        api.require("usergroups:read")
        answer = await api.call("usergroups.users.list", expect={"no_such_subteam"}, usergroup=group)
    except Fatal as error:
        return str(error)
    return _NO_SUCH_GROUP if "error" in answer else None


async def _app_token_fix(api: Api) -> str | None:
    try:
        await api.socket_url()
    except ChannelError as error:
        return str(error)
    return None
