"""Bots of a platform that is an extra. One that cannot run is switched off, and never stops the start.

Files of the Rust ZeroClaw have such tables, with values that only it knows, on machines without the extra.
"""

from ..extras import install_command
from ..plan import channel_entries
from ..schema import Config
from ..schema.channels import OPTIONAL_PLATFORMS
from .bots import Platforms
from .checks import bot_key
from .draft import Draft


def switch_off_unusable_bots(config: Config, draft: Draft, platforms: Platforms) -> set[str]:
    """Turns their problems into warnings, and returns their names."""
    unusable = set()
    for name in channel_entries(config):
        key = bot_key(name)
        platform = str(key[1])
        if platform not in OPTIONAL_PLATFORMS:
            continue
        if draft.downgrade(key, f"Until then, {name} is off"):
            unusable.add(name)
        elif not draft.is_dormant(key) and not platforms[platform].is_installed:
            draft.warn(key, f"is off: its packages are missing. Run `{install_command(platform)}`")
            unusable.add(name)
    for platform in OPTIONAL_PLATFORMS:
        draft.downgrade(("channels", platform), "Until then, it is ignored")
    return unusable
