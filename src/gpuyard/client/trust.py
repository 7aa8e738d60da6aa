"""Which certificates the client believes."""

import hashlib
import ssl
from contextlib import suppress
from typing import NamedTuple

import httpx

from gpuyard.client.errors import BadSettings, UntrustedCertificate
from gpuyard.client.settings import Settings
from gpuyard.protocol.join import CA_PATH


class OfferedCa(NamedTuple):
    pem: str
    fingerprint: str  # SHA-256, in lower-case hex


def tls_context(settings: Settings) -> ssl.SSLContext:
    if settings.url.startswith("http:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and loading the system's CAs is slow
    try:
        context = ssl.create_default_context(cafile=settings.ca_file, cadata=settings.pinned_ca)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise BadSettings(f"The CA in {settings.ca_file or 'the saved sign-in'} cannot be used: {cause}.") from error
    # The hub's own CA signs nothing but the hub, which cannot know every name and tunnel that it is reached by.
    context.check_hostname = settings.pinned_ca is None
    return context


def offered_ca(settings: Settings) -> OfferedCa:
    """What the other end says its CA is. Believe it only once a person has compared the fingerprint."""
    try:
        answer = _ask_any(settings)
        # Only the certificate that the fingerprint covers is kept, so no second one can be slipped in behind it.
        first, footer, _ = answer.raise_for_status().text.strip().partition(ssl.PEM_FOOTER)
        der = ssl.PEM_cert_to_DER_cert(first + footer)
    except (httpx.HTTPError, ValueError) as error:
        raise UntrustedCertificate(
            f"This machine does not trust the certificate of {settings.url}, and the hub has no CA of its own; "
            "check the address, or set GPUYARD_CA_FILE to the CA that signed it."
        ) from error
    return OfferedCa(ssl.DER_cert_to_PEM_cert(der), hashlib.sha256(der).hexdigest())


def _ask_any(settings: Settings) -> httpx.Response:
    def ask(url: str) -> httpx.Response:
        return httpx.get(url + CA_PATH, verify=False, trust_env=not settings.loopback)

    for url in settings.urls[:-1]:
        with suppress(httpx.TransportError):
            return ask(url)
    return ask(settings.urls[-1])
