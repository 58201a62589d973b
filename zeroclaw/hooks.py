"""What a hook file imports. The file may define any of these:

`def on_event(event)`
    Watches the agent. `event.type` says what happened. It must return quickly.
`def before_tool(name, arguments)`, plain or `async`
    Returns None to let the call through or new arguments to change it, or raises `ToolError` to block
    it. The security check comes afterwards.
`TOOLS`
    A list of `Tool`.
"""

from .tools.contract import Tool, ToolContext, ToolError

__all__ = ["Tool", "ToolContext", "ToolError"]
