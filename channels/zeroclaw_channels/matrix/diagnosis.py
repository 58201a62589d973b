"""What `zeroclaw doctor` checks on a homeserver. It changes nothing there."""

from collections.abc import Sequence
from urllib.parse import quote

from zeroclaw_config.schema.channels import MatrixConfig

from ..channel import Finding
from ..errors import Fatal
from . import cross_signing
from .api import Api
from .directory import Directory
from .encryption import own_device, query_keys
from .limits import EVENTS


async def diagnose(api: Api, directory: Directory, settings: MatrixConfig) -> Sequence[Finding]:
    joined = await directory.joined()
    invite = f"The bot is in no such room. Invite {api.user_id} there, or correct the id in `allowed_groups`."
    return (
        Finding("rooms", _rooms_fix(api, joined, settings), is_advice=True),
        *(Finding(f"group {room}", None if room in joined else invite) for room in settings.allowed_groups),
        Finding("encryption", await _encryption_fix(api, settings), is_advice=True),
        Finding("rate limit", _rate_limit_fix(api, settings), is_advice=True),
    )


def _rooms_fix(api: Api, joined: Sequence[str], settings: MatrixConfig) -> str | None:
    missing = [room_id for room_id in settings.allowed_rooms if room_id not in joined]
    if joined and not missing:
        return None
    where = ", ".join(missing) or "a room or a direct chat"
    return f"Start the bot, and invite {api.user_id} to {where} as a user whom it admits."


async def _encryption_fix(api: Api, settings: MatrixConfig) -> str | None:
    if recovery_key := settings.recovery_key.get_secret_value():
        try:
            await cross_signing.recover(api, recovery_key)
        except Fatal as error:
            return f"{error}."
    keys = await query_keys(api, [api.user_id])
    if own_device(api, keys) and not cross_signing.is_signed(api, keys):
        return (
            "The token's device is not cross-signed, so strict clients will not talk to it. If a chat app "
            "made the token, set `user_id` and `password` in its place. Otherwise set `recovery_key`."
        )
    return None


def _rate_limit_fix(api: Api, settings: MatrixConfig) -> str | None:
    if EVENTS in settings.rate_limits:
        return None
    return (
        "The bot keeps to Synapse's default of 10 events and then one in 5 s, so drafts grow in steps of "
        '5 s or more. To lift that, a server admin posts {"messages_per_second": 0, "burst_count": 0} to '
        f"/_synapse/admin/v1/users/{quote(api.user_id, safe='@:')}/override_ratelimit. Then set "
        f"rate_limits.{EVENTS} = {{ calls = 20, burst = 40 }} for this bot."
    )
