"""The tables that answering a message needs.

Values are JSON text, and keys come from `keys.py`. Times are Unix seconds.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
    text,
)

from .columns import BOT, PERSON, SCOPE, USER

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

# The platform account that each bot's state belongs to.
bots = Table(
    "bots",
    metadata,
    Column("name", BOT, primary_key=True),
    Column("account", Text, nullable=False),
)

# The daemon that runs each bot, where several share the database. An orderly stop removes the row.
owners = Table(
    "owners",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("daemon", Text, nullable=False),
)

# Users who were admitted with /bind, or whom an owner invited with a button.
admissions = Table(
    "admissions",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("user_id", USER, primary_key=True),
    Column("invited_by", USER),
)

# Users whom the platform last reported in one of these `allowed_groups`, which are a JSON list.
group_members = Table(
    "group_members",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("user_id", USER, primary_key=True),
    Column("groups", Text, nullable=False),
)

bans = Table(
    "bans",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("user_id", USER, primary_key=True),
)

# What a user has been told, and is not told again before `until`.
notices = Table(
    "notices",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("user_id", USER, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("until", Double, nullable=False),
)

# When each person was forgotten, by a digest of their id. What they said before is not read again.
forgotten = Table(
    "forgotten",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("at", Double, nullable=False),
)

# Each account that is linked to another. A holder has no row.
links = Table(
    "links",
    metadata,
    Column("person", PERSON, primary_key=True),
    Column("holder", PERSON, nullable=False),
    Index("links_holder", "holder"),
)

# The id that each listed username had when it was first seen.
usernames = Table(
    "usernames",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("username", Text, primary_key=True),
    Column("user_id", USER, nullable=False),
)

# The owner of each bot whose config names none. It is recorded, so that editing a list moves nothing.
implied_owners = Table(
    "implied_owners",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("user_id", USER, nullable=False),
)

# The person whose private folder each agent's workspace is.
workspaces = Table(
    "workspaces",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("person", PERSON, nullable=False),
)

# Nothing that was sent before an account first ran here is owed an answer.
first_starts = Table(
    "first_starts",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("at", Double, nullable=False),
)

last_turns = Table(
    "last_turns",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("place", Text, primary_key=True),
    Column("user_id", USER, primary_key=True),
    Column("turn", Text, nullable=False),
    Column("message_id", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("ledger", Text),
    Column("updated_at", Double, nullable=False),
    Index("last_turns_age", "updated_at"),
)

# An answered row loses its request, and stays for a while to recognise repeats.
inbox = Table(
    "inbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("bot", BOT, nullable=False),
    Column("key", Text, nullable=False),
    Column("receipt", Text, nullable=False),
    Column("request", Text),
    Column("turn", Text),
    Column("attempts", Integer, nullable=False),
    Column("received_at", Double, nullable=False),
    Index("inbox_identity", "bot", "key", unique=True),
    Index("inbox_turn", "turn"),
    Index("inbox_age", "received_at"),
    sqlite_autoincrement=True,
)
_waiting = Index("inbox_waiting", inbox.c.bot, inbox.c.id)


@event.listens_for(inbox, "before_create")
def _index_only_requests(_: Table, db: Connection, **__: object) -> None:
    """As an argument, `postgresql_where` would import that dialect, which takes 30 ms."""
    _waiting.dialect_kwargs[f"{db.dialect.name}_where"] = text("request IS NOT NULL")


cursors = Table(
    "cursors",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("place", Text, primary_key=True),
    Column("message_id", Text, nullable=False),
    Column("updated_at", Double, nullable=False),
)

# Replies that are not on screen yet. One without `final` is still being written by the turn of its id.
replies = Table(
    "replies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("bot", BOT, nullable=False),
    Column("ledger", Text, nullable=False),
    Column("final", Text),
    Column("created_at", Double, nullable=False),
    Column("asker", PERSON),
)

# A place's newest row is its conversation. /new adds a row.
conversations = Table(
    "conversations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("bot", BOT, nullable=False),
    Column("place", Text, nullable=False),
    Column("model", Text),
    Column("thinking", Text),
    Column("state", Text, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("scope", SCOPE),
    Index("conversations_place", "bot", "place"),
    Index("conversations_scope", "scope"),
    Index("conversations_age", "updated_at"),
    sqlite_autoincrement=True,
)

# Conversations that are gone, but whose messages are still being deleted, a few at a time.
deleted_conversations = Table(
    "deleted_conversations",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
)

# A row stands from an erasure until its traces are off the disk.
owed_purges = Table(
    "owed_purges",
    metadata,
    Column("id", Text, primary_key=True),
)

messages = Table(
    "messages",
    metadata,
    Column("conversation", BigInteger, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("turn", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("withdrawn", Boolean, nullable=False),
    Column("at", Double),
    Index("messages_turn", "conversation", "turn", "seq"),
)

# Where the parts of each message came from, so that the messages of a person or of a platform's id are found.
sources = Table(
    "sources",
    metadata,
    Column("conversation", BigInteger, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("author", PERSON),
    Column("message_id", Text),
    Index("sources_author", "author"),
    Index("sources_message", "message_id"),
)

# The images that a conversation's messages refer to.
blobs = Table(
    "blobs",
    metadata,
    Column("conversation", BigInteger, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# The journal of tool calls: a row stands from a call's start until its result is stored.
running_calls = Table(
    "running_calls",
    metadata,
    Column("turn", Text, primary_key=True),
    Column("call_id", Text, primary_key=True),
)


# People who are not admitted, and whom a bot's owners have heard of.
strangers = Table(
    "strangers",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("user_id", USER, primary_key=True),
    Column("at", Double, nullable=False),
)


citations = Table(
    "citations",
    metadata,
    Column("conversation", BigInteger, primary_key=True),
    *(Column(name, Text, primary_key=True) for name in ("turn", "tool", "chat", "message_id")),
    Column("author", PERSON, nullable=False),
    Index("citations_author", "author"),
    Index("citations_message", "message_id"),
)

timezones = Table(
    "timezones",
    metadata,
    Column("person", PERSON, primary_key=True),
    Column("zone", Text, nullable=False),
)


channel_state = Table(
    "channel_state",
    metadata,
    Column("bot", BOT, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
