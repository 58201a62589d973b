"""What the bot's tools amount to, in the words that people and the model are told."""

from collections.abc import Collection

_ABILITIES = {
    "read other chats and earlier messages": ("chat_read",),
    "post in other chats": ("chat_send",),
    "set reminders and schedule jobs": ("cron_add",),
    "remember things": ("memory_store",),
    "search documents": ("knowledge_search", "content_search"),
    "search the web": ("web_search_tool",),
    "open web pages": ("web_fetch",),
    "write files": ("file_write",),
    "run commands": ("shell",),
}


def abilities(tools: Collection[str]) -> list[str]:
    return [ability for ability, needs in _ABILITIES.items() if any(tool in tools for tool in needs)]


def with_inabilities(prompt: str, tools: Collection[str]) -> str:
    """Or a model would promise what it has no tool for."""
    able = abilities(tools)
    lacking = ", ".join(ability for ability in _ABILITIES if ability not in able)
    return f"{prompt}\n\nUnless a tool says otherwise, here you cannot: {lacking}." if lacking else prompt
