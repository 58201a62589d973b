"""Who a request is from. It limits guessing, and exchanges one-time codes for tokens."""

import asyncio
import hmac
import time
from collections.abc import Callable, Mapping

from aiohttp import web

from zeroclaw_channels import Sender
from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId
from zeroclaw_config.plan import BotPlan, token_holders
from zeroclaw_config.web_users import OPERATOR, digest

from ...chat.feature import RunningBots
from ...core.sliding_window import SlidingWindow
from ...store import Store
from .limits import OpenRequests
from .site import WebSite
from .tokens import Holder, Tokens, new_token
from .visitor import Visitor
from .wire import Refused

TOKEN_WINDOW_SECS = 60
MAX_WRONG_TOKENS = 10
CODE_WINDOW_SECS = 300
MAX_WRONG_CODES = 5
MAX_WRONG_CODES_OF_ALL = 25
"""A code has only six digits, so many addresses together must not get far either."""
START_SECS = 5
"""How long a request waits for a bot that is starting."""
ADMISSION_SECS = 1
"""A running bot learns of an admission within this."""


class Gate:
    """Turns a request into a `Visitor`, or refuses it."""

    def __init__(
        self,
        store: Store,
        settings: Callable[[], Settings],
        bots: RunningBots,
        sites: Mapping[BotId, WebSite],
    ) -> None:
        self.open_requests = OpenRequests()
        self._admissions = store.admissions
        self._tokens = Tokens(store.database)
        self._settings = settings
        self._bots = bots
        self._sites = sites
        self._wrong_tokens = SlidingWindow(TOKEN_WINDOW_SECS)
        self._wrong_codes = SlidingWindow(CODE_WINDOW_SECS)
        self._guessing = asyncio.Lock()  # so that guesses made at once are all counted

    @property
    def keeps_sessions(self) -> bool:
        return self._settings().config.channels.session_persistence

    async def agents(self, request: web.Request) -> dict[str, Holder]:
        """Those that the request's token may talk to."""
        if not (token := _token_of(request)):
            raise Refused(401, "Send a token, as `Authorization: Bearer TOKEN`.")
        async with self._guessing:
            if self._wrong_tokens.count(request.remote, time.monotonic()) >= MAX_WRONG_TOKENS:
                raise Refused(429, "Too many wrong tokens came from this address.", TOKEN_WINDOW_SECS)
            if not (holders := await self._holders(token)):
                self._wrong_tokens.add(request.remote, time.monotonic())
                raise Refused(401, "This token is not valid. Get a new one with `zeroclaw channel pair`.")
        return holders

    async def visitor(self, request: web.Request, agent: str | None = None) -> Visitor:
        """At the bot of that agent, or of the one in the address, or else at the token's first."""
        holders = await self.agents(request)
        agent = agent or request.query.get("agent") or next(iter(holders))
        if agent not in holders:
            raise Refused(400, f"This token has no such agent. It has: {', '.join(holders)}.")
        return await self._arrive(*holders[agent])

    async def still_admits(self, request: web.Request, visitor: Visitor) -> bool:
        """For a connection that stays open, since its token can be revoked and its bot can move."""
        holders = await self._holders(_token_of(request))
        is_here = visitor.bot in self._bots.ready() and not visitor.bot.ignores(Sender(visitor.user))
        return is_here and (visitor.bot.plan.name, visitor.user) in holders.values()

    async def pair(self, request: web.Request) -> str:
        """A token for the request's code. Its holder becomes a member."""
        token = new_token()
        async with self._guessing:
            now = time.monotonic()
            wrong = self._wrong_codes
            if (
                wrong.count(request.remote, now) >= MAX_WRONG_CODES
                or wrong.count("", now) >= MAX_WRONG_CODES_OF_ALL
            ):
                raise Refused(429, "There were too many wrong codes. Try again later.", CODE_WINDOW_SECS)
            holder = await self._tokens.redeem(request.headers.get("X-Pairing-Code", ""), token, time.time())
            plan = self._settings().bots.get(holder[0]) if holder else None
            if not (holder and plan):
                wrong.add(request.remote, now)
                wrong.add("", now)
                raise Refused(403, "This code is wrong, used or too old. Run `zeroclaw channel pair NAME`.")
        if not await self._is_member(plan, holder[1]):
            await self._tokens.revoke_others(*holder, token)  # from before they were let out
            await self._admissions.admit(*holder, invited_by=OPERATOR)
            await asyncio.sleep(ADMISSION_SECS)
        return token

    async def sign_out(self, request: web.Request) -> None:
        await self.agents(request)
        await self._tokens.revoke(_token_of(request))

    async def _holders(self, token: str) -> dict[str, Holder]:
        settings = self._settings()
        offered = digest(token)
        holders: dict[str, Holder] = {}
        for plan in settings.bots.values():
            for known, user in token_holders(settings.config, plan.settings).items():
                if hmac.compare_digest(known, offered):
                    holders.setdefault(plan.agent, (plan.name, user))
        if not holders and (holder := await self._tokens.holder(token)):
            paired = settings.bots.get(holder[0])
            if paired and await self._is_member(paired, holder[1]):
                holders[paired.agent] = holder
        return holders

    async def _is_member(self, plan: BotPlan, user: str) -> bool:
        return user in plan.admitted or user in await self._admissions.admitted(plan.name)

    async def _arrive(self, name: BotId, user: str) -> Visitor:
        deadline = time.monotonic() + START_SECS
        while name in self._bots.statuses() and time.monotonic() < deadline:
            bot = next((bot for bot in self._bots.ready() if bot.plan.name == name), None)
            site = self._sites.get(name)
            if bot and site and site.listener and self._bots.statuses()[name].state == "receiving":
                if bot.ignores(Sender(user)):
                    raise Refused(403, "You are not admitted to this bot.")
                return Visitor(user, bot, site, site.listener)
            await asyncio.sleep(0.05)
        where = f"Use the daemon whose /health lists {name}." if self._bots.is_shared else "It is starting."
        raise Refused(503, f"This daemon does not run {name} just now. {where}", retry_after=2)


def _token_of(request: web.Request) -> str:
    """A browser cannot give a socket a header, so a socket has two more ways."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    if request.path != "/ws/chat":
        return ""
    offers = (offer.strip() for offer in request.headers.get("Sec-WebSocket-Protocol", "").split(","))
    tokens = (offer.removeprefix("bearer.") for offer in offers if offer.startswith("bearer."))
    return next(tokens, request.query.get("token", "")).strip()
