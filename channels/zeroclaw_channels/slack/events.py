"""Routes Slack's events to a listener, through Bolt."""

import asyncio
import contextlib
import html
import logging
import re
from collections.abc import AsyncIterator, Callable
from weakref import WeakValueDictionary

from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from zeroclaw_config.schema.channels import SlackConfig

from ..catch_up import CatchUp
from ..edits import EditFilter
from ..errors import ChannelError
from ..helpers import BoundedDict, Tasks
from ..inbound import Deletion, Listener, Place, Press, Rating, Sender, Stop, Thumb
from .api import Api, Json, sdk_log
from .directory import Directory
from .inbound import is_group, is_heard, place_of
from .outbound import BUTTON_PREFIX
from .payloads import Edit, Message, parse
from .translator import Translator

log = logging.getLogger(__name__)

HOLD_SECS = 2.0
"""The longest that a live message waits for missed ones. Slack wants its acknowledgement within 3 s."""
TWIN_SECS = 1.0
"""A mention comes twice: as `message`, and as an `app_mention` that may lack the files and waits so long."""
MAX_TWINS = 1000
MAX_DELETED = 2000

_THUMBS: dict[str, Thumb] = {"+1": "up", "thumbsup": "up", "-1": "down", "thumbsdown": "down"}


class Events:
    """Routes Slack's events to the listener."""

    def __init__(
        self,
        api: Api,
        settings: Callable[[], SlackConfig],
        listener: Listener,
        translator: Translator,
        catch_up: CatchUp,
        tasks: Tasks,
        directory: Directory,
    ) -> None:
        self._directory = directory
        self._api = api
        self._settings = settings
        self._listener = listener
        self._translator = translator
        self._catch_up = catch_up
        self._tasks = tasks
        self._chat_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._press_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._twins: BoundedDict[tuple[str, str, str | None], asyncio.Event] = BoundedDict(MAX_TWINS)
        self._edits = EditFilter()
        # Slack may repeat a message's event after that of its deletion.
        self._deleted: BoundedDict[tuple[str, str], None] = BoundedDict(MAX_DELETED)
        # With `authorize` given, SLACK_CLIENT_ID in the environment cannot put Bolt into its OAuth mode.
        self._app = app = AsyncApp(
            name=sdk_log.name,  # Bolt reconfigures the logger of this name
            logger=sdk_log,
            client=AsyncWebClient(base_url=api.base_url, session=api.session, retry_handlers=[]),
            authorize=_authorize,
            process_before_response=True,
            request_verification_enabled=False,
            ignoring_self_events_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        app.event(re.compile("^(message|app_mention)$"))(self._on_message)
        app.event(re.compile("^reaction_(added|removed)$"))(self._on_reaction)
        app.event("subteam_members_changed")(self._on_group_change)
        app.event("user_change")(self._on_user_change)
        app.event("agent_session_stopped")(self._on_stop_button)
        app.action(re.compile(f"^{BUTTON_PREFIX}"))(self._on_press)
        app.event(re.compile(""))(self._on_anything_else)

    async def handle(self, payload: Json) -> bool:
        """Returns whether the payload is dealt with. It is not if a listener failed, which Bolt logs."""
        response = await self._app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=payload))
        return response.status < 500

    async def _on_message(self, event: Json) -> None:
        chat = event.get("channel")
        deadline = asyncio.get_running_loop().time() + HOLD_SECS
        if not isinstance(chat, str) or not is_heard(chat, self._settings()):
            return
        if ts := _deleted_ts(event):
            await self._deliver_deletion(chat, ts, event, deadline)
            return
        is_mention = event.get("type") == "app_mention"
        is_change = event.get("subtype") == "message_changed"
        payload = _with_new_text(event) if is_change else event
        for message in filter(self._translator.may_be_for_us, parse([payload] if payload else [])):
            edit = message.edited if is_change or is_mention else None
            twin = self._twins.setdefault((chat, message.ts, edit.ts if edit else None), asyncio.Event())
            if not is_mention:
                twin.set()
            elif await _comes_soon(twin):
                return
            await self._deliver(chat, message, edit, deadline)

    async def _deliver(self, chat: str, message: Message, edit: Edit | None, deadline: float) -> None:
        async with self._in_order(place_of(chat, message, self._settings()), deadline):
            if (chat, message.ts) in self._deleted:
                return
            said = await self._translator.translate(chat, [message])
            if edit:
                said = [inbound.as_edit(float(edit.ts)) for inbound in said]
            await self._edits.deliver(self._listener, said)

    async def _deliver_deletion(self, chat: str, ts: str, event: Json, deadline: float) -> None:
        thread = (event.get("previous_message") or {}).get("thread_ts")
        async with self._in_order(Place(chat, thread, is_group(chat)), deadline):
            self._deleted[chat, ts] = None
            await self._listener.deleted(Deletion(chat, (ts,)))

    @contextlib.asynccontextmanager
    async def _in_order(self, place: Place, deadline: float) -> AsyncIterator[None]:
        """A `message` event has not been suspended yet, and the lock is fair, so a chat keeps its order."""
        async with self._chat_locks.setdefault(place.chat, asyncio.Lock()):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self._catch_up.settle(place)
            yield

    async def _on_reaction(self, event: Json) -> None:
        wanted = (self._settings().cancel_reaction or "").strip(":")
        name = str(event.get("reaction")).partition("::")[0]  # without its skin tone
        is_removed = event["type"] == "reaction_removed"
        is_on_own = event.get("item_user") in (None, self._api.user)
        match event:
            case {"user": str(user), "item": {"channel": str(chat), "ts": str(ts)}} if user != self._api.user:
                if name == wanted and not is_removed:
                    self._listener.stop(Stop(chat, Sender(user), message_id=ts))
                if name in _THUMBS and is_on_own:
                    async with self._chat_locks.setdefault(chat, asyncio.Lock()):
                        await self._listener.rated(Rating(chat, ts, Sender(user), _THUMBS[name], is_removed))

    async def _on_group_change(self, event: Json) -> None:
        if event.get("subteam_id") in self._settings().allowed_groups:
            for user in (*(event.get("added_users") or ()), *(event.get("removed_users") or ())):
                self._listener.groups_changed(user)

    async def _on_user_change(self, event: Json) -> None:
        match event:
            case {"user": {"id": str(user)} as found}:
                self._directory.note_profile(user, dict(found))
                if self._settings().allowed_groups:
                    self._listener.groups_changed(user)

    async def _on_stop_button(self, event: Json) -> None:
        match event:
            case {"user": str(user), "channel": str(chat)}:
                self._listener.stop(Stop(chat, Sender(user), thread=event.get("thread_ts")))

    async def _on_press(self, ack: AsyncAck, body: Json, action: Json) -> None:
        await ack()
        user = body["user"]
        chat = body["channel"]["id"]
        lookup = self._tasks.spawn(self._directory.names([user["id"]]))
        # The first press decides, so a later one must not pass it while it waits for a name.
        async with self._press_locks.setdefault(chat, asyncio.Lock()):
            names = await lookup
        sender = Sender(user["id"], names[user["id"]] or user.get("name") or user.get("username") or "")
        message = body.get("message") or {}
        thread = message.get("thread_ts") if message.get("thread_ts") != message.get("ts") else None
        place = Place(chat, thread, is_group(chat))
        if refusal := self._listener.press(Press(sender, action.get("value", ""), place)):
            self._tasks.spawn(self._post_ephemeral(body, refusal))

    async def _on_anything_else(self) -> None:
        """Acknowledged, so that Slack does not send it again."""

    async def _post_ephemeral(self, press: Json, text: str) -> None:
        try:
            await self._api.call(
                "chat.postEphemeral",
                channel=press["channel"]["id"],
                user=press["user"]["id"],
                thread_ts=press.get("message", {}).get("thread_ts"),
                text=html.escape(text, quote=False),
            )
        except ChannelError as error:
            log.debug("could not say why a press did not count: %s", error)


def _deleted_ts(event: Json) -> str | None:
    """A thread's opener is not removed, but changed into a tombstone."""
    match event:
        case {"subtype": "message_deleted", "deleted_ts": str(ts)}:
            return ts
        case {"subtype": "message_changed", "message": {"subtype": "tombstone", "ts": str(ts)}}:
            return ts
    return None


def _with_new_text(change: Json) -> Json | None:
    """The changed message, if its author edited it. A link's preview and a new reply change it too."""
    message = change.get("message") or {}
    before = change.get("previous_message") or {}
    return message if message.get("edited") and message.get("text") != before.get("text") else None


async def _comes_soon(event: asyncio.Event) -> bool:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), TWIN_SECS)
    return event.is_set()


async def _authorize() -> AuthorizeResult:
    """Bolt only routes, so it needs no token."""
    return AuthorizeResult(enterprise_id=None, team_id=None)
