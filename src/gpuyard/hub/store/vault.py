"""Encrypts stored secrets, with a key that lies outside the database."""

import hmac
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from gpuyard.hub.errors import CannotStart, Conflict
from gpuyard.shared.files import write_whole

SECRET_KEY = "secret.key"


class Vault:
    def __init__(self, folder: Path) -> None:
        file = folder / SECRET_KEY
        if not file.exists():
            write_whole(file, Fernet.generate_key())
        self._key = file.read_bytes().strip()
        try:
            self._cipher = Fernet(self._key)
        except ValueError as error:
            raise CannotStart(f"{file} is damaged; put back the copy from your backup.") from error

    @property
    def key(self) -> bytes:
        return self._key

    def seal(self, secret: str) -> str:
        return self._cipher.encrypt(secret.encode()).decode()

    def unseal(self, sealed: str) -> str:
        try:
            return self._cipher.decrypt(sealed).decode()
        except InvalidToken as error:
            raise Conflict("wrong-secret-key", "A stored secret was encrypted with another secret.key.") from error

    def fingerprint(self, content: bytes) -> str:
        """Keyed, since a plain hash of a request would let its password be guessed offline."""
        return hmac.new(self._key, b"fingerprint:" + content, "sha256").hexdigest()

    def sign(self, content: bytes) -> str:
        return hmac.digest(self._key, b"signature:" + content, "sha256")[:16].hex()
