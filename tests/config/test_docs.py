import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

from zeroclaw_config.loading.shape import tables
from zeroclaw_config.reference import json_schema, markdown

ROOT = Path(__file__).parents[2]
EXAMPLES = {path.name: path.read_text() for path in sorted(ROOT.glob("config/examples/*.toml"))}
WHOLE_FILES = (ROOT / "docs/config.md").read_text() + (ROOT / "docs/recipes.md").read_text()
SNIPPETS = re.findall(r"```toml\n(.*?)```", WHOLE_FILES, re.DOTALL)
SCHEMA = json_schema()
ENVIRON = {
    **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "DISCORD_BOT_TOKEN", "DOCS_TOKEN"), "made-up"),
    "TELEGRAM_BOT_TOKEN": "1:a",
    "SLACK_BOT_TOKEN": "xoxb-1",
    "SLACK_APP_TOKEN": "xapp-1",
    "ZEROCLAW_ALLOWED_USERS": "1",
}


@pytest.mark.parametrize("text", [*EXAMPLES.values(), *SNIPPETS], ids=[*EXAMPLES, *range(len(SNIPPETS))])
def test_examples_load_without_a_warning_and_fit_the_json_schema(home, text):
    settings = home.load(text, **ENVIRON)
    assert settings.bots
    assert settings.warnings == ()
    jsonschema.Draft202012Validator(SCHEMA).validate(tomllib.loads(text))


def test_the_json_schema_is_one():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


def test_the_reference_is_fresh():
    fix = "python -m zeroclaw_config.reference > docs/reference/config.md"
    assert (ROOT / "docs/reference/config.md").read_text() == markdown(), fix


def test_no_row_of_the_reference_is_broken():
    rows = [line for line in markdown().splitlines() if "|" in line]
    assert [row for row in rows if row.count("|") != 4] == []


def test_the_reference_explains_every_key():
    text = markdown()
    assert "| None |" not in text
    for _, table in tables():
        for name in table.model_fields:
            assert re.search(rf"[`.\[]{name}[`.\]]", text), name
