"""A real PostgreSQL on loopback, from what `setup-postgres.sh` installs, and a proxy that can go silent."""

import asyncio
import contextlib
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

INSTALLED = Path(__file__).parents[2] / ".cache" / "real" / "postgres"


class Postgres:
    def __init__(self, folder):
        self._folder, self._prefix, self._names = folder, INSTALLED, itertools.count()
        self._as_user = {}
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root, and another user may not be able to reach the checkout.
            nobody = pwd.getpwnam("nobody")
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            self._prefix = shutil.copytree(INSTALLED, folder / "prefix", symlinks=True, copy_function=_link)
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        self._run("initdb", "--username=zeroclaw", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def control(self, action, *options):
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", action, "--wait", "--log=server.log", "--options", settings, *options)

    def new_database(self):
        """The URL of an empty database."""
        self.sql(f"CREATE DATABASE {(name := f'test{next(self._names)}')}")
        return self.url(name)

    def url(self, name="postgres"):
        return f"postgresql://zeroclaw@127.0.0.1:{self.port}/{name}"

    def sql(self, statement, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        command = [self._prefix / "bin" / program, *arguments]
        env = {"PGDATA": str(self._folder / "data"), "LC_ALL": "C", "TZ": "UTC"}
        done = subprocess.run(
            command, cwd=self._folder, env=env, capture_output=True, text=True, **self._as_user
        )
        assert done.returncode == 0, done.stdout + done.stderr


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@contextlib.contextmanager
def running_postgres():
    if not (INSTALLED / "bin/postgres").exists():
        pytest.fail("PostgreSQL is not installed; run tests/real/setup-postgres.sh", pytrace=False)
    with tempfile.TemporaryDirectory(prefix="zeroclaw-postgres-") as folder:
        server = Postgres(Path(folder))
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop", "--mode=immediate")


class Proxy:
    """Once `silent`, it passes on nothing, not even a close, and those connections never recover."""

    def __init__(self, port):
        self._upstream, self._links, self.silent = port, [], False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._link, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._links:
            writer.transport.abort()

    async def _link(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._upstream)
        self._links += [to_client, to_server]
        await asyncio.gather(self._pipe(from_client, to_server), self._pipe(from_server, to_client))

    async def _pipe(self, reader, writer):
        with contextlib.suppress(ConnectionError):
            while (data := await reader.read(65536)) and not self.silent:
                writer.write(data)
        if not self.silent:
            writer.close()
