import pytest

from tests.zeroclaw.tools.bench import SECRET
from zeroclaw.tools.files import search


@pytest.fixture
def tree(bench):
    bench.put("a.py", "one\nTwo\nthree\ntwo\n")
    bench.put("src/b.py", "\ufefftwo\r\nend\r\n")
    bench.put("src/deep/c.md", "two")
    bench.put("image.bin", b"two\0")
    bench.put(".git/config", "two")
    (bench.workspace / "src/again").symlink_to(bench.workspace)
    return bench


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", ".git/ a.py image.bin src/"),
        ("**/*.py", "a.py src/b.py"),
        ("src/**/*.{py,md}", "src/b.py src/deep/c.md"),
        ("*/d???/", "src/deep/"),
        ("src/b.py", "src/b.py"),
        ("absent/*", "[No matches.]"),
    ],
)
async def test_globs(tree, pattern, expected):
    assert (await tree.run("glob_search", pattern=pattern)).split() == expected.split()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["a.py:4:two", "src/b.py:1:two", "src/deep/c.md:1:two"]),
        ({"path": "src", "include": "*.py"}, ["src/b.py:1:two"]),
        ({"path": "a.py", "case_sensitive": False, "output_mode": "count"}, ["a.py:2"]),
        ({"output_mode": "files_with_matches", "include": "*.py"}, ["a.py", "src/b.py"]),
        (
            {"path": "a.py", "case_sensitive": False, "context_before": 1, "context_after": 1},
            ["a.py-1-one", "a.py:2:Two", "a.py-3-three", "a.py:4:two"],
        ),
        ({"pattern": "two.end", "multiline": True}, ["src/b.py:1:two", "src/b.py:2:end"]),
        ({"pattern": r"\Aend(?!\s)"}, ["src/b.py:2:end"]),
        ({"pattern": "two.end"}, ["[Skipped, since they are not text: image.bin]", "[No matches.]"]),
        (
            {"max_results": 1},
            ["[Only the first 1 results. Narrow the search to see the rest.]", "a.py:4:two"],
        ),
    ],
)
async def test_content_search(tree, options, expected):
    assert (await tree.run("content_search", **{"pattern": "^two$"} | options)).splitlines() == expected


@pytest.mark.parametrize("multiline", [False, True])
async def test_a_runaway_pattern_is_stopped(bench, monkeypatch, multiline):
    monkeypatch.setattr(search, "SECONDS", 0.05)
    bench.put("a.txt", "a" * 5000 + "!")
    assert "unfinished" in await bench.run("content_search", pattern="(a|aa)+$", multiline=multiline)


async def test_patterns_that_cannot_be_used_are_explained(bench):
    assert "not a valid" in await bench.failure("content_search", pattern="(")
    assert "too costly" in await bench.failure("content_search", pattern="((a{999}){999}){999}")
    assert "alternatives" in await bench.failure("glob_search", pattern="{a,b}" * 30)
    assert "refused" in bench.refusal("glob_search", pattern="../**")
    assert "refused" in await bench.failure("glob_search", pattern="{x/,../}*")


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        *((encoding, "Grüße aus Köln") for encoding in ("utf-8", "utf-8-sig", "cp1252", "utf-16")),
        *((encoding, "a一b is here") for encoding in ("utf-16-le", "utf-32-le", "utf-32-be")),
        ("iso-2022-jp", "これは日本語の文書です"),
    ],
)
async def test_text_is_found_and_masked_in_any_encoding(bench, encoding, line):
    bench.put("a.txt", f"{line} {SECRET}\n".encode(encoding))
    assert await bench.run("content_search", pattern=line) == f"a.txt:1:{line} [secret]"


async def test_a_long_line_is_cut(bench):
    bench.put("min.js", "x" * 9000)
    assert await bench.run("content_search", pattern="x") == f"min.js:1:{'x' * 500} [line cut]"


async def test_gitignore_counts_in_a_repository_unless_the_search_names_what_it_ignores(bench):
    for name in ("a.txt", "a.log", "build/b.txt", "src/c.log", "src/keep.log", ".git/HEAD"):
        bench.put(f"repo/{name}", "word")
    bench.put("repo/.gitignore", b"\xef\xbb\xbf*.log\r\nbuild/\r\n")
    bench.put("repo/src/.gitignore", "!keep.log")
    bench.put("plain/.gitignore", "*.log")
    bench.put("plain/d.log", "word")

    async def found(**where):
        return (
            await bench.run("content_search", pattern="word", output_mode="files_with_matches", **where)
        ).split()

    assert await found() == ["plain/d.log", "repo/a.txt", "repo/src/keep.log"]
    assert await found(path="repo/build") == ["repo/build/b.txt"]
    assert await bench.run("glob_search", pattern="repo/*.log") == "repo/a.log"
