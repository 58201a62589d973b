"""Runs the `zeroclaw` command as an operator does: in this process if that will do, else as a child."""

import asyncio
import contextlib
import fcntl
import logging
import os
import pty
import sys
import termios
from types import SimpleNamespace

import pyte
import tomli_w
from click.testing import CliRunner

from tests.sims.server import eventually
from zeroclaw.cli import main

ZEROCLAW = (sys.executable, "-m", "zeroclaw")
COLUMNS = 120
ROWS = 80


def write_config(home, **sections):
    (home / "config.toml").write_text(tomli_w.dumps(sections))


def models(sim, protocol="ollama"):
    """The `providers` section for a simulated model. Ollama's protocol has no SDK to wait for."""
    family, table = sim.provider(protocol)
    return {"models": {family: {"main": table}}}


def look_for_servers_at(monkeypatch, sim):
    """The search for a local model must never reach a server of the developer's."""
    monkeypatch.setenv("OLLAMA_HOST", sim.url)
    monkeypatch.setenv("LLAMA_ARG_HOST", "127.0.0.1")
    monkeypatch.setenv("LLAMA_ARG_PORT", sim.url.rpartition(":")[2])


async def invoke(home, *arguments, typed=""):
    """In a thread, because the command has an event loop of its own and the simulators need this one."""
    handlers = logging.root.handlers[:]
    try:
        line = ["--config-dir", str(home), *arguments]
        return await asyncio.to_thread(CliRunner().invoke, main, line, input=typed, catch_exceptions=False)
    finally:
        logging.root.handlers[:] = handlers


async def spawn(home, *arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    return await asyncio.create_subprocess_exec(
        *ZEROCLAW, "--config-dir", home, *arguments, **pipes | options
    )


async def execute(home, *arguments, piped=b""):
    process = await spawn(home, *arguments)
    stdout, stderr = await process.communicate(piped)
    return SimpleNamespace(exit_code=process.returncode, stdout=stdout.decode(), stderr=stderr.decode())


class Terminal:
    def __init__(self, descriptor, process):
        self.process = process
        self._descriptor = descriptor
        self._read_to = 0
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._screen.write_process_input = self.type  # answers a request for the cursor's position
        self._stream = pyte.ByteStream(self._screen)
        termios.tcsetwinsize(descriptor, (ROWS, COLUMNS))
        asyncio.get_running_loop().add_reader(descriptor, self._read)

    def _read(self):
        self._stream.feed(os.read(self._descriptor, 65536))

    @property
    def screen(self):
        """All that a person would see before the cursor."""
        *above, last = self._screen.display[: self._screen.cursor.y + 1]
        return "\n".join([*map(str.rstrip, above), last[: self._screen.cursor.x]])

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    @property
    def brackets_pastes(self):
        return 2004 << 5 in self._screen.mode  # as pyte keeps a private mode

    def paste(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~" if self.brackets_pastes else text)

    async def sees(self, text):
        """Wait for `text`, after whatever was waited for last."""
        try:
            await eventually(lambda: text in self.screen[self._read_to :], repr(text), 90)
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{self.screen}") from None
        self._read_to = self.screen.index(text, self._read_to) + len(text)


@contextlib.asynccontextmanager
async def in_terminal(home, *arguments):
    ours, theirs = pty.openpty()
    process = await spawn(
        home,
        *arguments,
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # so that Ctrl-C is a signal
    )
    try:
        yield Terminal(ours, process)
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        os.close(ours)
        os.close(theirs)
