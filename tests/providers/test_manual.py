"""docs/providers.md says what the code does."""

import asyncio
import re
import tomllib
from pathlib import Path

from tests.sims.model import Answer
from zeroclaw_config import ProviderConfig
from zeroclaw_providers import VENDORS
from zeroclaw_providers.endpoint import resolve

MANUAL = (Path(__file__).parents[2] / "docs" / "providers.md").read_text()


def examples(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL)


async def test_the_programs_run(model, capsys):
    model.will(Answer("Light scatters."))
    for program in examples("python"):
        await asyncio.to_thread(exec, program.replace("http://localhost:11434", model.url), {})
    assert capsys.readouterr().out == "Light scatters. [stop]\nHello\n"


def test_the_entries_are_usable():
    families = tomllib.loads(examples("toml")[0])["providers"]["models"]
    endpoints = [
        resolve(name, ProviderConfig(**t)) for name, entries in families.items() for t in entries.values()
    ]
    assert [bool(endpoint.model) for endpoint in endpoints] == [True] * 4


def test_the_table_has_every_vendor():
    for name, vendor in VENDORS.items():
        (row,) = re.findall(rf"(?m)^\| `{name}` \|.*", MANUAL)
        facts = (vendor.base_url, vendor.default_model, *vendor.key_variables)
        assert all(f"`{fact}`" in row for fact in facts if fact)
