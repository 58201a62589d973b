"""How connections to SQLite and to PostgreSQL are made."""

import contextlib
import os
import socket
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event

from zeroclaw_config.extras import install_command

from .errors import StoreError

MAX_IDLE_LOG_BYTES = 8 * 2**20
"""A write-ahead log that one big transaction has grown is cut back to this."""
POSTGRES_CONNECTIONS = 4
STALLED_TRANSACTION_SECS = 4
"""Then the server ends it, or a frozen daemon's row locks would hold up the one that takes its bots."""


def sqlite(url: URL, is_read_only: bool = False) -> Engine:
    engine = create_engine(url, hide_parameters=True, connect_args={"isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # an acknowledged message outlives a power cut
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {MAX_IDLE_LOG_BYTES}")
        connection.execute(f"PRAGMA query_only = {is_read_only}")

    return engine


def postgres(url: URL) -> Engine:
    # Without these, a server that has vanished holds a thread for as long as TCP's own patience.
    patience = {
        "connect_timeout": 3,
        "tcp_user_timeout": 5000,
        "keepalives_idle": 5,
        "keepalives_interval": 1,
    }
    defaults = patience | {"application_name": "zeroclaw", "target_session_attrs": "read-write"}
    options = {key: value for key, value in defaults.items() if key not in url.query}
    try:
        engine = create_engine(
            url, hide_parameters=True, pool_size=POSTGRES_CONNECTIONS + 1, connect_args=options
        )
    except ImportError:
        raise StoreError(f"PostgreSQL needs an extra: `{install_command('postgres')}`") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"SET idle_in_transaction_session_timeout = '{STALLED_TRANSACTION_SECS}s'")
        # A plan that is kept suits the average conversation, and may read the whole of a long one.
        connection.execute("SET plan_cache_mode = force_custom_plan")
        connection.commit()

    return engine


class Sockets:
    """The sockets of an engine's connections. Shutting one is the only way to free a thread that waits
    for a server which has gone silent. They are duplicates, so that none can be another file by then.
    """

    def __init__(self, engine: Engine) -> None:
        self._open: dict[object, socket.socket] = {}
        event.listen(engine, "connect", self._opened, insert=True)
        event.listen(engine, "close", self._closed)

    def shut(self) -> None:
        for duplicate in list(self._open.values()):
            with contextlib.suppress(OSError):
                duplicate.shutdown(socket.SHUT_RDWR)

    def _opened(self, connection: Any, _: object) -> None:
        self._open[connection] = socket.socket(fileno=os.dup(connection.fileno()))

    def _closed(self, connection: object, _: object) -> None:
        if duplicate := self._open.pop(connection, None):
            duplicate.close()
