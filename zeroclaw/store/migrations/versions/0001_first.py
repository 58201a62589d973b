"""The first format."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = BigInteger().with_variant(Integer, "sqlite")
    op.create_table("bots", Column("name", Text, primary_key=True), Column("account", Text, nullable=False))
    op.create_table("owners", Column("bot", Text, primary_key=True), Column("daemon", Text, nullable=False))
    op.create_table(
        "admissions", Column("bot", Text, primary_key=True), Column("user_id", Text, primary_key=True)
    )
    op.create_table(
        "inbox",
        Column("id", serial, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("bot", "key", "receipt")),
        *(Column(name, Text) for name in ("body", "turn")),
        Column("attempts", Integer, nullable=False),
        Column("received_at", Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("inbox_identity", "inbox", ["bot", "key"], unique=True)
    op.create_index("inbox_turn", "inbox", ["turn"])
    op.create_table(
        "cursors",
        *(Column(name, Text, primary_key=True) for name in ("bot", "place")),
        Column("message_id", Text, nullable=False),
        Column("updated_at", Double, nullable=False),
    )
    op.create_table(
        "replies",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("bot", "ledger")),
        Column("final", Text),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "conversations",
        Column("id", serial, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("bot", "place", "memory")),
        *(Column(name, Text) for name in ("model", "thinking")),
        Column("updated_at", Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("conversations_place", "conversations", ["bot", "place"])
    op.create_table(
        "messages",
        Column("conversation", BigInteger, primary_key=True),
        Column("seq", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("turn", "body")),
        Column("withdrawn", Boolean, nullable=False),
    )
    op.create_table("running_calls", *(Column(name, Text, primary_key=True) for name in ("turn", "call_id")))
    op.create_table(
        "spending",
        Column("agent", Text, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("tokens", BigInteger, nullable=False),
    )
