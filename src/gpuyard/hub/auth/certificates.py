"""The hub's own certificate authority. It signs for this hub alone, so agents trust it under any host name."""

import base64
import hashlib
import ipaddress
import logging
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from gpuyard.hub.errors import CannotStart
from gpuyard.hub.store.base import new_id, now
from gpuyard.shared.files import write_whole

CA_LIFE = timedelta(days=30 * 365)
CERTIFICATE_LIFE = timedelta(days=365)
CLOCK_SLACK = timedelta(days=2)  # a server whose clock is behind must still be able to join

logger = logging.getLogger("gpuyard.hub")


class OwnAuthority:
    def __init__(self, folder: Path, host_names: Iterable[str]) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self.certificate_file, self.key_file, self.ca_file = folder / "hub.pem", folder / "hub.key", folder / "ca.pem"
        self._host_names = sorted(set(host_names))
        try:
            self._ca_key, self._key = _key(folder / "ca.key"), _key(self.key_file)
            if not self.ca_file.exists():
                write_whole(self.ca_file, _authority(self._ca_key).public_bytes(Encoding.PEM))
            self._ca = x509.load_pem_x509_certificate(self.ca_file.read_bytes())
        except ValueError as error:
            raise CannotStart(f"A key or certificate in {folder} is damaged; put back your backup of it.") from error
        self.pem = self._ca.public_bytes(Encoding.PEM)
        self.fingerprint = self._ca.fingerprint(hashes.SHA256()).hex()
        public_key = self._key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.public_key_pin = base64.b64encode(hashlib.sha256(public_key).digest()).decode()
        self.renew()

    def renew(self) -> None:
        """The key stays, so that a join command which pins it keeps working."""
        certificate = (
            _draft(_name("gpuyard hub"), self._ca.subject, self._key, CERTIFICATE_LIFE, is_ca=False)
            .add_extension(x509.SubjectAlternativeName(map(_host, self._host_names)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._ca_key.public_key()), False)
            .sign(self._ca_key, hashes.SHA256())
        )
        try:
            write_whole(self.certificate_file, certificate.public_bytes(Encoding.PEM) + self.pem)
        except OSError as error:
            if not self.certificate_file.exists():
                raise CannotStart(f"Cannot write {self.certificate_file} ({error.strerror}).") from error
            logger.warning("The hub's certificate cannot be renewed (%s), so the last one stays.", error.strerror)


def _key(file: Path) -> ec.EllipticCurvePrivateKey:
    if not file.exists():
        new = ec.generate_private_key(ec.SECP256R1())
        write_whole(file, new.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    key = load_pem_private_key(file.read_bytes(), password=None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError(f"{file} is no elliptic-curve key")
    return key


def _authority(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    name = _name(f"gpuyard CA {new_id()}")
    return _draft(name, name, key, CA_LIFE, is_ca=True).sign(key, hashes.SHA256())


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta, *, is_ca: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_ca,
        crl_sign=is_ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now() - CLOCK_SLACK)
        .not_valid_after(now() + life)
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=0 if is_ca else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _host(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name.encode("idna").decode())
