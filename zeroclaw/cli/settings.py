"""Loading the settings, as every command does it."""

import os
from pathlib import Path

from zeroclaw_config import Settings, load
from zeroclaw_providers import VENDORS


def load_settings(directory: Path) -> Settings:
    return load(directory, os.environ, VENDORS)
