"""ASGI middleware that asks Weir about each request."""

import asyncio
import logging
from collections.abc import Callable, Mapping

import httpx
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)

Attributes = Callable[[Request], Mapping[str, str | int | float | None]]


class RateLimit:
    """Lets requests pass when Weir gives no answer within `timeout` seconds.

    `attributes` gives what rules count by besides `ip_address`. A value of None counts as absent.
    """

    def __init__(
        self,
        app: ASGIApp,
        weir: httpx.AsyncClient,
        timeout: float = 1.0,
        attributes: Attributes | None = None,
    ) -> None:
        self.app, self.weir, self.timeout, self.attributes = app, weir, timeout, attributes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        status, headers, delay_ms = await self.check(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), *headers]
            await send(message)

        await asyncio.sleep(delay_ms / 1000)
        app = self.app
        if status != 200:
            app = PlainTextResponse(httpx.codes.get_reason_phrase(status), status)
        await app(scope, receive, send_with_headers)

    async def check(self, scope: Scope) -> tuple[int, list[tuple[bytes, bytes]], int]:
        address = scope["client"][0] if scope.get("client") else None
        more = self.attributes(Request(scope)) if self.attributes else {}
        check = {
            # Weir resolves escapes itself, and would resolve those of a decoded path twice.
            "endpoint": scope["raw_path"].decode("latin-1"),
            "method": scope["method"],
            "attributes": {"ip_address": address, **more},
        }
        try:
            async with asyncio.timeout(self.timeout):
                answer = await self.weir.post("/v1/check", json=check)
            # Failing open here would let an overlong path escape every limit.
            if answer.status_code in (400, 413):
                return 400, [], 0
            if answer.status_code != 429:
                answer.raise_for_status()
            delay_ms = answer.json().get("delay_ms", 0)
        except (httpx.HTTPError, TimeoutError, ValueError) as error:
            log.warning("Weir does not answer: %r", error)
            return 200, [], 0
        wanted = (b"ratelimit", b"retry-after")
        headers = [pair for pair in answer.headers.raw if pair[0].lower().startswith(wanted)]
        return answer.status_code, headers, delay_ms
