import asyncio
import os
import socket
import unittest

import httpx
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from weir_asgi import RateLimit


def user(request: Request) -> dict[str, str | None]:
    return {"user_id": request.query_params.get("user")}


async def get(url: str, paths: list[str], timeout: float = 60) -> list[httpx.Response]:
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=None) as weir:
        transport = httpx.ASGITransport(RateLimit(PlainTextResponse("hello"), weir, timeout, user))
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
            return [await client.get(path) for path in paths]


class RateLimitTest(unittest.TestCase):
    def test_the_third_request_is_denied(self) -> None:
        answers = asyncio.run(get(os.environ["WEIR_URL"], ["/hello"] * 3))
        self.assertEqual([answer.status_code for answer in answers], [200, 200, 429])
        self.assertEqual(answers[0].headers["ratelimit-remaining"], "1")
        self.assertIn("retry-after", answers[2].headers)

    def test_each_user_has_a_limit_of_their_own(self) -> None:
        paths = [f"/messages?user={name}" for name in ("alice", "alice", "bob")]
        answers = asyncio.run(get(os.environ["WEIR_URL"], paths))
        self.assertEqual([answer.status_code for answer in answers], [200, 429, 200])

    def test_an_overlong_path_does_not_pass(self) -> None:
        [answer] = asyncio.run(get(os.environ["WEIR_URL"], ["/" + "a" * 9000]))
        self.assertEqual(answer.status_code, 400)

    def test_requests_pass_when_weir_is_silent(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as silent, self.assertLogs("weir_asgi"):
            url = f"http://127.0.0.1:{silent.getsockname()[1]}"
            [answer] = asyncio.run(get(url, ["/hello"], timeout=0.05))
        self.assertEqual(answer.text, "hello")
