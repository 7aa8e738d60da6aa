"""How the hub was asked to run."""

from dataclasses import dataclass
from pathlib import Path

from gpuyard.shared.loopback import is_loopback
from gpuyard.shared.ports import GATEWAY_PORTS


@dataclass(frozen=True, kw_only=True)
class Options:
    data: Path
    host: str = "127.0.0.1"
    port: int = 8470
    database: str | None = None
    files: Path | None = None  # the users'; None: where they were before, at first in the data folder
    url: str | None = None  # the address that others use, where the hub cannot tell: behind a proxy
    tls_cert: Path | None = None
    tls_key: Path | None = None
    plain_http: bool = False
    trusted_proxy: tuple[str, ...] = ()  # addresses whose X-Forwarded-For is believed
    gateway_ports: tuple[int, int] = GATEWAY_PORTS
    gateway_url: str | None = None  # of the gateway's main port, behind a proxy
    gateway_domain: str | None = None  # each owner's pages get a subdomain of it, and otherwise a port
    admin_password: str | None = None

    @property
    def uses_own_ca(self) -> bool:
        return not (self.tls_cert or self.plain_http or is_loopback(self.host))
