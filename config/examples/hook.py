"""An example hook. Name it in the config, and keep it where the agent's tools cannot write:

[agents.default]
hooks = ["hook.py"]
"""

import logging
from datetime import UTC, datetime

from zeroclaw.hooks import Tool, ToolError

log = logging.getLogger("zeroclaw.audit")


def on_event(event):
    """Keep an audit trail."""
    if event.type == "tool_start":
        log.info("%s %s", event.call.name, event.call.arguments)


def before_tool(name, arguments):
    """Block pushes, and fetch over HTTPS."""
    if name == "shell" and "push" in arguments.get("command", "").split():
        raise ToolError("Pushing is for people.")
    if name == "web_fetch" and arguments.get("url", "").startswith("http://"):
        return arguments | {"url": arguments["url"].replace("http://", "https://", 1)}
    return None


async def current_time(arguments, context):
    return datetime.now(UTC).strftime("%A %Y-%m-%d %H:%M UTC")


TOOLS = [Tool("current_time", "The date and time now.", {"type": "object"}, current_time, read_only=True)]
