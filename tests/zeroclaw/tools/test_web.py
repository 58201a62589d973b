"""Every name resolves to the test's own loopback server, so a broken guard could reach nothing else."""

import asyncio
import gzip
import socket

import pytest
from aiohttp import web
from aiohttp.abc import AbstractResolver
from hypothesis import given
from hypothesis import strategies as st

from tests.sims.documents import pdf
from tests.sims.server import Server, drop_connection
from zeroclaw.documents.html import readable
from zeroclaw.tools.contract import ToolContext, ToolError
from zeroclaw.tools.web.fetch import WebFetch
from zeroclaw_config.schema.agents import WebFetchConfig

PAGE = """<!doctype html><html><head><title>Caf&eacute;</title><style>p {color: red}</style></head><body>
<script>if (a < b) hidden()</script><h2> A   <b>bold</b>er
start</h2><p>See <a href="/more">more</a>.<br>Next</p><ul><li><p>one</p></li><li>two</ul>
<pre><code>if x:
    y</code></pre><table><tr><th>k</th> <th>v</th></tr><tr><td>a</td><td>1</td></tr></table>AT&T"""
TEXT = """Café

## A **bold**er start

See [more](http://a.test/more).\x20\x20
Next

- one
- two

```
if x:
    y
```

| k | v |
| --- | --- |
| a | 1 |

AT&T"""


class Loopback(AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        return [
            {
                "hostname": host,
                "host": "127.0.0.1",
                "port": port,
                "family": socket.AF_INET,
                "proto": 0,
                "flags": 0,
            }
        ]

    async def close(self):
        pass


class Site(Server):
    def __init__(self):
        super().__init__()
        self.seen = []
        self.app.router.add_get("/{page}", self._answer)

    def at(self, host, path):
        return f"{self.url.replace('127.0.0.1', host)}/{path}"

    async def _answer(self, request):
        self.seen.append(request.path)
        match request.match_info["page"]:
            case "page":
                return web.Response(text="<h1>Café</h1>", content_type="text/html", charset="latin-1")
            case "odd":
                return web.Response(
                    body="Café".encode(), headers={"Content-Type": "text/plain; charset=none"}
                )
            case "go":
                raise web.HTTPFound(request.query.get("to", "go"))
            case "packed":
                headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
                return web.Response(body=gzip.compress(b"1" * 2_000_000), headers=headers)
            case "image":
                return web.Response(body=b"\x89PNG", content_type="image/png")
            case "archive":
                return web.Response(body=b"PK\3\4", content_type="application/zip")
            case "report":
                return web.Response(body=pdf(["Sales doubled."]), content_type="application/octet-stream")
            case "drop":
                return drop_connection(request)
            case "slow":
                await asyncio.Event().wait()
        raise web.HTTPNotFound(text="No such page")


@pytest.fixture
async def site():
    async with Site() as server:
        yield server


def fetch(url, **config):
    fetcher = WebFetch(WebFetchConfig(allowed_private_hosts=["site.test"], **config), Loopback())
    return fetcher.fetch({"url": url}, ToolContext(None, None))


async def test_a_page_is_fetched_through_a_redirect(site):
    assert await fetch(site.at("site.test", "go?to=/page")) == "# Café"


async def test_a_charset_that_does_not_exist_is_read_as_utf8(site):
    assert await fetch(site.at("site.test", "odd")) == "Café"


@pytest.mark.parametrize("host", ["other.test", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_at_first_and_after_a_redirect(site, host):
    for url in (site.at(host, "page"), site.at("site.test", f"go?to={site.at(host, 'page')}")):
        with pytest.raises(ToolError, match="not public"):
            await fetch(url)
    assert site.seen == ["/go"]


async def test_a_redirect_obeys_the_lists(site):
    with pytest.raises(ToolError, match="blocked_domains"):
        url = site.at("site.test", f"go?to={site.at('no.site.test', 'page')}")
        await fetch(url, blocked_domains=["no.site.test"])


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("go", "redirects more than 10"),
        ("go?to=file:///a", "refused"),
        ("absent", "404 Not Found.\nNo such page"),
        ("image", "cannot see pictures"),
        ("archive", "application/zip"),
        ("drop", "could not be fetched"),
    ],
)
async def test_failures_are_explained(site, path, why):
    with pytest.raises(ToolError, match=why):
        await fetch(site.at("site.test", path))


async def test_the_size_limit_counts_unpacked_bytes(site):
    text = await fetch(site.at("site.test", "packed"), max_response_size=10)
    assert text == "[Only the first 10 bytes were read.]\n1111111111"


async def test_a_document_is_read_whole_or_not_at_all(site):
    assert "Sales doubled." in await fetch(site.at("site.test", "report"))
    with pytest.raises(ToolError, match="raise max_response_size"):
        await fetch(site.at("site.test", "report"), max_response_size=100)


async def test_the_time_limit(site, make):
    bench = make(config={"web_fetch": {"allowed_private_hosts": ["127.0.0.1"], "timeout_secs": 0.05}})
    assert "stopped after 0.05 s" in await bench.failure("web_fetch", url=f"{site.url}/slow")


def test_html_becomes_readable():
    assert readable(PAGE, "http://a.test/x") == TEXT


@given(
    st.lists(
        st.sampled_from(["<pre>", "</pre>", "<li>", "</li>", "<a href='//['>", "</a>", "<![x", "<", "&"])
    )
)
def test_broken_html_loses_nothing_before_the_break(pieces):
    assert readable("<p>kept</p>" + "".join(pieces), "http://a.test/").startswith("kept")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "<table><tr><th>Debit<th>Credit<tr><td><td>5</table>",
            "| Debit | Credit |\n| --- | --- |\n|  | 5 |",
        ),
        ("10<sup>6</sup> H<sub>2</sub>O", "10<sup>6</sup> H<sub>2</sub>O"),
        ("<s>90</s> <del>80</del> 60", "~~90~~ ~~80~~ 60"),
        ('<img alt="a map" src="data:x"> <a href="#top">up</a> snake_case', "a map up snake_case"),
        ("<div>" * 2000 + "deep", "deep"),
        ("<ol start=3><li>a<li value=7>b<ul><li>c</ul><li>d</ol>", "3. a\n7. b\n   - c\n8. d"),
        ("<ol reversed><li>silver<li>gold</ol>", "2. silver\n1. gold"),
    ],
    ids=["empty cell", "powers", "struck out", "no addresses", "deep", "numbers", "countdown"],
)
def test_a_page_keeps_its_meaning(html, expected):
    assert readable(html, "http://a.test/") == expected
