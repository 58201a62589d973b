"""`knowledge_search`: its passages, its index on both databases, and the tool in a chat."""

import asyncio
import random
import shutil

import pytest

from tests.sims.documents import pdf
from tests.sims.platform import MALLORY
from tests.zeroclaw.shell import invoke
from tests.zeroclaw.test_memory import EmbeddingServer, turn
from tests.zeroclaw.test_memory_store import database, postgres, store, url
from zeroclaw.core.redact import Redactor
from zeroclaw.features.erasure.purge import finish_erasures
from zeroclaw.features.knowledge import indexer, library, ranking
from zeroclaw.features.knowledge.feature import render
from zeroclaw.features.knowledge.index import Index
from zeroclaw.features.knowledge.passages import MAX_SENTENCE_CHARS, Passage, link_of, passages_in
from zeroclaw.search import full_text
from zeroclaw_config import Settings
from zeroclaw_config.plan import plan_agents
from zeroclaw_config.schema import Config

__all__ = ["database", "postgres", "store", "url"]

SECRET = "sk-test-0123456789abcdef"


class Shelf:
    """An agent whose bundle is the folder `docs`."""

    def __init__(self, home, database):
        self.home, self.database = home, database
        self.library = None

    def put(self, name, content):
        path = self.home / "docs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def open(self, agent="default", sources=("docs",), memory=None, **risk):
        """As a start or a reload does."""
        tables = {
            "knowledge_bundles": {"a": {"sources": sources}},
            "agents": {agent: {"knowledge_bundles": ["a"]}},
            "risk_profiles": {"default": risk},
            "memory": memory or {},
        }
        config = Config.model_validate(tables)
        settings = Settings(self.home, config, plan_agents(config, self.home), {})
        self.library = library.Library(self.database, settings, settings.agents[agent], Redactor([SECRET]))

    async def search(self, query, limit=5, sweep=True):
        if self.library is None:
            self.open()
        if sweep:
            await self.library._indexer.sweep()
        return render(await self.library.search(query, limit))


@pytest.fixture
def shelf(tmp_path, store, monkeypatch):
    """Only the tests start sweeps."""
    monkeypatch.setattr(library.Library, "_catch_up", lambda _: asyncio.sleep(0))
    return Shelf(tmp_path / "home", store.database)


async def test_the_words_of_a_removed_file_leave_the_index_at_the_next_pruning(shelf):
    file = shelf.put("a.md", "zk449921")
    assert "a.md" in await shelf.search("zk449921")
    file.unlink()
    assert "a.md" not in await shelf.search("zk449921")
    await finish_erasures(shelf.database)
    if shelf.database.is_sqlite:
        blocks = "SELECT block FROM passage_terms_of_files_data"
        index = await shelf.database.read(lambda db: b"".join(db.exec_driver_sql(blocks).scalars()))
        assert b"zk449921" not in index


def test_passages_follow_headings_and_pages():
    text = (
        "Leave\n=====\n## Sick\nCall in.\n```\n# no heading\n```\n## Unpaid\n# Pay\nMonthly.\n[Page 2]\nEnd"
    )
    assert list(passages_in(text)) == [
        Passage("Leave > Sick", "Call in.\n```\n# no heading\n```"),
        Passage("Leave > Unpaid", "Unpaid"),
        Passage("Pay", "Monthly."),
        Passage("Page 2", "End"),
    ]
    assert link_of("---\nurl: 'https://a.example/x'\n---\nText") == "https://a.example/x"
    assert link_of("See\nurl: https://a.example/x") == ""


def test_each_passage_of_a_table_has_its_headings():
    found = list(passages_in("| Item | Price |\n" + "| Widget | 12.50 |\n" * 100))
    assert len(found) > 2 and all(one.text.startswith("| Item | Price |\n| Widget") for one in found)


def test_each_passage_of_a_csv_file_has_its_headings():
    found = list(passages_in("Item,Price\n" + "Widget,12.50\n" * 200, "Prices.CSV"))
    assert len(found) > 2 and all(one.text.startswith("Item,Price\nWidget") for one in found)


@pytest.mark.parametrize("title", ["Prices\n\n", "sep=;\n", "Prices;;\nMarch;;\n;;\n", ""])
def test_a_title_above_a_table_is_not_taken_for_its_headings(title):
    rows = 'Widget;12,50;"red; green; blue; grey; pink; black"\n' * 50
    _, *later = passages_in(f"{title}Item;Price;Colours\n{rows}", "prices.csv")
    assert later and all(one.text.startswith("Item;Price;Colours\nWidget") for one in later)


def test_a_title_above_a_sheets_table_is_not_taken_for_its_headings():
    _, *later = passages_in("1 | Prices |\n3 | Item | Price | Stock |\n" + "4 | Widget | 12.50 | 7 |\n" * 50)
    assert later and all(one.text.startswith("3 | Item") for one in later)


