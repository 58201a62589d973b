"""How to add an extra to this installation, whether it came from a checkout, a wheel or a git URL."""

import shlex
import sys
from importlib.util import find_spec


def install_command(extra: str) -> str:
    """Works in any folder and with no environment activated. pip keeps the zeroclaw that is installed."""
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pip", "--python", sys.executable]
    return shlex.join([*pip, "install", f"zeroclaw-py[{extra}]"])
