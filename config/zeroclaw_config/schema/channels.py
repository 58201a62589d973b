"""`[channels]` and `[peer_groups]`: the bots, and who may talk to them."""

from typing import Annotated, ClassVar, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
)

from ..web_users import check_web_name
from .base import Fallback, HttpUrl, ProxyUrl, Table
from .operations import LongToken

StreamMode = Literal["off", "partial", "multi_message"]
Conversation = Literal["shared", "per_person"]


class RateLimit(Table):
    """A steady rate with room for a burst."""

    calls: PositiveFloat
    """This many calls…"""
    seconds: PositiveFloat = 1
    """…in this many seconds."""
    burst: PositiveInt = 1
    """How many may go at once."""


class ChatConfig(Table):
    """Keys that `[channels]` sets for every bot, and that a bot's own table overrides."""

    show_tool_calls: bool = True
    """Show a line for each tool call."""
    show_reasoning: Literal["off", "live", "folded"] = "off"
    """`live` shows reasoning until the answer begins, and `folded` keeps it."""
    ack_reactions: bool = True
    """React to a message when its turn starts and ends."""
    busy_mode: Literal["queue", "steer", "interrupt"] = "queue"
    """Whether the asker's next message waits, joins the running turn, or stops it."""
    debounce_ms: NonNegativeInt = 0
    """One sender's messages this close together make one turn."""
    messages_per_minute: NonNegativeInt = 30
    """For each guest. 0 is no limit."""
    catch_up_secs: NonNegativeInt = 86400
    """An older missed message gets a notice, and no answer. 0 searches for none."""


class ChatOverride(Table):
    """Settings for one chat, thread or topic. A thread takes what it does not set from its chat."""

    enabled: bool | None = None
    """When false, the bot hears nothing there."""
    agent: str | None = None
    """Who answers there."""
    instructions: str | None = None
    """Added to the system prompt."""
    mention_only: bool | None = None
    """Overrides the bot's."""
    conversation: Conversation | None = None
    """Overrides the bot's."""


class ChannelConfig(ChatConfig):
    """Keys that a bot has on every platform."""

    CONNECTION: ClassVar[frozenset[str]] = frozenset({"bot_token", "app_token", "api_base_url", "proxy_url"})
    LIMITS: ClassVar[tuple[str, ...]] = ()
    COLLEAGUES: ClassVar[tuple[str, ...]] = ()
    ADDRESS_KEY: ClassVar[str] = "api_base_url"

    enabled: bool = True
    """Whether it runs."""
    allowed_users: tuple[str, ...] = ()
    """The members' ids. `"*"` admits everybody else as a guest."""
    allowed_groups: tuple[str, ...] = ()
    """Groups whose people are members."""
    owners: tuple[str, ...] = ()
    """The owners' ids. They are admitted too."""
    direct_messages: Literal["everybody", "members", "off"] = "everybody"
    """Which of the admitted may write in private. Owners always may."""
    conversation: Conversation = "shared"
    """`per_person` gives each person in a group their own history and queue."""
    mention_only: bool = True
    """In groups, answer only when mentioned or replied to."""
    context_messages: int = Field(0, ge=0, le=200)
    """When mentioned in a group, the bot reads up to this many messages that it has missed."""
    chats: dict[str, ChatOverride] = Field(default_factory=dict)
    """Settings for single chats."""
    stop_button: bool = True
    """Give a draft a Stop button after 3 seconds."""
    draft_update_interval_ms: NonNegativeInt = 1000
    """The least time between edits."""
    interrupt_on_new_message: bool = False
    """Short for `busy_mode = "interrupt"`."""
    approval_timeout_secs: PositiveFloat = 300
    """How long an approval or a question waits."""
    excluded_tools: tuple[str, ...] = ()
    """Tools that this bot never offers."""
    proxy_url: ProxyUrl | None = None
    """An HTTP or SOCKS5 proxy."""
    rate_limits: dict[str, RateLimit] = Field(default_factory=dict)
    """Replacements for the platform's limits."""

    @property
    def streaming(self) -> StreamMode:
        """How a reply reaches the chat."""
        return "partial"

    @property
    def paragraph_pause_secs(self) -> float:
        """The pause between messages, where each paragraph is one."""
        return 0

    @property
    def archive_secs(self) -> float:
        """How long groups' messages are kept, on a platform that has no history to ask for."""
        return 0

    @property
    def servers(self) -> tuple[str, ...]:
        """If there are any, a guest may write in private only if they are in one."""
        return ()


