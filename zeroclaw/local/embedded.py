"""Runs the embedded model in a child process, which keeps llama.cpp's memory and crashes out of this one."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

from zeroclaw_config import ConfigError, ProviderConfig
from zeroclaw_config.extras import install_command

from .model import LocalModel

WORKER = (sys.executable, "-P", "-m", f"{__package__}.worker")
OTHER_WAYS = "set a vendor's key such as ANTHROPIC_API_KEY, start Ollama, or run `zeroclaw quickstart`"
NOT_INSTALLED = (
    "No model is configured, and neither Ollama nor llama-server is running with one. For a small model that "
    f"runs on this machine, run `{install_command('local')}`. Or {OTHER_WAYS}."
)


def is_installed() -> bool:
    return all(map(find_spec, ("xllamacpp", "huggingface_hub", "gguf")))


@contextmanager
def serving(environ: Mapping[str, str], command: Sequence[str] = WORKER) -> Iterator[LocalModel]:
    """The worker lives until its standard input closes, which the kernel sees to however we die."""
    # A session of its own, so that the Ctrl-C that stops a reply does not reach it.
    with subprocess.Popen(
        command, env=environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as worker:
        try:
            assert worker.stdout
            if not (line := worker.stdout.readline()):
                raise ConfigError(f"The embedded model did not start. Try again, or {OTHER_WAYS}.")
            ready = json.loads(line)
            yield LocalModel("llamacpp", ProviderConfig(**ready["entry"]), "on this machine", ready["is_toy"])
        finally:
            worker.kill()