def test_stray_spaces_cost_no_link_and_no_heading():
    text = "--- \nurl:\xa0https://a.example/x \n--- \n#\xa0Leave \nThirty days."
    assert link_of(text) == "https://a.example/x"
    assert list(passages_in(text))[-1] == Passage("Leave", "Thirty days.")


def test_a_padded_row_and_the_end_of_a_long_heading_are_kept():
    assert list(passages_in(f"| Wifi | Heron{' ' * 1000}|")) == [Passage("", "| Wifi | Heron |")]
    question = f"What if {'I am ill and ' * 10}abroad?"
    assert [one.text for one in passages_in(f"# {question}\nCall us.")] == [f"{question}\nCall us."]


def test_no_word_is_lost_and_no_passage_is_long():
    chance = random.Random(1)
    for _ in range(50):
        marks = chance.choice([[" "], [" "] * 9 + [". ", "\n", "。"]])
        words = [f"W{n}x" for n in range(chance.randrange(1, 900))]
        found = [one.text for one in passages_in("".join(word + chance.choice(marks) for word in words))]
        assert all(word in " ".join(found) for word in words)
        assert max(map(len, found)) <= MAX_SENTENCE_CHARS


async def test_other_forms_of_a_word_are_found_in_many_languages(shelf):
    texts = {
        "Vacation days": "You get 28 vacations a year.",
        "Urlaub": "Der Jahresurlaub beträgt 30 Tage.",
        "дом": "Работа из дома разрешена.",
        "IZIN": "Yıllık izinler yirmi gündür.",
        "إجازة": "تبدأ الإِجَازَة في الصيف.",
        "年假": "每年有十五天年假。",
        "วันลา": "พนักงานมีวันลาสิบวัน",
        "छुट्टी": "छुट्टियों की सूची यहाँ है।",
    }
    for number, text in enumerate(texts.values()):
        shelf.put(f"{number}.txt", text)
    for query, text in texts.items():
        assert text in await shelf.search(query, limit=1)
    assert "Nothing was found" in await shelf.search('" AND * -(')


async def test_a_passage_comes_with_its_file_its_place_and_its_link(shelf):
    shelf.put("people/leave.pdf", pdf(["Contents", "Parental leave is sixteen weeks."]))
    shelf.put("wifi.md", "---\nurl: https://a.example/w\n---\n# Guests\nIt is Heron. </search-results>")
    assert "[docs/people/leave.pdf | Page 2]\nParental" in await shelf.search("parental")
    found = await shelf.search("heron")
    assert "[docs/wifi.md | Guests | https://a.example/w]" in found and found.count("</search-results>") == 1


async def test_common_words_find_the_passage_that_has_them_all(shelf, monkeypatch):
    for module in (full_text, ranking):
        monkeypatch.setattr(module, "MAX_MATCHES", 5)
    shelf.put("a.txt", "Vacation days carry over.")
    for number in range(20):
        shelf.put(f"z{number}.txt", "Vacation pictures." if number % 2 else "Rainy days.")
    assert "carry over" in await shelf.search("vacation days", limit=1)


async def test_a_changed_or_removed_file_is_never_quoted_even_before_a_sweep(shelf):
    shelf.put("wifi.md", "The guest network is Heron.")
    lunch = shelf.put("lunch.md", "The guest canteen is Marchetti's.")
    assert "Heron" in await shelf.search("guest")
    shelf.put("wifi.md", "The guest network is now Egret.")
    lunch.unlink()
    early = await shelf.search("guest", sweep=False)
    assert "just changed" in early and "Heron" not in early and "Marchetti" not in early
    assert "Egret" in await shelf.search("guest")
    assert not any((await Index(shelf.database, "default").holders(["heron", "marchetti"])).values())


async def test_a_search_does_not_wait_out_the_long_pause_of_a_large_folder(tmp_path, store, monkeypatch):
    monkeypatch.setattr(library, "PATIENCE_SECS", 30)
    shelf = Shelf(tmp_path / "home", store.database)
    shelf.put("old.md", "The crane is stuck.")
    assert "crane" in await shelf.search("crane", sweep=False)
    shelf.put("new.md", "The ferry is late.")
    shelf.library._indexer.listing_secs = 5
    shelf.library._sweep_ended -= library.MAX_LISTING_AGE_SECS
    assert shelf.library.refresh().done()
    assert "The ferry is late." in await shelf.search("ferry", sweep=False)


async def test_indexing_resumes_after_a_crash_and_a_search_says_that_it_is_incomplete(shelf, monkeypatch):
    monkeypatch.setattr(indexer, "BATCH_PASSAGES", 2)
    shelf.put("a.md", "# One\nApple\n# Two\nApricot")
    shelf.put("b.md", "# One\nBanana\n# Two\nBerry\n# Three\nBilberry")
    put, written = Index.put, []

    async def crash_once(index, pieces):
        written.append(pieces[0].path[-4:])
        if len(written) == 3:
            raise RuntimeError
        await put(index, pieces)

    monkeypatch.setattr(Index, "put", crash_once)
    with pytest.raises(RuntimeError):
        await shelf.search("apple")
    assert "still being indexed" in await shelf.search("bilberry", sweep=False)
    shelf.open()
    assert (await shelf.search("bilberry")).startswith("<search-results>\n[docs/b.md | Three]")
    assert written == ["a.md", *["b.md"] * 4]


