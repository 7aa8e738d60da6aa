"""How the hub and its gateway reach an API server, and prove who they are."""

import ssl
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct


class Credentials(Struct, frozen=True, kw_only=True):
    server: str
    ca_pem: str | None = None  # without one, the system's authorities
    token: str | None = None
    cert_pem: str | None = None
    key_pem: str | None = None
    tls_server_name: str | None = None
    insecure: bool = False

    def __repr__(self) -> str:
        return f"Credentials(for {self.server!r})"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def ssl_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.ca_pem:
            context.load_verify_locations(cadata=self.ca_pem)
        elif self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        else:
            context.load_default_certs()
        if self.cert_pem:
            with TemporaryDirectory() as folder:  # OpenSSL takes a key only from a file
                file = Path(folder, "client.pem")
                file.write_text(f"{self.cert_pem}\n{self.key_pem}")
                context.load_cert_chain(file, password="")
        return context
