import asyncio
import base64
import os

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.zeroclaw.tools.bench import SECRET
from zeroclaw.chat.replies.uploads import describe
from zeroclaw.tools.files import disk
from zeroclaw.tools.files.edits import decode, find_once, plain, replace
from zeroclaw_channels import Fatal
from zeroclaw_channels.files import read_for_upload


async def test_what_is_written_can_be_read(bench):
    await bench.run("file_write", path="new/folder/é.txt", content="one\ntwo\nthree\n")
    assert await bench.run("file_read", path="new/folder/é.txt") == "one\ntwo\nthree\n"
    assert (
        await bench.run("file_read", path="new/folder/é.txt", offset=2, limit=1) == "[Lines 2-2 of 3]\ntwo\n"
    )
    assert "only 3 lines" in await bench.run("file_read", path="new/folder/é.txt", offset=9)
    assert [path.name for path in (bench.workspace / "new/folder").iterdir()] == ["é.txt"]


async def test_crlf_and_a_bom_read_like_a_clean_file(bench):
    bench.put("a.txt", "\ufeffone\r\ntwo\r\n")
    assert await bench.run("file_read", path="a.txt") == "one\ntwo\n"


async def test_binary_files_travel_as_base64(bench):
    encoded = base64.b64encode(bytes(range(256))).decode()
    await bench.run("file_write", path="a.bin", content=encoded, encoding="base64")
    assert await bench.run("file_read", path="a.bin", encoding="base64") == encoded
    assert "base64" in await bench.failure("file_read", path="a.bin")
    assert "not valid base64" in await bench.failure("file_write", path="b", content="é!", encoding="base64")


@pytest.mark.parametrize("tool", ["file_read", "send_file", "file_write", "content_search"])
async def test_a_fifo_is_refused_and_not_waited_for(bench, tool):
    os.mkfifo(bench.workspace / "pipe")
    more = {"file_write": {"content": "x"}, "content_search": {"pattern": "x"}}.get(tool, {})
    assert "not a regular file" in await bench.failure(tool, path="pipe", **more)


async def test_failures_name_their_cause(bench):
    os.truncate(bench.put("big"), disk.MAX_FILE_BYTES + 1)
    assert "10 MiB" in await bench.failure("file_read", path="big")
    assert "no file" in await bench.failure("file_read", path="absent")
    assert "is a folder" in await bench.failure("file_read", path=".")
    assert "big" in await bench.failure("file_write", path="big/inside", content="")


async def test_an_edit_keeps_the_mode_the_bom_and_every_other_byte(bench):
    path = bench.put("run.sh", b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\nend\r\n")
    path.chmod(0o750)
    await bench.run("file_edit", path="run.sh", old_string="one\ntwo", new_string="1\n2\n3")
    assert path.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n3\r\ncaf\xe9\nend\r\n"
    assert path.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    ("old", "why"), [("b", "does not occur"), ("aa", "more than once"), ("", "old_string")]
)
async def test_an_edit_needs_exactly_one_occurrence(bench, old, why):
    path = bench.put("a.txt", "aaa")
    assert why in await bench.failure("file_edit", path="a.txt", old_string=old, new_string="x")
    assert path.read_text() == "aaa"


async def test_edits_side_by_side_all_land(bench):
    path = bench.put("a.txt", "".join(f"<{n}>" for n in range(12)))
    await asyncio.gather(
        *(bench.run("file_edit", path="a.txt", old_string=f"<{n}>", new_string="x") for n in range(12))
    )
    assert path.read_text() == "x" * 12


LINES = st.text("ab\né", max_size=8)


@given(LINES, LINES, LINES, LINES, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\ufeff"]))
def test_an_edit_is_the_same_in_any_convention(before, old, after, new, newline, bom):
    def stored(text):
        return (bom + text.replace("\n", newline)).encode()

    assume("\n" in before + old + after)
    data = stored(f"{before}{old}!{old}{after}")
    edited = replace(data, find_once(plain(decode(data)), f"{old}!{old}"), new)
    assert edited == stored(before + new + after)


async def test_send_file_posts_the_file(bench):
    path = bench.put("report.csv", "a,b")
    await bench.run("send_file", path="report.csv")
    bench.put("empty")
    assert "empty" in await bench.failure("send_file", path="empty")
    assert bench.sent == [path]


@pytest.mark.parametrize("swapped", ["link", "linked folder", "fifo"])
async def test_send_file_sends_only_what_it_checked(bench, swapped):
    path = bench.put("out/config.toml", "a,b")
    await bench.run("send_file", path="out/config.toml")
    [checked] = bench.sent
    assert await read_for_upload(checked, 1) == ("config.toml", b"a,b")
    upload = await describe(checked)

    path.unlink()
    if swapped == "link":
        path.symlink_to(bench.home / "config.toml")
    elif swapped == "fifo":
        os.mkfifo(path)
    else:
        path.parent.rmdir()
        path.parent.symlink_to(bench.home)
    assert await describe(checked) == upload
    with pytest.raises(Fatal, match=r"it changed|not a regular file"):
        await read_for_upload(checked, 1)


async def test_a_secret_leaves_a_file_in_no_form(bench):
    bench.put("notes", f"key={SECRET}")
    assert await bench.run("file_read", path="notes") == "key=[secret]"
    assert "secrets" in await bench.failure("file_read", path="notes", encoding="base64")
    assert "secrets" in await bench.failure("send_file", path="notes")
    assert await bench.run("content_search", pattern=SECRET[:10]) == "[No matches.]"
    assert not bench.sent


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
async def test_a_secret_amid_binary_data_is_not_sent(bench, encoding):
    noise = bytes(range(255)) * 41
    bench.put("dump", noise + SECRET.encode(encoding) + noise)
    assert "secrets" in await bench.failure("send_file", path="dump")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_a_file_is_read_searched_and_edited_in_its_own_encoding(bench, encoding):
    text = "Le café coûte très cher à Genève.\r\nIl est fermé en été.\r\n"
    path = bench.put("menu.txt", text.encode(encoding))
    assert await bench.run("file_read", path="menu.txt") == text.replace("\r", "")
    assert await bench.run("content_search", pattern="fermé") == "menu.txt:2:Il est fermé en été."
    await bench.run("file_edit", path="menu.txt", old_string="café", new_string="thé")
    assert path.read_bytes() == text.replace("café", "thé").encode(encoding)


async def test_an_edit_that_the_files_encoding_cannot_hold_changes_nothing(bench):
    before = "Le café coûte très cher à Genève.".encode("cp1252")
    path = bench.put("menu.txt", before)
    assert "has no '茶'" in await bench.failure(
        "file_edit", path="menu.txt", old_string="café", new_string="茶"
    )
    assert path.read_bytes() == before
