"""The made-up store on either database. `reset` undoes what was done to it."""

import contextlib
import shutil
import sqlite3

import psutil
import psycopg
from sqlalchemy import make_url

from zeroclaw.store import Database
from zeroclaw.store.schema import metadata

from .made_up_store import fill


def _create(url):
    with contextlib.closing(Database(make_url(url))) as database:
        database.open()


class SqliteStore:
    def __init__(self, folder, turns, long_group):
        self._path, self.untouched = folder / "zeroclaw-py.db", folder / "untouched.db"
        self.url = f"sqlite:///{self._path}"
        _create(self.url)
        fill(self._path, turns, long_group)
        shutil.copy(self._path, self.untouched)

    def reset(self):
        shutil.copy(self.untouched, self._path)

    def server_secs(self):
        return 0


class PostgresStore:
    """It has the rows of an `SqliteStore`, and the statistics that autovacuum would have gathered."""

    def __init__(self, server, original):
        self._server = server
        untouched = server.new_database()
        self._template = make_url(untouched).database
        self.url = server.url("bench")
        _create(untouched.replace("postgresql:", "postgresql+psycopg:"))
        with (
            contextlib.closing(sqlite3.connect(original.untouched)) as source,
            psycopg.connect(untouched, autocommit=True) as db,
        ):
            for table in metadata.tables:
                with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in source.execute(f"SELECT * FROM {table}"):
                        copy.write_row(row)
            db.execute("INSERT INTO passage_terms SELECT id, to_tsvector('english', text) FROM passages")
            db.execute("SELECT setval('conversations_id_seq', max(id)) FROM conversations")
            db.execute("VACUUM ANALYZE")
            [[backend]] = db.execute("SELECT pg_backend_pid()")
            self._postmaster = psutil.Process(backend).parent()
        self.reset()

    def reset(self):
        self._server.sql("DROP DATABASE IF EXISTS bench WITH (FORCE)")
        self._server.sql(f"CREATE DATABASE bench TEMPLATE {self._template} STRATEGY file_copy")

    def server_secs(self):
        """The CPU time of all its processes so far, with those that have ended."""
        secs = 0
        for process in (*self._postmaster.children(), self._postmaster):
            with contextlib.suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                secs += used.user + used.system + used.children_user + used.children_system
        return secs
