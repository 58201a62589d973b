"""What is known of people. A name is a courtesy: a message never fails for want of one, or waits long."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

from zeroclaw_config.schema.channels import RateLimit

from ..errors import ChannelError, RateLimited, StillInFlight, Uncertain
from ..helpers import BoundedDict, Tasks
from .api import Api, Json, field
from .limits import Pace

log = logging.getLogger(__name__)

MAX_PEOPLE = 5000
PATIENCE_SECS = 0.3
FRESH_SECS = 6 * 3600.0
RETRY_SECS = 60.0
_RATE = RateLimit(calls=100, seconds=60, burst=20)


@dataclass(frozen=True, slots=True)
class _Profile:
    name: str = ""
    is_bot: bool | None = None
    """None until Slack has said."""
    stale_at: float = 0.0
    zone: str | None = None


def name_of(user: Json) -> str:
    profile = user.get("profile") or {}
    return str(profile.get("display_name") or profile.get("real_name") or user.get("name") or "")


class Directory:
    """What is known of users and channels, asked for when it is missing."""

    def __init__(self, api: Api, tasks: Tasks) -> None:
        self._api = api
        self._tasks = tasks
        self.pace = Pace(lambda: _RATE)
        self._now = asyncio.get_running_loop().time
        self._profiles: BoundedDict[str, _Profile] = BoundedDict(MAX_PEOPLE)
        self._teams: BoundedDict[str, str] = BoundedDict(MAX_PEOPLE)
        self._direct_chats: BoundedDict[str, str] = BoundedDict(MAX_PEOPLE)
        self._asking: dict[str, asyncio.Task[None]] = {}

    async def names(self, users: Iterable[str]) -> dict[str, str]:
        """The names that are known or found in time. A late answer serves the next message."""
        wanted = [user for user in dict.fromkeys(users) if user]
        for user in wanted:
            self._refresh(user)
        if new := [
            self._asking[user] for user in wanted if user in self._asking and user not in self._profiles
        ]:
            await asyncio.wait(new, timeout=PATIENCE_SECS)
        for user in wanted:
            self._profiles.setdefault(user, _Profile())  # nobody is waited for twice
        return {user: self._profile(user).name for user in wanted}

    async def is_person(self, user: str) -> bool:
        """False for an app's own user, and if Slack does not say."""
        self._refresh(user)
        if self._profile(user).is_bot is None and user in self._asking:
            await asyncio.wait([self._asking[user]])
        is_bot = self._profile(user).is_bot
        if is_bot is None:
            log.warning(
                "ignored a post that %s made through an app: Slack does not say if it is a person", user
            )
        return is_bot is False

    def zone(self, user: str) -> str | None:
        """As the look-up of their name found it."""
        return self._profile(user).zone

    def note_profile(self, user: str, found: Json) -> None:
        stale_at = self._now() + FRESH_SECS
        self._profiles[user] = _Profile(
            name_of(found), bool(found.get("is_bot")), stale_at, found.get("tz") or None
        )

    def note_team(self, user: str, team: str) -> None:
        if team:
            self._teams[user] = team

    def team(self, user: str) -> str:
        """The user's workspace, which in a shared channel may not be the bot's."""
        return self._teams.get(user, self._api.team)

    def note_direct_chat(self, user: str, chat: str) -> None:
        self._direct_chats[user] = chat

    async def direct_chat(self, user: str) -> str:
        if user not in self._direct_chats:
            answer = await self._api.call("conversations.open", users=user)
            self._direct_chats[user] = field(answer.get("channel") or {}, "id")
        return self._direct_chats[user]

    def _profile(self, user: str) -> _Profile:
        return self._profiles.get(user) or _Profile()

    def _refresh(self, user: str) -> None:
        if self._profile(user).stale_at < self._now() and user not in self._asking and self.pace.try_take():
            self._asking[user] = self._tasks.spawn(self._ask(user))

    async def _ask(self, user: str) -> None:
        try:
            person = (await self._look_up(user)).get("user") or {}
        except ChannelError as error:
            log.debug("no name for %s: %s", user, error)
            if isinstance(error, RateLimited):
                self.pace.pause(error.seconds)
            self._profiles[user] = replace(self._profile(user), stale_at=self._now() + RETRY_SECS)
        else:
            self.note_profile(user, person)
        finally:
            del self._asking[user]

    async def _look_up(self, user: str) -> Json:
        """A lost connection gets a second try, since a post through an app is ignored without the answer."""
        try:
            return await self._api.call("users.info", user=user)
        except StillInFlight:
            raise
        except Uncertain:
            return await self._api.call("users.info", user=user)
