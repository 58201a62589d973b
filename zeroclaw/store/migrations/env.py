"""Alembic's entry point. The caller brings the connection and its transaction."""

from alembic import context

from zeroclaw.store.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
