"""The schema, for readers. `python -m zeroclaw_config.reference` prints `docs/reference/config.md`."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from .descriptions import DescribingSchema, described_fields
from .loading.shape import bare, tables
from .schema import Config
from .schema.agents import ThinkingConfig, WorkspaceConfig
from .schema.base import Table
from .schema.channels import (
    BOT_TABLES,
    ChannelConfig,
    ChannelsConfig,
    ChatConfig,
    ChatOverride,
    RateLimit,
    StreamModeConfig,
)
from .schema.jobs import DeliveryConfig, ScheduleConfig

_INTRODUCTION = """\
# Config reference

Every key of [`config.toml`](../config.md), generated from the schema. *Value* is the default, or the type if
there is none. Among choices, the default is bold.
"""
_TRANSCRIBERS = """\
Takes the keys of `[transcription]`, and is enabled by default. The families are `groq`, `openai`, and with
an `api_url`, `local_whisper` and `custom`.
"""
_THREADS = 'A thread or topic is `"<id>:<thread>"`, and inherits from its chat.'
_SHOWN_IN_PARENT = (ChatOverride, RateLimit, WorkspaceConfig, ThinkingConfig, ScheduleConfig, DeliveryConfig)
_NAMES = {
    str: "text",
    bool: "boolean",
    int: "integer",
    float: "number",
    SecretStr: "secret",
    Path: "path",
    datetime: "time",
    Any: "any",
}


def json_schema() -> dict[str, Any]:
    """For editors. It asks no more of a file than loading does."""
    schema = Config.model_json_schema(schema_generator=DescribingSchema)
    for table in (schema, *schema["$defs"].values()):
        table.pop("additionalProperties", None)  # keys of features that we lack are let through
        if "bot_token" in table.get("required", ()):
            del table["required"]  # tokens may come from the environment
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def markdown() -> str:
    sections = [_INTRODUCTION]
    for header, table in tables():
        if table in _SHOWN_IN_PARENT:
            continue
        fields = _own_fields(table)
        if table is ChannelsConfig:
            sections.append(_section("`[channels]`", _without(fields, described_fields(ChatConfig))))
            sections.extend(_sections_for_all_bots())
        elif issubclass(table, ChannelConfig):
            sections.append(_section(f"`{header}`", _without(fields, described_fields(StreamModeConfig))))
        elif header.startswith("[providers.transcription"):
            sections.append(f"## `{header}`\n\n{_TRANSCRIBERS}")
        elif fields:
            sections.append(_section(f"`{header}`" if header else "Top level", fields))
    return "\n".join(sections)


def _sections_for_all_bots() -> Iterator[str]:
    common = described_fields(ChannelConfig)
    yield _section("`[channels]` or any bot", described_fields(ChatConfig), "A bot's own value wins.")
    yield _section("Any bot", _without(common, described_fields(ChatConfig)))
    yield _section("A bot's `chats.<id>`", described_fields(ChatOverride), _THREADS)
    yield _section("A bot's `rate_limits.<name>`", described_fields(RateLimit), _limit_names())
    platforms = [name.title() for name, table in BOT_TABLES.items() if issubclass(table, StreamModeConfig)]
    yield _section(f"Bots on {', '.join(platforms)}", _without(described_fields(StreamModeConfig), common))


def _limit_names() -> str:
    return "\n".join(
        f"- {platform.title()}: {', '.join(f'`{name}`' for name in table.LIMITS)}"
        for platform, table in BOT_TABLES.items()
        if table.LIMITS
    )


def _own_fields(table: type[Table]) -> dict[str, FieldInfo]:
    """Those that have no section to themselves, with the keys of its small tables as `table.key`."""
    fields: dict[str, FieldInfo] = {}
    for name, field in described_fields(table).items():
        kind = bare(field.annotation)
        if kind in _SHOWN_IN_PARENT:
            fields |= {f"{name}.{key}": inner for key, inner in described_fields(kind).items()}
        elif not any(tables(kind)):
            fields[name] = field
    return fields


def _without(fields: dict[str, FieldInfo], inherited: dict[str, FieldInfo]) -> dict[str, FieldInfo]:
    return {
        n: field for n, field in fields.items() if n not in inherited or repr(field) != repr(inherited[n])
    }


def _section(title: str, fields: dict[str, FieldInfo], lead: str | None = None) -> str:
    rows = [f"| `{name}` | {_value(field)} | {_meaning(field)} |" for name, field in fields.items()]
    head = [f"## {title}", "", *([lead, ""] if lead else []), "| Key | Value | Meaning |"]
    return "\n".join([*head, "|---|---|---|", *rows, ""])


def _meaning(field: FieldInfo) -> str:
    """On one line, since a line break would end the table."""
    return " ".join(str(field.description).split())


def _value(field: FieldInfo) -> str:
    """The choices, else the default, which shows the type too, else the type."""
    kind = bare(field.annotation)
    if field.is_required():
        return f"required {_type(kind)}"
    default = to_jsonable_python(field.get_default(call_default_factory=True))
    if get_origin(kind) is Literal:
        return ", ".join(f"**{_toml(one)}**" if one == default else _toml(one) for one in get_args(kind))
    if default in (None, "", [], {}):
        return _type(kind)
    return _toml(default)


def _type(kind: Any) -> str:
    if get_origin(kind) is tuple:
        return "list"
    if get_origin(kind) is dict:
        return "table of secrets" if SecretStr in get_args(kind) else "table"
    return _NAMES[kind]


def _toml(value: object) -> str:
    return f"`{json.dumps(value)}`"


if __name__ == "__main__":
    print(markdown(), end="")