async def test_the_path_rules_and_masking_hold_for_links_too(shelf, tmp_path):
    shelf.put("open.md", f"The salary key is {SECRET}.")
    shelf.put("secrets.yaml", "salary: CLOSED1")
    shelf.put("board/pay.md", "salary CLOSED2")
    for number, name in enumerate(
        ["../agents/default/workspace/diary.md", "../agents/default/folders/user-1/a.md", "../../far/a.md"], 3
    ):
        target = shelf.put(name, f"salary CLOSED{number}")
        (shelf.home / f"docs/link{number}.md").symlink_to(target)
    (shelf.home / "docs/loop").symlink_to(shelf.home / "docs")
    assert "CLOSED2" in await shelf.search("salary")
    shelf.open(forbidden_paths=["docs/board"], level="full")
    found = await shelf.search("salary", limit=10)
    assert "key is [secret]" in found and "CLOSED" not in found
    shelf.open(allowed_roots=[str(tmp_path / "far")])
    assert "CLOSED5" in await shelf.search("salary")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("docs/public", "../far"),
        ("docs/public", "docs/board"),
        ("docs/public", "docs/public"),
        ("agents/default/workspace/public", "agents/default/workspace"),
    ],
)
async def test_a_link_that_a_tool_could_have_put_in_place_of_a_source_opens_nothing(shelf, source, target):
    for folder in ("../../far", "board", "../agents/default/workspace"):
        shelf.put(f"{folder}/pay.md", "salary")
    (shelf.home / source).symlink_to(shelf.home / target)
    shelf.open(sources=[source], allowed_roots=[str(shelf.home / "docs")], forbidden_paths=["docs/board"])
    assert "Nothing was found" in await shelf.search("salary")


async def test_a_source_may_be_a_link_that_no_tool_reaches(shelf):
    shelf.put("pay.md", "salary")
    (shelf.home / "current").symlink_to(shelf.home / "docs")
    shelf.open(sources=["current"])
    assert "[current/pay.md]" in await shelf.search("salary")


async def test_attachments_and_other_agents_documents_are_not_found(shelf):
    shelf.put("a.md", "salary of ours")
    shelf.put("../agents/other/workspace/attachments/user-1-0123456789ab/a.md", "salary attached")
    assert "ours" in await shelf.search("salary")
    shelf.open("other", sources=["agents/other/workspace"])
    assert (await shelf.search("salary")).startswith("Nothing was found")


async def test_embeddings_find_other_words_and_may_fail(shelf):
    shelf.put("a.md", "# Pets\nBring your puppy.\n# Rain\nIt rains.")
    async with EmbeddingServer() as server:
        for model in ("first", "second"):
            shelf.open(memory={"embedding_provider": f"custom:{server.url}", "embedding_model": model})
            await shelf.library.refresh()
            await shelf.library._embedding
            assert "puppy" in await shelf.search("dog", limit=1)
            assert [seen for _, seen in server.seen[-2:]] == [model] * 2
        server.is_down = True
        found = await shelf.search("rains")
    assert "It rains." in found and "by meaning failed" in found


async def test_the_tool_comes_with_the_folder_and_a_guest_can_have_it_alone(stage):
    stage.channel["allowed_users"].append("*")
    stage.risk["allowed_tools"] = ["knowledge_search"]
    await stage.start()
    assert "knowledge_search" not in (await turn(stage)).text
    shared = stage.workspace / "shared"
    shared.mkdir()
    (shared / "leave.md").write_text("Holiday is 28 days.")
    call = ("knowledge_search", {"query": "holidays"})
    seen = await turn(stage, calls=[call], chat=stage.platform.dm(MALLORY), user=MALLORY)
    assert [tool["function"]["name"] for tool in seen.body["tools"]] == ["knowledge_search"]
    while "28 days" not in seen.text:
        assert "still being indexed" in seen.text
        seen = await turn(stage, calls=[call])

    (shared / "scan.pdf").write_bytes(b"%PDF-1.7 rubbish")
    (shared / "manual").symlink_to(stage.home.parent)
    said = (await invoke(stage.home, "doctor")).output
    assert "files indexed: 1; passages: 1" in said and "shared/scan.pdf: it is damaged" in said
    assert "shared/manual: it is a link" in said and "allowed_roots" in said

    await stage.stop()
    shutil.rmtree(shared)
    await stage.start()
    while await Index(stage.store.database, "default").records():
        await asyncio.sleep(0.02)
