"""What every chat route goes through: the check of its `Origin`, and the wording of a refusal."""

from collections.abc import Awaitable, Callable

from aiohttp import web
from yarl import URL

from .openai_api import error_body
from .wire import Refused

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


async def handle(handler: Handler, request: web.Request, public_url: str | None) -> web.StreamResponse:
    try:
        _check_origin(request, public_url)
        return await handler(request)
    except Refused as refusal:
        return _response(request, refusal)
    except (ConnectionError, TimeoutError):
        # A clean end would pass for a whole answer.
        if request.transport:
            request.transport.abort()
        return web.Response(status=408)


def _check_origin(request: web.Request, public_url: str | None) -> None:
    own = {f"{scheme}://{request.host.lower()}" for scheme in ("http", "https")}
    if public_url:
        own.add(str(URL(public_url).origin()))
    origin = request.headers.get("Origin")
    if origin is not None and origin.lower() not in own:
        raise Refused(403, "Another site's page may not use this. Behind a proxy, set [gateway] public_url.")


def _response(request: web.Request, refusal: Refused) -> web.Response:
    is_openai = request.path.startswith("/v1/")
    body = error_body(str(refusal), refusal.status) if is_openai else {"error": str(refusal)}
    if refusal.retry_after is None:
        return web.json_response(body, status=refusal.status)
    headers = {"Retry-After": str(refusal.retry_after)}
    return web.json_response(
        body | {"retry_after": refusal.retry_after}, status=refusal.status, headers=headers
    )
