"""Slows down whoever guesses. Only wrong tries count, so a class behind one address gets in at once."""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from ipaddress import IPv6Address, IPv6Network

from cachetools import TTLCache

from gpuyard.hub.api.fields import DAY_S
from gpuyard.hub.auth.throttle import MAX_KEYS, Throttle
from gpuyard.hub.errors import Refusal, TooOften, Unauthenticated
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User

WINDOW_S = 300
WRONG_PER_PAIR = 10  # of a name and an address
WRONG_PER_NAME = 50
WRONG_PER_ADDRESS = 400
WRONG_OTPS_PER_HOUR = 10

Limit = tuple[Throttle, Hashable, str]


class Guesses:
    def __init__(self, _hub: Hub) -> None:
        self._pairs = Throttle(WRONG_PER_PAIR, WINDOW_S)
        self._names = Throttle(WRONG_PER_NAME, WINDOW_S)
        self._addresses = Throttle(WRONG_PER_ADDRESS, WINDOW_S)
        self._otps = Throttle(WRONG_OTPS_PER_HOUR, 3600)
        self._familiar: TTLCache[Hashable, bool] = TTLCache(MAX_KEYS, 30 * DAY_S, time.monotonic)

    @contextmanager
    def password(self, username: str, user: User | None, address: str | None) -> Iterator[None]:
        # With the hash, so that whoever has locked themselves out gets in as soon as their password is reset.
        name = username, user and user.password_hash
        pair = name, _network(address)
        limits: list[Limit] = [(self._pairs, pair, "wrong passwords for this name; wait five minutes")]
        if pair not in self._familiar:  # so a stranger's guesses lock nobody out of where they have signed in before
            limits.append((self._names, name, "wrong passwords for this name; wait five minutes"))
            limits.append((self._addresses, _network(address), "wrong passwords from this address; wait five minutes"))
        with _counted(limits):
            yield
        self._pairs.forget(pair)
        self._familiar[pair] = True

    @contextmanager
    def otp(self, user: User) -> Iterator[None]:
        """For all addresses together: only someone who has the password gets this far."""
        key = user.sealed_totp, user.password_hash
        with _counted([(self._otps, key, "wrong codes for this name; wait an hour")] if user.has_totp else []):
            yield


@contextmanager
def _counted(limits: list[Limit]) -> Iterator[None]:
    """Counted ahead and taken back afterwards, or any number of guesses could be under way at once."""
    for throttle, key, complaint in limits:
        if throttle.is_full(key):
            raise TooOften("too-many-tries", f"There were too many {complaint}.")
    for throttle, key, _ in limits:
        throttle.count(key)
    wrong = False
    try:
        yield
    except Refusal as error:
        wrong = isinstance(error, Unauthenticated) and error.code.startswith("wrong-")
        raise
    finally:
        for throttle, key, _ in [] if wrong else limits:
            throttle.take_back(key)


def _network(address: str | None) -> Hashable:
    """One IPv6 machine has a whole /64 to choose from."""
    try:
        parsed = IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped) if parsed.ipv4_mapped else IPv6Network((int(parsed), 64), strict=False)
