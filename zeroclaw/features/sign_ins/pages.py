"""The pages that a browser passes on its way to a service, and back.

The link gives the browser a cookie, and only a browser with that cookie can finish. So nobody can pass the
service's own address on to a colleague, and get that colleague's account.
"""

from html import escape

from aiohttp import web

from ...core.text import digest
from .holders import SPENT, SignInError
from .keeper import Keeper
from .records import LINK_SECS, Link

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
}
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><title>{title}</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 32rem; margin: 15vh auto; padding: 0 1rem">
<h1>{title}</h1><p>{text}</p>{form}
"""
_FORM = '<form method="post"><button style="font: inherit; padding: .5rem 1.5rem">Continue</button></form>'


class Pages:
    """The gateway's pages for signing in."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper

    async def show(self, request: web.Request) -> web.Response:
        """It spends nothing, since platforms fetch a link for its preview."""
        link = await self._keeper.records.unopened_link(request.match_info["secret"])
        if link is None:
            return _page("Not signed in", SPENT, 410)
        text = (
            f"The bot will use your {link.server} account for {link.label}. "
            "If somebody else gave you this link, close this page."
        )
        return _page(f"Sign in to {link.server}", text, form=_FORM)

    async def leave(self, request: web.Request) -> web.Response:
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":  # another site's form
            return await self.show(request)
        link = await self._keeper.records.open_link(request.match_info["secret"])
        if link is None:
            return _page("Not signed in", SPENT, 410)
        response = web.Response(status=303, headers=_HEADERS | {"Location": link.authorization_url})
        response.set_cookie(
            _cookie(link),
            link.session,
            max_age=LINK_SECS,
            httponly=True,
            samesite="Lax",
            # TLS ends at a proxy, so only the browser can say whether there is any.
            secure=request.headers.get("Origin", "").startswith("https://"),
        )
        return response

    async def come_back(self, request: web.Request) -> web.Response:
        oauth = self._keeper.oauth
        try:
            link = await oauth.link_of(request.raw_path)
            if link.is_pasted:
                text = (
                    "Copy this page's address, and paste it where you got the link. Give it to nobody else: "
                    "they would get your account."
                )
                return _page("One more step", text)
            if not (session := request.cookies.get(_cookie(link))):
                raise SignInError("This sign-in began in another browser. Ask the bot for a new link.")
            await oauth.finish(link, request.raw_path, session)
        except SignInError as error:
            return _page("Not signed in", str(error), 400)
        return _page(f"Signed in to {link.server}", "You can close this page, and go back to the chat.")


def _cookie(link: Link) -> str:
    """Each link has its own, since a person may have several open."""
    return f"zeroclaw_sign_in_{digest(link.session)[:12]}"


def _page(title: str, text: str, status: int = 200, form: str = "") -> web.Response:
    body = _PAGE.format(title=escape(title), text=escape(text), form=form).encode(errors="replace")
    return web.Response(status=status, body=body, content_type="text/html", charset="utf-8", headers=_HEADERS)
