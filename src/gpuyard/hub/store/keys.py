"""The keys that a standby needs from the active hub. The database holds them, and can read none."""

import base64
from contextlib import suppress
from pathlib import Path

import msgspec
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from gpuyard import __version__
from gpuyard.hub.store.roll import Legacy, Place
from gpuyard.hub.store.vault import Vault
from gpuyard.shared.files import write_whole

# A join line pins hub.key. A browser trusts a port of the gateway with what it has stored for that port's owner.
SHARED_FILES = ("tls/ca.key", "tls/ca.pem", "tls/hub.key", "gateway/ssh_host_key", "gateway/ports.json")


def shared_files(data: Path) -> dict[str, str]:
    found = {}
    for name in SHARED_FILES:
        with suppress(FileNotFoundError):
            found[name] = (data / name).read_text()
    return found


def legacy_of(data: Path, place: Place, hub_id: str | None) -> Legacy:
    """What a data folder leaves in PostgreSQL for the next hub."""
    sealed_files = Vault(data).seal(msgspec.json.encode(shared_files(data)).decode())
    return Legacy(left_by=hub_id, version=hub_id and __version__, sealed_files=sealed_files, place=place)


def unsealed(sealed_files: str, vault: Vault) -> dict[str, str]:
    """Raises Conflict where the vault has another key."""
    return msgspec.json.decode(vault.unseal(sealed_files), type=dict[str, str])


def take_files(data: Path, files: dict[str, str]) -> None:
    own = shared_files(data)
    for name in SHARED_FILES:
        if name in files and files[name] != own.get(name):
            (data / name).parent.mkdir(0o700, exist_ok=True)
            write_whole(data / name, files[name].encode())


class Letterbox:
    """Anyone can seal a secret for it. Its private key stays in this process's memory."""

    def __init__(self) -> None:
        self._key = X25519PrivateKey.generate()
        self.public_key = self._key.public_key().public_bytes_raw().hex()

    def seal_for(self, public_key: str, secret: bytes) -> str:
        return f"{self.public_key} {self._cipher(public_key).encrypt(secret).decode()}"

    def open(self, letter: str) -> bytes:
        sender, _, token = letter.partition(" ")
        return self._cipher(sender).decrypt(token)

    def _cipher(self, other: str) -> Fernet:
        shared = self._key.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(other)))
        context = " ".join(["gpuyard secret.key", *sorted([self.public_key, other])]).encode()
        return Fernet(base64.urlsafe_b64encode(HKDF(SHA256(), 32, None, context).derive(shared)))
