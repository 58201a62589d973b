import shutil
from pathlib import Path

import pytest

from tests.zeroclaw.tools.bench import OWNER, STRANGER
from zeroclaw.core.caller import Caller, Role
from zeroclaw.tools.skills.format import parse_skill

INVOICES = "---\nname: invoices\ndescription: How we bill.\nallowed-tools: shell\n---\nPrefix ZX.\n"
EXAMPLES = Path(__file__).parents[3] / "config/examples/skills"


def listed(bench, caller=OWNER):
    return bench.box.describe_skills(caller).splitlines()[1:]


async def test_a_new_skill_is_listed_at_the_next_turn_and_read_on_demand(bench):
    assert not listed(bench)
    assert "read_skill" not in bench.names()
    bench.put("skills/invoices/SKILL.md", INVOICES)
    bench.put("skills/invoices/references/vat.md", "19%")
    member = Caller("irc:bob", role=Role.MEMBER)
    assert listed(bench, member) == ["- invoices: How we bill."]
    assert not listed(bench, STRANGER)
    assert not bench.check("read_skill", name="invoices").ask
    text = await bench.run("read_skill", member, name="Invoices")
    assert text.startswith("Prefix ZX.") and "references/vat.md" in text
    assert await bench.run("read_skill", member, name="invoices", file="references/vat.md") == "19%"
    assert bench.check("shell", command="ls").ask
    assert "Available: invoices" in await bench.failure("read_skill", name="bills")
    bench.put("skills/invoices/SKILL.md", INVOICES.replace("bill", "charge"))
    assert listed(bench) == ["- invoices: How we charge."]


async def test_a_skill_opens_nothing_outside_its_folder(bench, caplog):
    folder = bench.put("skills/invoices/SKILL.md", INVOICES).parent
    bench.put("USER.md", "PRIVATE")
    (folder / "link").symlink_to(bench.home / "config.toml")
    (bench.home / "SKILL.md").write_text("PRIVATE")
    (folder.parent / "home").symlink_to(bench.home)
    assert len(listed(bench)) == 1
    assert "skills/home/SKILL.md is left out" in caplog.text
    for name in ("link", "../../USER.md", str(bench.workspace / "USER.md")):
        assert "refused" in await bench.failure("read_skill", name="invoices", file=name)


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: a",
        "---\nname: [\n---\nx",
        "---\n- a\n---\nx",
        "---\nname: [a]\n---\nx",
        "# Title",
        INVOICES,
    ],
)
def test_a_broken_skill_is_one_warning_that_names_its_file(bench, caplog, text):
    bench.put("skills/invoices/SKILL.md", INVOICES)
    path = bench.put("skills/other/SKILL.md", text)
    assert listed(bench) == listed(bench) == ["- invoices: How we bill."]
    [warning] = caplog.messages
    assert str(path) in warning


@pytest.mark.parametrize(
    ("text", "description"),
    [
        (
            "---\r\ndescription: Use when: asked\r\nversion: 1.0\r\ntags: [a, b]\r\n---\r\nBody",
            "Use when: asked",
        ),
        ("---\ndescription: |\n  Two\n  lines\n---\nBody", "Two lines"),
        ("---\ndescription: no\n---\nBody", "no"),
        ("# Title\n\nFirst line.\nSecond.", "First line."),
    ],
)
def test_front_matter_as_people_write_it(text, description):
    skill = parse_skill(text, "folder")
    assert (skill.name, skill.description) == ("folder", description)


async def test_a_bundle_gives_the_shipped_example(make):
    bench = make(
        agent={"skill_bundles": ["team"]}, config={"skill_bundles": {"team": {"exclude": ["invoices"]}}}
    )
    folder = shutil.copytree(EXAMPLES, bench.home / "shared/skills/team")
    (folder / "invoices").mkdir()
    (folder / "invoices/skill.md").write_text(INVOICES, encoding="utf-16")
    [line] = listed(bench)
    assert line.startswith("- meeting-notes: Turn")
    assert "Decisions" in await bench.run("read_skill", name="meeting-notes")


@pytest.mark.parametrize(("plain", "saved"), [("\n", "\r"), (": ", ":\N{NO-BREAK SPACE}")])
def test_a_skill_is_read_as_it_was_pasted_or_saved(plain, saved):
    text = "---\nname: invoices\ndescription: Writes bills.\n---\nAsk first.\n"
    assert parse_skill(text.replace(plain, saved), "x") == parse_skill(text, "x")
