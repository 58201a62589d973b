"""The embedded model's process: fetches weights, serves them on loopback, and prints where as JSON."""

import json
import os
import secrets
import sys
import threading
from pathlib import Path
from typing import Any

import xllamacpp  # type: ignore[import-not-found, import-untyped, unused-ignore]

from .weights import MODELS, Weights

WINDOW_TOKENS = 8192
REPLY_TOKENS = 2048
PROMPT_CACHE_MIB = 512
MAX_THREADS = 8


def main() -> None:
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()
    weights, path = _fetch(os.environ.get("ZEROCLAW_MODEL", "").strip().lower())
    key = secrets.token_urlsafe(32)
    try:
        server = xllamacpp.Server(server_parameters(path, key, is_toy=weights.is_toy))
    except RuntimeError as error:
        sys.exit(f"{path} cannot be loaded ({error}). If the file is damaged, delete it.")
    entry = {
        "model": weights.name,
        "uri": f"{server.listening_address}/v1",
        "api_key": key,
        "temperature": weights.temperature,
        "context_window": WINDOW_TOKENS,
        "max_tokens": REPLY_TOKENS,
        "vision": False,
        "think": False,  # on a CPU it would put a minute before the first word
    }
    print(json.dumps({"entry": entry, "is_toy": weights.is_toy}), flush=True)
    watch.join()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is ever written, so this waits for the end of the pipe
    os._exit(0)


def _fetch(wanted: str) -> tuple[Weights, Path]:
    candidates = [weights for weights in MODELS if weights.name == wanted] or MODELS
    for weights in candidates:
        if weights is not candidates[0]:
            print(f"Going on with a smaller model, {weights.name}.", file=sys.stderr)
        try:
            return weights, weights.fetch()
        except Exception as error:  # noqa: BLE001 (the hub's transports have no failure in common)
            print(
                f"{weights.name} could not be fetched from huggingface.co: {_cause(error)}", file=sys.stderr
            )
    sys.exit(1)


def _cause(error: BaseException) -> str:
    error = error.__cause__ or error
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"the download was refused with HTTP {status}. A proxy or a firewall may be blocking it."
    return str(error).strip().partition("\n")[0]


def server_parameters(path: Path, key: str, *, is_toy: bool) -> Any:
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(path)
    parameters.hostnames = ["127.0.0.1"]
    parameters.api_keys = [key]
    parameters.ui = False
    parameters.n_ctx = WINDOW_TOKENS
    parameters.cache_ram_mib = PROMPT_CACHE_MIB
    # Its threads spin while they wait for each other, so more than there are free cores is far slower.
    threads = min(MAX_THREADS, max(1, (os.cpu_count() or 1) // 2))
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = threads
    if is_toy:
        # It falls into loops. A model with tools must be free to repeat a name, such as a file's, exactly.
        parameters.sampling.penalty_repeat = 1.1
    parameters.verbosity = 0  # its lines would land in the middle of the chat
    return parameters


if __name__ == "__main__":
    main()
