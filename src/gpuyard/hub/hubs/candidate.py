"""A hub on PostgreSQL, from its start until it may serve."""

import hashlib
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace
from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import DBAPIError

from gpuyard import __version__
from gpuyard.hub.address import Address
from gpuyard.hub.backups.contents import VERSION, version_of
from gpuyard.hub.errors import CannotStart, Conflict, DatabaseAway
from gpuyard.hub.store import keys, lock, places, roll
from gpuyard.hub.store.base import now
from gpuyard.hub.store.engines import shown
from gpuyard.hub.store.folder import opening, writing_to
from gpuyard.hub.store.lock import Lock, Look
from gpuyard.hub.store.roll import About, Known, Legacy, Place
from gpuyard.hub.store.vault import SECRET_KEY, Vault
from gpuyard.shared.files import write_whole
from gpuyard.shared.versions import is_older

KEYS_WAIT_S = 30
_NO_KEYS = "It has no keys yet, and cannot take over until the active hub has sent them."


def about(address: Address) -> About:
    return About(name=socket.gethostname(), url=address.for_others(), version=__version__, started_at=now())


def hub_id(address: Address) -> str:
    """From where it runs, since a file would be copied with its folder."""
    reached_at = address.for_others().partition("//")[2]
    where = f"{socket.gethostname()} {address.options.data.absolute()} {address.port} {reached_at}"
    return hashlib.sha256(where.encode()).hexdigest()[:16]


class Candidate:
    """All of it blocks. Hold the data folder."""

    def __init__(self, address: Address, url: URL) -> None:
        self.id, self.about = hub_id(address), replace(about(address), is_paired=True)
        self.lock = Lock(url, self.id)
        self.legacy: Legacy | None = None
        self.has_keys = False
        self.active: Known | None = None
        self.predecessor: Known | None = None  # the other hub that it took over from
        self._data = address.options.data
        self._files = address.options.files
        self._place: Place | None = None
        self._letterbox = keys.Letterbox()
        self._free: tuple[int, float] | None = None  # after which grip, and since when

    @contextmanager
    def standing(self) -> Iterator[None]:
        """Raises CannotStart for all that is wrong from the start. Later troubles are waited out."""
        try:
            with opening(self.lock.url):
                self.lock.prepare()
                is_free = self.lock.look().pid is None
                with self.lock.aside.connect() as connection:
                    self.legacy = roll.read_legacy(connection)
            if is_free and (why := self._too_old()):
                raise CannotStart(f"This hub cannot start. {why}")
            self._check_key()
            places.require_moved(self._data, self._files, self._recorded_place())
            try:
                yield
            finally:
                if self.has_keys and (self.lock.is_proven or not self.lock.term):
                    with suppress(DatabaseAway, DBAPIError), self.lock.aside.connect() as connection:
                        roll.check_in(connection, self.id, replace(self.about, has_stopped=True))
        finally:
            self.lock.close()

    def stand_again(self) -> None:
        self.lock.close()
        self.lock, self._free, self.predecessor = Lock(self.lock.url, self.id), None, None

    def take_turn(self) -> bool:
        """False once it is ready to be the standby of another."""
        with opening(self.lock.url):
            deadline_s = time.monotonic() + KEYS_WAIT_S
            while not self.try_turn():
                if self.has_keys and (self._free is None or self._too_old()):
                    return False
                if time.monotonic() > deadline_s:
                    raise CannotStart(f"The active hub on {shown(self.lock.url)} sends no keys; see its output.")
                time.sleep(lock.BEAT_S)
        return True

    def take_office(self, engine: Engine) -> places.Found:
        """Once its folder has all keys. They are on record before any secret is stored with them."""
        found, self._place = places.settle(self._data, self._files, self._recorded_place())
        with engine.execution_options(writes=True).begin() as connection:
            self.leave_legacy(connection)
        self.has_keys = True
        return found

    def leave_legacy(self, connection: Connection) -> None:
        assert self._place
        roll.leave_legacy(connection, keys.legacy_of(self._data, self._place, self.id))
        roll.forget_old_hubs(connection)

    def try_turn(self) -> bool:
        """True once it holds the lock."""
        try:
            look = self.lock.look()
            self._learn(look)
            if look.pid is not None:
                self._free = None
                return False
            if not self._has_waited(look):
                return False
            if self.legacy and not self.has_keys:
                raise CannotStart(
                    f"{self._data} has no secret.key for {shown(self.lock.url)}, and no hub is active to send it; "
                    "start the hub that has it, or copy it here from that hub's data folder."
                )
            if self._too_old() or not self.lock.take(look):
                return False
        except DatabaseAway:
            self._free = None
            raise
        self.predecessor = self.active if self.active and self.active.id != self.id else None
        return True

    def _learn(self, look: Look) -> None:
        with writing_to(self._data), self.lock.aside.connect() as connection:
            self.legacy = legacy = roll.read_legacy(connection)
            self.active = next(
                (each for each in roll.known_hubs(connection) if each.id == look.holder),
                self.active if look.holder is None else None,  # it has resigned just now
            )
            files = self._check_key()
            problem = self._too_old() or places.follow(self._data, self._files, self._recorded_place()).problem
            asks = legacy is not None and files is None
            public_key = self._letterbox.public_key if asks else None
            self.about = replace(self.about, problem=_NO_KEYS if asks else problem, public_key=public_key)
            letter = roll.check_in(connection, self.id, self.about)
            if asks and letter:
                write_whole(self._data / SECRET_KEY, self._letterbox.open(letter))
            elif legacy and files is not None:
                self._inherit(legacy, files)
        self.has_keys = files is not None
        if asks and letter:
            self._learn(look)

    def _inherit(self, legacy: Legacy, files: dict[str, str]) -> None:
        version = version_of(self._data)
        # The folder of the last active hub is ahead of the database, as where an admin has replaced a key in it.
        if not (legacy.left_by == self.id and version):
            keys.take_files(self._data, files)
        # An upgrade goes by it. With that of its own last term, a takeover would wait for a backup.
        if legacy.version not in (None, version) and not self._too_old():
            write_whole(self._data / VERSION, f"{legacy.version}\n".encode())

    def _recorded_place(self) -> Place | None:
        return self.legacy.place if self.legacy else None

    def _check_key(self) -> dict[str, str] | None:
        """Answers the files that it opens."""
        file = self._data / SECRET_KEY
        if self.legacy is None or not file.exists():
            return None
        try:
            return keys.unsealed(self.legacy.sealed_files, Vault(self._data))
        except Conflict as error:
            raise CannotStart(
                f"{file} is not the key of {shown(self.lock.url)}; put the right one there, or give this hub an empty "
                "data folder, which the active hub fills."
            ) from error

    def _too_old(self) -> str | None:
        if self.legacy and self.legacy.version and is_older(__version__, self.legacy.version):
            return f"It is older than gpuyard {self.legacy.version}, which has written the database; upgrade it."
        return None

    def _has_waited(self, look: Look) -> bool:
        if self._free is None or self._free[0] != look.grips:
            self._free = look.grips, time.monotonic()
        return look.holder in (None, self.id) or time.monotonic() - self._free[1] >= lock.PROOF_S