class StreamModeConfig(ChannelConfig):
    """Keys of the platforms that can also send a message for each paragraph."""

    stream_mode: StreamMode = "partial"
    """`partial` edits a draft, `multi_message` sends each paragraph, and `off` only the finished reply."""
    multi_message_delay_ms: NonNegativeInt = 800
    """The pause between paragraphs."""

    @property
    def streaming(self) -> StreamMode:
        return self.stream_mode

    @property
    def paragraph_pause_secs(self) -> float:
        return self.multi_message_delay_ms / 1000


class TelegramConfig(StreamModeConfig):
    """`[channels.telegram.<alias>]`."""

    LIMITS = ("chat", "group", "bot", "draft", "reaction")

    bot_token: SecretStr
    """From @BotFather."""
    api_base_url: HttpUrl = "https://api.telegram.org"
    """The Bot API. A server in `--local` mode gives no attachments."""
    native_drafts: bool = False
    """Stream private chats in Telegram's own preview. Some clients are reported to block sending
    meanwhile."""
    approval_timeout_secs: PositiveFloat = 120
    """How long an approval or a question waits."""
    archive_hours: NonNegativeFloat = 0
    """How long groups' messages are stored for `chat_read`."""

    @property
    def archive_secs(self) -> float:
        return self.archive_hours * 3600


class DiscordConfig(StreamModeConfig):
    """`[channels.discord.<alias>]`."""

    LIMITS = ("send", "edit", "delete", "reaction", "bot")

    bot_token: SecretStr
    """From the Developer Portal."""
    api_base_url: HttpUrl = "https://discord.com/api/v10"
    """Must be the same for all Discord bots."""
    guild_ids: tuple[str, ...] = ()
    """If set, the only servers to listen in. A guest must be in one to write in private."""
    channel_ids: tuple[str, ...] = ()
    """If set, the only server channels to listen in."""
    auto_thread: bool = False
    """Answer in a new thread, where no further mention is needed."""
    listen_to_bots: bool = False
    """Also hear admitted bots."""

    @property
    def servers(self) -> tuple[str, ...]:
        return self.guild_ids


class SlackConfig(ChannelConfig):
    """`[channels.slack.<alias>]`."""

    LIMITS = ("post", "workspace_post", "update", "delete", "start", "append", "stop", "reaction", "status")
    COLLEAGUES = ("workspace",)

    bot_token: SecretStr
    """The `xoxb-` token."""
    app_token: SecretStr
    """The `xapp-` token."""
    api_base_url: HttpUrl = "https://slack.com/api/"
    """The Web API."""
    stream_drafts: bool = True
    """When false, only the finished reply is sent."""
    native_drafts: bool = False
    """In threads, use Slack's own streams, which have a separate rate limit."""
    draft_update_interval_ms: NonNegativeInt = 1200
    """The least time between edits."""
    channel_ids: tuple[str, ...] = ()
    """If set, the only channels to listen in. Direct messages always pass."""
    thread_replies: bool = True
    """In a channel, answer in a thread."""
    strict_mention_in_thread: bool = False
    """Require a mention even in a thread that the bot has joined."""
    thread_context_max_messages: int = Field(30, ge=0, le=50)
    """How many it reads when called into a thread."""
    cancel_reaction: str | None = None
    """The name of an emoji that stops a turn."""

    @property
    def streaming(self) -> StreamMode:
        return "partial" if self.stream_drafts else "off"


