"""Hubs as processes on one PostgreSQL database."""

import contextlib

import httpx

from tests.hub.harness import ok
from tests.lab import GPUYARD, free_port
from tests.lab.hub import PASSWORD, signed_in
from tests.lab.process import GATEWAY_PORTS


class PairedHub:
    """In a `namespace` it speaks TLS, with the authority that the hubs share."""

    def __init__(self, spawn, data, database, *flags, namespace=None):
        self.data, self.port, self._spawn = data, free_port(), spawn
        self.url = f"{'https' if namespace else 'http'}://127.0.0.1:{self.port}"
        ports = "{}-{}".format(*GATEWAY_PORTS)
        argv = [*GPUYARD, "hub", "--data", data, "--port", self.port, "--database", database, "--gateway-ports", ports]
        self._argv = [*argv, *flags]
        if namespace:
            self._argv = namespace.wrap([*self._argv, "--host", "0.0.0.0", "--url", self.url])
            namespace.publish(self.port)
        self.start()

    def start(self):
        self.process = self._spawn(self._argv, env={"GPUYARD_ADMIN_PASSWORD": PASSWORD})

    def sign_in(self):
        self.admin = signed_in(self.process, self.url)
        return self

    def beside(self, active):
        """Once it is the standby of that one, whose admin's token it will take."""
        self.admin = httpx.Client(base_url=f"{self.url}/api/v1", headers=active.admin.headers, verify=False, timeout=30)
        return self.once("standby")

    def role(self):
        with contextlib.suppress(httpx.TransportError):
            answer = self.admin.get(f"{self.url}/healthz")
            return "active" if answer.is_success else answer.json()["code"]
        return None

    def once(self, role):
        self.process.wait_until(lambda: self.role() == role, f"the hub to be {role}", timeout_s=60)
        return self

    def roles(self):
        return {each["url"]: each["role"] for each in ok(self.admin.get("/hubs"))["items"]}

    def await_online(self, count):
        def online():
            return [row["status"] for row in ok(self.admin.get("/servers?limit=1000"))["items"]] == ["online"] * count

        self.process.wait_until(online, f"{count} servers to be online", timeout_s=60)

    def log(self, action):
        return [each for each in ok(self.admin.get("/log?limit=1000"))["items"] if each["action"] == action]
