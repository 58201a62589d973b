"""Serves the chat routes while a web bot is configured. Until then, their code is not imported."""

import pkgutil
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from zeroclaw_channels import Channel
from zeroclaw_channels.web.sessions import ONE_OFF, Session
from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId

from ...chat.feature import Feature, RunningBots
from ...chat.trace import TurnTrace, TurnWatcher
from ...core.conversation import Span
from ...core.ids import PersonId
from ...core.redact import Redactor
from ...core.request import TurnRequest
from ...store import Store
from ...store.database import count_rows
from ...store.schema.web import web_messages, web_tokens

if TYPE_CHECKING:
    from aiohttp import web

    from .gate import Gate
    from .site import WebSite

ONE_OFF_SECS = 8 * 86400
"""Longer than the inbox recognises a repeat."""

ROUTES = {
    "POST /pair": "zeroclaw_api:pair",
    "POST /webhook": "zeroclaw_api:webhook",
    "GET /api/sessions": "zeroclaw_api:sessions",
    "GET /api/sessions/{session}/messages": "zeroclaw_api:messages",
    "POST /api/sessions/{session}/abort": "zeroclaw_api:abort",
    "DELETE /api/sessions/{session}": "zeroclaw_api:delete",
    "GET /ws/chat": "socket:chat",
    "GET /v1/models": "openai_api:models",
    "POST /v1/chat/completions": "openai_api:completions",
    "GET /chat": "page:redirect",
    "GET /chat/": "page:asset",
    r"GET /chat/{name:chat\.(?:js|css)}": "page:asset",
    "GET /chat/events": "page:events",
    "GET /chat/sessions/{session}": "page:screen",
    "POST /chat/sessions/{session}": "page:say",
    "POST /chat/sessions/{session}/press": "page:press",
    "GET /chat/files/{id}": "page:download",
    "POST /chat/sign-out": "page:sign_out",
}


class WebFeature(Feature):
    """The server's side of the platform `web`."""

    def __init__(self, store: Store, settings: Callable[[], Settings], redact: Redactor) -> None:
        self._store = store
        self._settings = settings
        self._redact = redact
        self._sites: dict[BotId, WebSite] = {}

    def equip(self, channel: Channel[Any]) -> None:
        if channel.name.platform != "web":
            return
        from zeroclaw_channels.web.channel import WebChannel

        from .site import WebSite

        if isinstance(channel, WebChannel):
            channel.site = self._sites.setdefault(channel.name, WebSite(self._store.database, channel.name))

    def watch_turn(self, trace: TurnTrace) -> TurnWatcher | None:
        """Work in a lane runs beside the session's own turns, and must not be mixed into their frames."""
        site = self._sites.get(trace.bot)
        if not site or trace.request.place.lane:
            return None
        from .progress import Progress

        return Progress(site, trace, self._redact)

    def note_overflow(self, bot: BotId, request: TurnRequest) -> None:
        if site := self._sites.get(bot):
            site.feeds.publish(Session.at(request.place), {"type": "dropped", "question": request.message_id})

    def routes(self, bots: RunningBots) -> Iterable["web.RouteDef"]:
        from aiohttp import web

        @cache
        def gate() -> "Gate":
            from .gate import Gate

            return Gate(self._store, self._settings, bots, self._sites)

        def serving(handler: str) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
            async def serve(request: web.Request) -> web.StreamResponse:
                if all(name.platform != "web" for name in self._settings().bots):
                    raise web.HTTPNotFound(text="There is no web bot. Add [channels.web.main] to have one.")
                from .server import handle

                route = partial(pkgutil.resolve_name(f"{__package__}.{handler}"), gate())
                return await handle(route, request, self._settings().config.gateway.public_url)

            return serve

        lines = ((*line.split(), handler) for line, handler in ROUTES.items())
        return [web.route(method, path, serving(handler)) for method, path, handler in lines]

    async def prune(self, now: float) -> None:
        ttl_secs = self._settings().config.channels.session_ttl_hours * 3600
        await self._store.database.run(partial(_prune, now=now, ttl_secs=ttl_secs))

    def count_personal_data(self, db: Connection, person: PersonId) -> Mapping[str, int]:
        if person.platform != "web":
            return {}
        tables = {"web messages": web_messages, "web tokens": web_tokens}
        return {name: count_rows(db, table, table.c.person == person) for name, table in tables.items()}

    def forget(self, db: Connection, person: PersonId) -> None:
        for table in (web_messages, web_tokens):
            db.execute(table.delete().filter_by(person=person))

    def forget_conversation(self, db: Connection, span: Span) -> None:
        if span.bot.platform == "web" and not span.place.lane:
            from .records import Records

            Records(self._store.database, span.bot).delete_span(db, span)


def _prune(db: Connection, now: float, ttl_secs: float) -> None:
    is_one_off = web_messages.c.session.startswith(ONE_OFF)
    db.execute(web_messages.delete().where(is_one_off, web_messages.c.at < now - ONE_OFF_SECS))
    if ttl_secs:
        db.execute(web_messages.delete().where(web_messages.c.at < now - ttl_secs))
    db.execute(web_tokens.delete().where(web_tokens.c.expires_at < now))
