"""Reads a public key as people paste or save it."""

import hashlib
import re
import unicodedata
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from gpuyard.hub.api.fields import MAX_NAME_LENGTH
from gpuyard.hub.errors import Invalid
from gpuyard.shared.ssh import PRIVATE_KEY_REFUSAL, holds_private_key

MIN_RSA_BITS = 2048
_MAX_ENCODED_LENGTH = 3000  # RSA of 16,384 bits
_ALGORITHMS = (
    "ssh-ed25519",
    "ssh-rsa",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "sk-ssh-ed25519@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
)
# A key begins with its algorithm's name, so it is found in the same way in OpenSSH's form and in RFC 4716's.
_BEGINNINGS = {b64encode(len(name).to_bytes(4) + name.encode()).decode()[:-4]: name for name in _ALGORITHMS}
_KEY = re.compile("|".join(r"\s*".join(map(re.escape, beginning)) for beginning in _BEGINNINGS))
_PIECE = re.compile(r"\s*([A-Za-z0-9+/=]+)")
_RFC_4716_COMMENT = re.compile(r"^[ \t]*Comment:(.*)", re.MULTILINE | re.IGNORECASE)
_MAKE_ANOTHER = "make another with `ssh-keygen -t ed25519`"
_NEAR_MISSES = {
    "ssh-dss|AAAAB3NzaC1kc3M": f"DSA keys are too weak; {_MAKE_ANOTHER}.",
    "-cert-v01@": "That is a certificate; give the public key itself.",
    "BEGIN (RSA )?PUBLIC KEY": "That key is in PEM form; convert it with `ssh-keygen -i -m PKCS8 -f FILE`.",
    "SHA256:": "That is a key's fingerprint; give the whole line from the .pub file.",
}


@dataclass(frozen=True)
class PublicKey:
    algorithm: str
    fingerprint: str
    comment: str


def read_public_key(text: str) -> PublicKey:
    """Options before the key are passed over. No refusal repeats the text, which may be secret."""
    if holds_private_key(text):
        raise Invalid("private-key", PRIVATE_KEY_REFUSAL)
    lines = ("".join(c for c in line if unicodedata.category(c) != "Cf") for line in text.splitlines())
    text = "\n".join(line for line in lines if not line.lstrip().startswith("#")).replace("\\\n", "")
    if re.search(r"(?:^|[,@])cert-authority\b", text, re.MULTILINE):
        raise Invalid("bad-key", "That is a certificate authority's key; give your own public key.")
    keys = {key.fingerprint: key for key in (_key_at(text, match) for match in _KEY.finditer(text))}
    if len(keys) > 1:
        raise Invalid("bad-key", f"That holds {len(keys)} keys; add one at a time.")
    if not keys:
        unknown = "That holds no SSH public key, which is a line such as `ssh-ed25519 AAAA…` in ~/.ssh/id_ed25519.pub."
        raise Invalid("bad-key", next((why for sign, why in _NEAR_MISSES.items() if re.search(sign, text)), unknown))
    return keys.popitem()[1]


def _key_at(text: str, beginning: re.Match[str]) -> PublicKey:
    """A wrapped key has no mark at its end, so pieces are added until it is whole."""
    algorithm, encoded, end = _BEGINNINGS["".join(beginning[0].split())], "", beginning.start()
    while len(encoded) < _MAX_ENCODED_LENGTH and (piece := _PIECE.match(text, end)):
        encoded, end = encoded + piece[1], piece.end()
        with suppress(ValueError, UnsupportedAlgorithm, NotImplementedError):
            blob = b64decode(encoded, validate=True)
            key = load_ssh_public_key(f"{algorithm} {encoded}".encode())
            if isinstance(key, RSAPublicKey) and key.key_size < MIN_RSA_BITS:
                raise Invalid("bad-key", f"An RSA key of {key.key_size} bits is too weak; {_MAKE_ANOTHER}.")
            header = _RFC_4716_COMMENT.search(text)
            comment = header[1] if header else text[end:].partition("\n")[0]
            digest = b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")
            return PublicKey(algorithm, f"SHA256:{digest}", _one_line(comment))
    raise Invalid("bad-key", "The key is cut off or damaged; copy the whole line from the .pub file again.")


def _one_line(comment: str) -> str:
    words = "".join(c if c.isprintable() else " " for c in comment).strip().strip("\"'`").split()
    return " ".join(words)[:MAX_NAME_LENGTH]
