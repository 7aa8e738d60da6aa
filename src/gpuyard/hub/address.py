"""Where the hub listens, and the addresses under which it is reached."""

import errno
import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil

from gpuyard.hub.errors import CannotStart
from gpuyard.hub.options import Options
from gpuyard.shared.loopback import is_loopback

_EVERYWHERE = ("0.0.0.0", "::", "")
_VIRTUAL_INTERFACES = ("docker", "br-", "virbr", "veth", "gy", "cni", "flannel")


def listen(options: Options) -> socket.socket:
    host, port = options.host, options.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096, dualstack_ipv6=host == "::")
        # Connections inherit it. Only uvloop sets it for such a socket, and without it each answer waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotStart(f"Port {port} is already in use on {host}; choose another with --port.") from error
        cause = (error.strerror or "").partition(" (while")[0]
        raise CannotStart(f"Cannot listen on {host} port {port} ({cause}); check --host and --port.") from error


@dataclass(frozen=True)
class Address:
    options: Options
    port: int

    @property
    def local_url(self) -> str:
        """For a program on this machine."""
        return self.url("127.0.0.1" if self.options.host in _EVERYWHERE else self.options.host)

    @property
    def host_names(self) -> list[str]:
        public = urlsplit(self.options.url or "").hostname
        names = ["localhost", "127.0.0.1", "::1", socket.gethostname(), *_own_addresses(), self.options.host, public]
        if domain := self.options.gateway_domain:
            names += [f"*.{domain}", urlsplit(self.options.gateway_url or "").hostname]
        return [name for name in names if name and name not in _EVERYWHERE]

    def for_others(self, seen_at_url: str | None = None) -> str:
        """The admin's own word, else the address that worked for whoever asks, else one of this machine's."""
        if self.options.url:
            return self.options.url.rstrip("/")
        if seen_at_url and not is_loopback(urlsplit(seen_at_url).hostname or ""):
            return seen_at_url.rstrip("/")
        if self.options.host in _EVERYWHERE:
            return self.url(next(iter(_own_addresses()), "127.0.0.1"))
        return self.local_url

    def url(self, host: str, port: int | None = None) -> str:
        scheme = "https" if self.options.tls_cert or self.options.uses_own_ca else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port or self.port}"


def _own_addresses() -> list[str]:
    """Read from the interfaces, with physical ones and IPv4 first. Nothing is sent anywhere to learn them."""
    found = [
        (interface.startswith(_VIRTUAL_INTERFACES), ipaddress.ip_address(entry.address))
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    ]
    found.sort(key=lambda pair: (pair[0], pair[1].version))
    return [str(address) for _, address in found if not (address.is_loopback or address.is_link_local)]
