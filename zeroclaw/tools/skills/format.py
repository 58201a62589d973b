"""A `SKILL.md`: YAML front matter with a name and a description, then the instructions.

The agentskills.io format requires both fields. The Rust ZeroClaw requires neither, so the folder's name and
the first line of prose stand in. Other fields, `allowed-tools` among them, have no effect.
"""

import re
from dataclasses import dataclass

MAX_NAME_CHARS = 64
MAX_DESCRIPTION_CHARS = 1024
MAX_FRONT_MATTER_CHARS = 16_000
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_PLAIN_FIELD = re.compile(r"""^(description:)[ \t]+([^\s"'|>].*: .*)$(?!\n[ \t])""", re.MULTILINE)


class SkillError(Exception):
    """Says what is wrong with the file, and how to mend it."""


@dataclass(frozen=True, slots=True)
class SkillText:
    name: str
    description: str
    body: str


def parse_skill(text: str, folder_name: str) -> SkillText:
    text = re.sub(r"\r\n?", "\n", text).lstrip()
    fields: dict[str, object] = {}
    if found := _FRONT_MATTER.match(text):
        fields = _fields(found[1].replace("\N{NO-BREAK SPACE}", " "))
        text = text[found.end() :]
    elif text.startswith("---"):
        raise SkillError("its front matter never ends. Close it with a line of ---")
    name = _field(fields, "name") or folder_name
    prose = (line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#"))
    description = _field(fields, "description") or next(prose, "")
    if len(name) > MAX_NAME_CHARS:
        raise SkillError(f"its name is longer than {MAX_NAME_CHARS} characters. Shorten it")
    if not description:
        raise SkillError("it has no description. Add one to its front matter")
    return SkillText(name, description[:MAX_DESCRIPTION_CHARS], text.strip())


def _fields(front_matter: str) -> dict[str, object]:
    import yaml

    if len(front_matter) > MAX_FRONT_MATTER_CHARS:
        raise SkillError(f"its front matter is longer than {MAX_FRONT_MATTER_CHARS:,} characters. Shorten it")
    # People write "description: Use when: ..." without quotes, which YAML takes for a second key.
    front_matter = _PLAIN_FIELD.sub(r"\1 >-\n  \2", front_matter)
    try:
        fields = yaml.load(front_matter, yaml.BaseLoader) or {}  # it makes only text, lists and tables
    except (yaml.YAMLError, RecursionError) as error:
        raise SkillError(f"its front matter is not YAML: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict):
        raise SkillError("its front matter has no fields. Write lines such as `name: invoices`")
    return fields


def _field(fields: dict[str, object], key: str) -> str:
    value = fields.get(key, "")
    if not isinstance(value, str):
        raise SkillError(f"its {key} is not text. Put it in quotes")
    return " ".join(value.split())
