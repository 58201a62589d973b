"""For `make run`: prints the requirements of the `local` extra, if it is needed and not installed."""

import os
import sys
from contextlib import suppress
from importlib.metadata import requires

from zeroclaw_channels.platforms import PLATFORMS
from zeroclaw_config import ConfigError, find_directory, load
from zeroclaw_providers import VENDORS

from .embedded import is_installed
from .model import lacks_model
from .servers import discover
from .variables import environment

with suppress(ConfigError):  # `zeroclaw run` reports it
    directory = find_directory(None, os.environ)
    variables = environment(directory)
    settings = load(directory, variables, VENDORS, PLATFORMS, offline=True)
    if lacks_model(settings) and not is_installed() and not discover(variables):
        print("No model is configured. Installing what is needed to run one here.", file=sys.stderr)
        for requirement in requires("zeroclaw-py") or ():
            package, _, marker = requirement.partition(";")
            if "'local'" in marker.replace('"', "'"):
                print(package)
