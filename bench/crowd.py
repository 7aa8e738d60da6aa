"""A load generator: a real hub process on loopback, with a crowd of servers and browsers over WebSockets and TLS.

    with Crowd(folder) as crowd:
        crowd.add_servers(1000)
        crowd.add_work()
        crowd.add_browsers(20)
        crowd.set_gpu(crowd.servers[0], 3, gpu_percent=42)

The crowd lives on a thread of its own. A folder that has served before brings its servers and their work back sooner.
"""

import asyncio
import functools
import itertools
import ssl
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import httpx
import psutil
import uvloop

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.crowd_browser import PAGES, CrowdBrowser
from bench.crowd_server import IMAGE, CrowdServer
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.shared.tuning import allow_many_files
from tests.lab import GPUYARD, Process, free_port
from tests.lab.database import with_tables
from tests.lab.hub import PASSWORD

MEMBERS = 10
JOINING_AT_ONCE = 50


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def on_its_loop(method):
    @functools.wraps(method)
    def call(crowd, *args, **options):
        return asyncio.run_coroutine_threadsafe(method(crowd, *args, **options), crowd.loop).result()

    return call


class Crowd(ExitStack):
    """`api` is the admin's client under /api/v1, `token` its token, and `hub` the hub's Process."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = Path(folder), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.servers, self.browsers = [], []
        self.loop = uvloop.new_event_loop()
        self._numbers, self._browser_numbers, self._pages = itertools.count(), itertools.count(), itertools.cycle(PAGES)

    def __enter__(self):
        allow_many_files()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.authority = OwnAuthority(self.folder / "tls", ["127.0.0.1"])
        self._tls = ssl.create_default_context(cafile=self.authority.ca_file)
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        try:
            self._open_sessions()
            self.callback(self._disperse)
            self.start_hub()
            self.callback(lambda: self.hub.stop())
            self.hub.wait_for("gpuyard is running", timeout_s=120)
            self.token = self.sign_in("admin")
            self.api = self.client(self.token)
            self._known_ids = {server["name"]: server["id"] for server in ok(self.api.get("/overview"))["map"]}
        except BaseException:
            self.close()
            raise
        return self

    def start_hub(self):
        tls = ["--tls-cert", self.authority.certificate_file, "--tls-key", self.authority.key_file]
        ports = ["--port", self.port, "--gateway-ports", f"{self.port + 12_000}-{self.port + 12_009}"]
        argv = [*GPUYARD, "hub", "--data", with_tables(self.folder / "hub"), *ports, *tls]
        self.hub = Process(argv, self.folder / "hub.log", env={"GPUYARD_ADMIN_PASSWORD": PASSWORD})

    def start_gateway(self):
        """A hub starts it at its first use."""
        ok(self.api.get("/ssh"))

    def processes(self):
        """The hub's, and its gateway's."""
        hub = psutil.Process(self.hub.pid)
        return [hub, *hub.children(recursive=True)]

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        api = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, verify=self._tls, timeout=300)
        return self.enter_context(api)

    def sign_in(self, username):
        return ok(self.client().post("/tokens", json={"username": username, "password": PASSWORD}))["token"]

    @functools.cached_property
    def member_tokens(self):
        names = [f"member{number}" for number in range(1, MEMBERS + 1)]
        known = {user["username"] for user in ok(self.api.get("/users"))["items"]}
        for name in sorted(set(names) - known):
            ok(self.api.post("/users", json={"username": name, "password": PASSWORD}))
        return [self.sign_in(name) for name in names]

    @functools.cached_property
    def members(self):
        return [self.client(token) for token in self.member_tokens]

    def require_served_browsers(self):
        for browser in self.browsers:
            assert not browser.failures, browser.failures
            assert browser.frames, f"The {browser.page} page got no frame."

    def online_count(self):
        return ok(self.api.get("/overview"))["online_count"]

    def until(self, condition, pause_s=1.0):
        while not condition():
            assert self.hub.running, self.hub.output()
            time.sleep(pause_s)

    def add_servers(self, count):
        """Returns once they are online."""
        self.join(count)
        self.until(lambda: self.online_count() >= len(self.servers))

    def join(self, count):
        self._join(ok(self.api.post("/join-tokens", json={"uses": count}))["token"], count)

    def add_work(self):
        """For each ten servers, nine tasks and a container that never end. They hold 60% of the GPUs."""
        count = len(self.servers)
        if not ok(self.api.get("/tasks", params={"limit": 1}))["items"]:
            for member, gpus in zip(self.members[1:], itertools.cycle((8, 4, 4, 8, 2))):
                grid = {"seed": list(range(max(1, count // MEMBERS)))}
                ok(member.post("/sweeps", json={"image": IMAGE, "command": ["train"], "gpus": gpus, "grid": grid}))
            for member, _ in zip(itertools.cycle(self.members), range(count // MEMBERS)):
                ok(member.post("/containers", json={"image": IMAGE, "gpus": 1, "wait": True}))
        unsettled = {"state": ["queued", "starting"], "limit": 1}
        self.until(lambda: not ok(self.api.get("/tasks", params=unsettled))["items"])

    def add_browsers(self, count):
        """They take the pages in turn. One in four is the admin's, who sees everyone's work."""
        numbers = itertools.islice(self._browser_numbers, count)
        tokens = [self.member_tokens[number % MEMBERS] if number % 4 else self.token for number in numbers]
        self._open_browsers(tokens)

    @on_its_loop
    async def set_gpu(self, server, index, **fields):
        """The server's next report has these fields of a GpuReading, and so do all after it."""
        server.set_gpu(index, **fields)

    @on_its_loop
    async def take_away(self, server):
        await server.go()

    @on_its_loop
    async def bring_back(self, server):
        server.come()

    @on_its_loop
    async def close_browser(self, browser):
        self.browsers.remove(browser)
        await browser.close()

    @on_its_loop
    async def _open_sessions(self):
        """Apart, or a server would dial on a connection that a browser left, whose buffers a long list has widened."""
        self._of_servers, self._of_browsers = (
            aiohttp.ClientSession(self.url, connector=aiohttp.TCPConnector(ssl=self._tls, limit=0)) for _ in range(2)
        )

    @on_its_loop
    async def _join(self, token, count):
        new = [CrowdServer(self._of_servers, next(self._numbers)) for _ in range(count)]
        slots = asyncio.Semaphore(JOINING_AT_ONCE)

        async def join(server):
            async with slots:
                server.id = self._known_ids.get(server.name) or await server.join(token)

        await asyncio.gather(*map(join, new))
        for server in new:  # only now: on a busy machine their reports would hold up the others' joining
            server.come()
        self.servers += new

    @on_its_loop
    async def _open_browsers(self, tokens):
        ids = [server.id for server in self.servers]
        self.browsers += [CrowdBrowser(self._of_browsers, token, next(self._pages), ids) for token in tokens]

    @on_its_loop
    async def _disperse(self):
        await asyncio.gather(*(each.close() for each in self.browsers), *(each.go() for each in self.servers))
        await self._of_servers.close()
        await self._of_browsers.close()
