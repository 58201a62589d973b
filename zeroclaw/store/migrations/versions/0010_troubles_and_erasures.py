"""The troubles that each daemon sees, and the people whom a bot must still drop from its memory."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "troubles",
        Column("cause", Text, primary_key=True),
        Column("daemon", Text, primary_key=True),
        Column("trouble", Text, nullable=False),
        Column("renewed_at", Double, nullable=False),
    )
    # An alert without a trouble would count as over. These concern no agent, so nobody else is told.
    op.execute(
        "INSERT INTO troubles (cause, daemon, trouble, renewed_at) "
        """SELECT DISTINCT cause, '', '{"text": "", "agents": []}', 0 FROM alerts"""
    )
    op.create_table(
        "pending_erasures",
        Column("bot", Text, primary_key=True),
        Column("user_id", Text, primary_key=True),
    )
