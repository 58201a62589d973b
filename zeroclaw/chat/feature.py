"""How a feature joins the core, and what it may see of it."""

import asyncio
from collections.abc import Collection, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from sqlalchemy import Connection

from zeroclaw_channels import Channel, Inbound, Ledger, Place, Sender
from zeroclaw_channels.chats import Chats
from zeroclaw_channels.inbound import Rating
from zeroclaw_config.ids import BotId
from zeroclaw_config.plan import BotPlan

from ..agent.agent import Agent
from ..agent.meter import Meter, Refusal
from ..core.caller import Caller
from ..core.conversation import Snapshot, Span
from ..core.ids import PersonId
from ..core.parts import MessagePart, UserInput
from ..core.request import TurnRequest
from ..core.retraction import Retraction
from ..tools.contract import GuardedTool
from ..tools.toolset import ToolsetContext
from .commands.spec import CommandSpec
from .other_chats import OtherChats
from .trace import LiveTurn, TurnTrace, TurnWatcher

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

T = TypeVar("T")


class Feature:
    """Something that the bot does besides answering a message. Each method does nothing by default.

    A method with `db` runs in a thread, inside a transaction of the core's, and must be safe to run twice.
    Those are called even while the config has the feature switched off, since its rows are still there.
    """

    commands: Sequence[CommandSpec] = ()

    # In a turn

    def tools(self, toolset: ToolsetContext) -> Iterable[GuardedTool]:
        """It is called for each request to a model and each check, so it only builds the tools."""
        return ()

    async def prompt_section(self, conversation: Snapshot, caller: Caller) -> str:
        """Goes at the end of the system prompt."""
        return ""

    async def question_parts(
        self, conversation: Snapshot, caller: Caller, question: UserInput
    ) -> Sequence[MessagePart]:
        """Go before the turn's question, and stay in the history with it."""
        return ()

    def meter(self, trace: TurnTrace) -> Meter | None:
        """What counts and limits the turn's requests."""
        return None

    async def refuse_model(self, agent: Agent, provider: str, model: str) -> Refusal | None:
        """Why `/model` may not choose this one."""
        return None

    def watch_turn(self, trace: TurnTrace) -> TurnWatcher | None:
        return None

    def note_overflow(self, bot: BotId, request: TurnRequest) -> None:
        """The request gets no turn, because too many wait. It must return at once."""

    def record_drop(self, db: Connection, request: TurnRequest, why: str) -> None:
        """A stored request gets no turn."""

    def record_redelivery(self, db: Connection, turn: str, arrived: bool) -> None:
        """A restart or a new token has finished the reply of this turn."""

    def record_answer(self, db: Connection, bot: BotId, ledger: Ledger) -> None:
        """A reply has ended up in these messages. If it is a turn's, the ledger has the turn's id."""

    # When a message comes or goes, whether or not it is for the bot

    async def overhear(self, bot: "RunningBot", messages: Sequence[Inbound]) -> None:
        """These were said, or edited, in groups. They are acknowledged once this returns."""

    def forget_overheard(self, bot: BotId, person: PersonId) -> None:
        """Drop what is held in memory of this person's words. `forget` may run in another process."""

    def retract(self, db: Connection, bot: BotId, retraction: Retraction) -> None:
        """Apply a deletion or an edit to what it keeps of the messages themselves."""

    async def rated(self, bot: BotId, rating: Rating, live_turn: str | None) -> None:
        """The sender is admitted. `live_turn` is the turn whose answer is still going into that message."""

    # In a daemon

    def equip(self, channel: Channel[Any]) -> None:
        """A bot is about to log in through this channel."""

    def routes(self, bots: "RunningBots") -> Iterable["RouteDef"]:
        """What it serves on the gateway."""
        return ()

    async def run(self, bots: "RunningBots") -> None:
        """Its background work, which is cancelled when the daemon stops."""

    async def prune(self, now: float) -> None:
        """Delete what is too old."""

    # When a person is forgotten or links their accounts, and when a group gets a new id

    def count_personal_data(self, db: Connection, person: PersonId) -> Mapping[str, int]:
        """How many there are of each thing that `forget` removes, by its name in the plural."""
        return {}

    def forget(self, db: Connection, person: PersonId) -> None:
        """Remove what it keeps of the person."""

    def forget_turns(self, db: Connection, erased: Collection[str], reworded: Collection[str]) -> None:
        """Remove what it took from these turns, which have lost messages or parts of messages."""

    def forget_conversation(self, db: Connection, span: Span) -> None:
        """Remove its own copy of a conversation that the operator deletes."""

    def link(self, db: Connection, account: PersonId, holder: PersonId) -> None:
        """Put under `holder` what the two accounts are to share, and lose nothing."""

    def unlink(self, db: Connection, account: PersonId, holder: PersonId) -> None:
        """Give back what `account` is to keep."""

    def move_group(self, db: Connection, bot: BotId, old_chat: str, new_chat: str) -> None:
        """Follow a group that the platform has given a new id."""


@dataclass(frozen=True, slots=True)
class BotStatus:
    """How a bot is doing, as `/health` gives it."""

    state: Literal["connecting", "receiving", "stopped"] = "stopped"
    problem: str | None = None
    """Why it is not receiving, or what it must do without although it is."""
    live_turns: int = 0
    queued_messages: int = 0
    waiting_calls: int = 0


class RunningBot(Protocol):
    """What a feature may do with one bot. `Bot` says what each member means."""

    @property
    def plan(self) -> BotPlan: ...

    @property
    def accepting(self) -> bool: ...

    @property
    def owners(self) -> list[PersonId]: ...

    @property
    def account(self) -> str: ...

    @property
    def chats(self) -> Chats | None: ...

    def other_chats(self, caller: Caller) -> OtherChats: ...

    def is_secret(self, text: str) -> bool: ...

    def ignores(self, sender: Sender) -> bool: ...

    def live_turns(self) -> list[LiveTurn]: ...

    def stop_turn(self, turn_id: str) -> None: ...

    def agent(self, name: str | None = None) -> Agent: ...

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]: ...

    async def submit(self, requests: Sequence[TurnRequest]) -> int: ...

    async def run_without_chat(self, request: TurnRequest, stored_as: BotId) -> bool: ...

    async def private_place(self, person: PersonId) -> Place: ...

    async def tell(self, person: PersonId, text: str) -> bool: ...

    def forget_overheard(self, person: PersonId) -> None: ...


class RunningBots(Protocol):
    """A read-only view of what a daemon runs."""

    @property
    def agents(self) -> Mapping[str, Agent]: ...

    @property
    def is_shared(self) -> bool:
        """Whether other daemons may use the same database."""

    @property
    def is_config_refused(self) -> bool:
        """Whether the last reload failed."""

    def ready(self) -> Sequence[RunningBot]:
        """Those that have taken up what their last run left, and can be given requests."""

    def statuses(self, with_absent: bool = False) -> Mapping[BotId, BotStatus]:
        """`with_absent` adds the bots that this daemon should run, but has no connection for just now."""

    async def next_reload(self) -> None:
        """Returns when new settings are in force."""