def _check_room_id(room: str) -> str:
    if not room.startswith("!"):
        raise ValueError("must be the id of a room, which starts with !. Clients show it in its settings")
    return room


class MatrixConfig(StreamModeConfig):
    """`[channels.matrix.<alias>]`."""

    CONNECTION = frozenset({"homeserver", "access_token", "user_id", "password", "recovery_key", "proxy_url"})
    LIMITS = ("events",)
    ADDRESS_KEY = "homeserver"
    IF_FAULTY = Fallback("disable", "Until then, {name} is off")

    homeserver: HttpUrl = ""
    """The address of the client API."""
    access_token: SecretStr = SecretStr("")
    """Replaces the password. One copied from a chat app works only in unencrypted rooms."""
    user_id: str = ""
    """The bot's account."""
    password: SecretStr = SecretStr("")
    """Its password."""
    recovery_key: SecretStr = SecretStr("")
    """Needed if a chat app has set up the account's encryption."""
    allowed_rooms: tuple[Annotated[str, AfterValidator(_check_room_id)], ...] = ()
    """If set, the ids of the only rooms to join, direct chats included."""
    reply_in_thread: bool = True
    """In a group, answer in a thread."""
    draft_update_interval_ms: NonNegativeInt = 1500
    """The least time between edits."""


class WebConfig(ChannelConfig):
    """`[channels.web.<alias>]`: the bot behind `/chat/` and the gateway's chat routes."""

    ADDRESS_KEY = ""

    tokens: dict[Annotated[str, AfterValidator(check_web_name)], LongToken] = Field(default_factory=dict)
    """Each member's token, of 16 characters or more, by their name."""
    stop_button: bool = False
    """Give a draft a Stop button after 3 seconds."""
    draft_update_interval_ms: NonNegativeInt = 150
    """The least time between edits."""


class ChannelsConfig(ChatConfig):
    """`[channels]`."""

    max_concurrent_turns: PositiveInt = 1000
    """In the whole daemon."""
    max_concurrent_per_channel: PositiveInt | None = None
    """Turns on one bot."""
    message_timeout_secs: PositiveFloat | None = None
    """A turn may take four times this, or `max_tool_iterations` times if that is fewer."""
    session_persistence: bool = True
    """When false, a restart forgets finished conversations."""
    session_ttl_hours: NonNegativeFloat = 0
    """Conversations idle for this long are deleted. 0 keeps them."""
    telegram: dict[str, TelegramConfig] = Field(default_factory=dict)
    """Telegram bots, by alias."""
    discord: dict[str, DiscordConfig] = Field(default_factory=dict)
    """Discord bots, by alias."""
    slack: dict[str, SlackConfig] = Field(default_factory=dict)
    """Slack bots, by alias."""
    matrix: dict[str, MatrixConfig] = Field(default_factory=dict)
    """Matrix bots, by alias."""
    web: dict[str, WebConfig] = Field(default_factory=dict)
    """Web bots, by alias."""


BOT_TABLES: dict[str, type[ChannelConfig]] = {
    name: get_args(field.annotation)[1]
    for name, field in ChannelsConfig.model_fields.items()
    if get_origin(field.annotation) is dict
}
"""The class of a bot's table, by the platform's name."""
OPTIONAL_PLATFORMS = tuple(name for name, table in BOT_TABLES.items() if table.IF_FAULTY)


class PeerGroup(Table):
    """`[peer_groups.<name>]`: users who are admitted."""

    channel: str
    """A platform or a bot."""
    external_peers: tuple[str, ...] = ()
    """Users to admit, as in `allowed_users`."""
    agents: tuple[str, ...] = ()
    """If set, admit them only to these agents' bots."""
    ignore: tuple[str, ...] = ()
    """Users to keep out, whatever else admits them."""
