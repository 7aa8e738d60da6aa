"""Hashing of passwords and tokens, and codes that are typed from paper."""

import asyncio
import hashlib
import re
import secrets
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

# OWASP's first choice for Argon2id. The library's default takes 64 MiB and four cores for each sign-in.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_workers = ThreadPoolExecutor(2, "password")  # so a whole class at once takes 38 MiB, and waits its turn
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # none looks like another


def digest(token: str) -> str:
    """Tokens are random, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()


def paper_code() -> str:
    """78 bits, so that it needs neither a slow hash nor a limit on tries."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(4))


def code_digest(typed: str) -> str:
    return digest(re.sub(r"[\W_]", "", typed).upper())


async def hash_password(password: str) -> str:
    return await asyncio.wrap_future(_workers.submit(_hasher.hash, password))


async def password_matches(password: str, stored: str | None) -> bool:
    if stored is None:
        await hash_password(password)  # takes as long as a check, so the time does not tell which users exist
        return False
    try:
        return await asyncio.wrap_future(_workers.submit(_hasher.verify, stored, password))
    except VerifyMismatchError:
        return False
