"""A real `gpuyard hub` process, with its admin signed in."""

import contextlib

import httpx

from tests.lab.database import with_tables
from tests.lab.forks import GPUYARD
from tests.lab.process import free_port

PASSWORD = "a password for the lab"


class Hub:
    """`spawn` is the fixture, and `api` an httpx client under /api/v1.

    In a `namespace` the hub listens on every address, so it speaks TLS with its own authority.
    """

    def __init__(self, spawn, data, namespace=None):
        self.port = free_port()
        self.url = f"{'https' if namespace else 'http'}://127.0.0.1:{self.port}"
        argv = [*GPUYARD, "hub", "--data", with_tables(data), "--port", self.port]
        if namespace:
            argv = namespace.wrap([*argv, "--host", "0.0.0.0"])
            namespace.publish(self.port)
        self.process = spawn(argv, env={"GPUYARD_ADMIN_PASSWORD": PASSWORD})
        self.api = signed_in(self.process, self.url)

    def invite(self):
        return self.api.post("/join-tokens", json={}).raise_for_status().json()

    def servers(self):
        return self.api.get("/servers").raise_for_status().json()["items"]


def signed_in(process, url):
    """Wait for the hub that `process` runs, and return its admin's client."""
    api = httpx.Client(base_url=f"{url}/api/v1", verify=False, timeout=30)

    def sign_in():
        with contextlib.suppress(httpx.TransportError):
            return api.post("/tokens", json={"username": "admin", "password": PASSWORD}).raise_for_status().json()
        return None

    api.headers["Authorization"] = f"Bearer {process.wait_until(sign_in, 'the hub to answer', timeout_s=90)['token']}"
    return api
