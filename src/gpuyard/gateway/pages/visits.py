"""A visit is one sign-in's use of one port of one container. The gateway's cookie stands for it, and for no more."""

import asyncio
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from gpuyard.gateway.pages.messages import OpenPage, base_path
from gpuyard.gateway.permits import Permit

COOKIE = "gpuyard-visit"
UNUSED_LIFE_S = 3 * 24 * 3600  # a laptop that was shut over a weekend can still save its notebook
MAX_APP_COOKIES = 256
MAX_REQUESTS_OF_A_VISIT = 1024  # with its WebSockets, and those that wait their turn

_Key = tuple[str | None, str, int]


def cookies_in(request: web.Request) -> list[str]:
    """Each as `name=value`. A name can come twice, since a neighbour's script can set cookies too."""
    return [pair.strip() for header in request.headers.getall("Cookie", ()) for pair in header.split(";")]


class Visit:
    def __init__(self, permit: Permit[OpenPage]) -> None:
        self.permit = permit
        self.page = permit.purpose
        self.base_path = base_path(self.page.workload_id, self.page.port)
        self.secret = secrets.token_urlsafe(32)
        self._app_cookies: dict[int, None] = {}  # their hashes, oldest first
        self.requests = 0
        self._used_at_s = time.monotonic()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1
            self._used_at_s = time.monotonic()

    @property
    def life_left_s(self) -> float:
        return UNUSED_LIFE_S - (0 if self.requests else time.monotonic() - self._used_at_s)

    def note_cookie(self, pair: str) -> None:
        self._app_cookies.pop(hash(pair), None)
        self._app_cookies[hash(pair)] = None
        if len(self._app_cookies) > MAX_APP_COOKIES:
            del self._app_cookies[next(iter(self._app_cookies))]

    def own_cookies(self, request: web.Request) -> list[str]:
        """Those that the app itself has set. The browser also sends those of whatever else is on this host."""
        return [pair for pair in cookies_in(request) if hash(pair) in self._app_cookies]


class Visits:
    def __init__(self) -> None:
        self._by_secret: dict[str, Visit] = {}
        self._by_key: dict[_Key, Visit] = {}
        self._endings: set[asyncio.Task[None]] = set()

    def begin(self, permit: Permit[OpenPage]) -> Visit:
        """Opening a page again joins the visit under way, so that its other tabs go on working."""
        page = permit.purpose
        key = page.token_id, page.workload_id, page.port
        visit = self._by_key.get(key)
        if visit and not visit.permit.revoked.done() and visit.page.keep_prefix == page.keep_prefix:
            permit.release()
            return visit
        visit = Visit(permit)
        self._by_key[key] = self._by_secret[visit.secret] = visit
        ending = asyncio.create_task(self._end_in_time(key, visit))
        self._endings.add(ending)
        ending.add_done_callback(self._endings.discard)
        return visit

    def find(self, request: web.Request, owner_id: str, workload_id: str, port: int) -> Visit | None:
        """Cookies ignore ports, so one is also sent to its path on every other owner's origin, and is void there."""
        for pair in cookies_in(request):
            visit = self._by_secret.get(pair.removeprefix(f"{COOKIE}="))
            if visit is None or visit.permit.revoked.done():
                continue
            if (visit.page.owner_id, visit.page.workload_id, visit.page.port) == (owner_id, workload_id, port):
                return visit
        return None

    def owner_ids(self) -> set[str]:
        return {visit.page.owner_id for visit in self._by_secret.values()}

    async def _end_in_time(self, key: _Key, visit: Visit) -> None:
        with visit.permit:
            while visit.life_left_s > 0 and not visit.permit.revoked.done():
                await asyncio.wait([visit.permit.revoked], timeout=visit.life_left_s)
            del self._by_secret[visit.secret]
            if self._by_key.get(key) is visit:
                del self._by_key[key]
