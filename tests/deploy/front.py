"""deploy/nginx.conf before hubs that have the flags of docs/how-to/nginx.md. Each 10.0.0.N there is 127.0.0.N here."""

import re
import shlex
import socket
import ssl
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from aiohttp.resolver import DefaultResolver

from gpuyard.hub.auth.certificates import OwnAuthority
from tests.lab import GPUYARD, Process, free_port
from tests.lab.hub import PASSWORD, signed_in
from tests.lab.nginx import start_nginx
from tests.lab.process import GATEWAY_PORTS
from tests.lab.sockets import connect

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/how-to/nginx.md").read_text()
NAMES = ["gpu.example.org", "pages.example.org"]


def _keep_names_on_loopback(patch):
    """uvloop, under aiohttp, has a look-up of its own, which would ask the network."""
    plain, aiohttps = socket.getaddrinfo, DefaultResolver.resolve

    def local(host):
        return "127.0.0.1" if "example.org" in str(host) else host

    patch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: plain(local(host), *rest, **named))
    patch.setattr(
        DefaultResolver, "resolve", lambda it, host, *rest, **named: aiohttps(it, local(host), *rest, **named)
    )
    for name in ("no_proxy", "NO_PROXY"):
        patch.setenv(name, "*")


class Front:
    def __init__(self, stack, folder):
        self._stack, self.folder = stack, folder
        self.port, self.hub_port, self.gateway_port = free_port(), free_port(), GATEWAY_PORTS[0]
        self.url = f"https://gpu.example.org:{self.port}"
        self.authority = OwnAuthority(folder / "tls", [*NAMES, "*.pages.example.org"])
        self.tls = ssl.create_default_context(cafile=self.authority.ca_file)
        _keep_names_on_loopback(stack.enter_context(pytest.MonkeyPatch.context()))

    def start_hub(self, number, data, *more):
        (line,) = re.findall(r"^gpuyard (hub .*?)\n```", GUIDE.replace("\\\n", ""), re.M | re.S)
        line = line.replace("10.0.0.11", f"127.0.0.{number}").replace("10.0.0.2", "127.0.0.1")
        flags = shlex.split(re.sub(r"https://\S+", rf"\g<0>:{self.port}", line))
        ports = ["--port", self.hub_port, "--gateway-ports", f"{self.gateway_port}-{self.gateway_port + 1}"]
        argv, env = [*GPUYARD, *flags, *ports, "--data", data, *more], {"GPUYARD_ADMIN_PASSWORD": PASSWORD}
        return self._stack.enter_context(Process(argv, self.folder / f"hub-{number}.log", env))

    def start_nginx(self, change=str):
        config = change((ROOT / "deploy/nginx.conf").read_text())
        for theirs, ours in {
            "10.0.0.": "127.0.0.",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "listen 18471": "listen 127.0.0.1:18471",
            "/etc/ssl/gpuyard/chain.pem": str(self.authority.certificate_file),
            "/etc/ssl/gpuyard/key.pem": str(self.authority.key_file),
        }.items():
            config = config.replace(theirs, ours)
        ports = {"8470": self.hub_port, "18470": self.gateway_port, "18471": self.gateway_port + 1}
        config = re.sub(r":(8470|1847[01])\b", lambda found: f":{ports[found[1]]}", config)
        start_nginx(self._stack, config, self.folder, self.port)

    def signed_in(self, hub):
        hub.wait_until(lambda: self.browser().get("/healthz").is_success, "a hub to answer", timeout_s=90)
        return self._stack.enter_context(closing(signed_in(hub, self.url)))

    def browser(self, source="127.0.0.1"):
        transport = httpx.HTTPTransport(verify=self.tls, local_address=source)
        return self._stack.enter_context(httpx.Client(base_url=self.url, transport=transport, timeout=60))

    def socket(self, url, **options):
        return connect(f"ws{str(url)[4:]}", ssl=self.tls, proxy=None, **options)

    def logs(self):
        return "".join((self.folder / name).read_text() for name in ("access.log", "error.log", "nginx.log"))
