"""The real hub on a thread, spoken to over real sockets."""

import asyncio
import threading
from concurrent.futures import Future

import httpx
import uvloop
from argon2 import PasswordHasher

from gpuyard.hub.address import Address, listen
from gpuyard.hub.auth import secrets
from gpuyard.hub.options import Options
from gpuyard.hub.serve import run_server
from gpuyard.hub.state import open_hub
from gpuyard.hub.users.first_admin import ensure_first_admin
from tests.hub.puppet import Puppet
from tests.lab import free_port, wait_until
from tests.lab.database import with_tables
from tests.lab.hub import PASSWORD
from tests.lab.process import GATEWAY_PORTS

# Argon2 is slow on purpose, and the suite signs in thousands of times. A hub in a process of its own pays in full.
secrets._hasher = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
# Each new client would otherwise make a TLS context, and search the environment for proxies.
_CLIENT = {"timeout": 30, "verify": httpx.create_ssl_context(verify=False), "trust_env": False}


class RunningHub:
    """It has all that a lab Hub has but `process`, for a tenth of the cost."""

    def __init__(self, data, port=None):
        self.data = with_tables(data)
        self.port = port or free_port()  # one that the kernel chose could be given away during a restart
        self._opened = []
        self.start()
        self.admin = self.api = self.sign_in("admin")

    def invite(self):
        return ok(self.admin.post("/join-tokens", json={}))

    def servers(self):
        return ok(self.admin.get("/servers"))["items"]

    def start(self, **flags):
        ready = Future()

        async def run():
            options = Options(data=self.data, port=self.port, gateway_ports=GATEWAY_PORTS, **flags)
            with listen(options) as listener, open_hub(Address(options, listener.getsockname()[1])) as hub:
                await ensure_first_admin(hub.store, PASSWORD)
                ready.set_result((hub, asyncio.get_running_loop()))
                await run_server(hub, listener)

        self._thread = threading.Thread(target=uvloop.run, args=[run()], daemon=True)
        self._thread.start()
        self.inside, self._loop = ready.result(60)
        self.port, self.url = self.inside.address.port, self.inside.address.local_url

    def stop(self):
        self._loop.call_soon_threadsafe(self.inside.stopping.set)
        self._thread.join()

    def close(self):
        for thing in self._opened:
            thing.close()
        self.stop()

    def write(self, rule):
        """Change the database behind the API's back, as time or a fault would."""
        return asyncio.run_coroutine_threadsafe(self.inside.store.write(rule), self._loop).result()

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._opened.append(httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, **_CLIENT))
        return self._opened[-1]

    def sign_in(self, username, password=PASSWORD):
        return self.client(
            ok(self.client().post("/tokens", json={"username": username, "password": password}))["token"]
        )

    def user(self, username, role="member"):
        ok(self.admin.post("/users", json={"username": username, "password": PASSWORD, "role": role}))
        return self.sign_in(username)

    def puppet(self, name="gpu-01", **options):
        """A server that has joined, and has yet to connect."""
        self._opened.append(Puppet(self.url, name, **options))
        self._opened[-1].join(ok(self.admin.post("/join-tokens"))["token"]).raise_for_status()
        return self._opened[-1]

    def server(self, name="gpu-01", **options):
        """A server that is online."""
        puppet = self.puppet(name, **options)
        puppet.connect()
        self.await_status(puppet, "online")
        return puppet

    def row(self, puppet):
        return ok(self.admin.get(f"/servers/{puppet.id}"))

    def await_status(self, puppet, status):
        wait_until(lambda: self.row(puppet)["status"] == status, f"the server to be {status}")

    def run(self, client=None, **fields):
        return ok((client or self.admin).post("/containers", json={"image": "busybox", **fields}))

    def running(self, puppet, client=None, **fields):
        container = self.run(client, **fields)
        puppet.begin(puppet.order(container))
        return self.await_state(container, "running")

    def ask_for_one(self, **fields):
        return self.admin.post("/containers", json={"image": "busybox", **fields})

    def await_state(self, container, state):
        def arrived():
            now = ok(self.admin.get(f"/containers/{container['id']}"))
            return now["state"] == state and now

        return wait_until(arrived, f"the container to be {state}")

    def log(self, action=None):
        entries = ok(self.admin.get("/log", params={"limit": 1000}))["items"]
        return [entry for entry in entries if action in (None, entry["action"])]


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refused(response, status, code):
    """The sentence of a problem document with this status and code."""
    assert response.headers["Content-Type"] == "application/problem+json", response.text
    assert (response.status_code, response.json()["code"]) == (status, code), response.text
    return response.json()["detail"]
