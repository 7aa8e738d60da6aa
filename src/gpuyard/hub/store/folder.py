"""The data folder and the database, which one hub holds at a time."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from gpuyard.hub.errors import CannotStart, DatabaseAway
from gpuyard.hub.extras import install_line
from gpuyard.hub.store import remembered
from gpuyard.hub.store.base import new_id
from gpuyard.hub.store.engines import cause_of, is_postgres, shown
from gpuyard.hub.store.keys import legacy_of
from gpuyard.hub.store.lock import Lock
from gpuyard.hub.store.places import pointer_in, settle
from gpuyard.hub.store.roll import leave_legacy
from gpuyard.hub.store.vault import SECRET_KEY

_EXAMPLES = "sqlite:////var/lib/gpuyard.db or postgresql://gpuyard@db.example.org/gpuyard"


class HubRunning(CannotStart):
    pass


def database_url(folder: Path, given_url: str | None) -> URL:
    given_url = remembered.chosen(folder, given_url)
    return _parsed(given_url) if given_url else URL.create("sqlite", database=str(folder / "gpuyard.db"))


@contextmanager
def held_database(folder: Path, given_url: str | None) -> Iterator[Lock | None]:
    """Both are locked, since --database can name one file from two folders. Gives PostgreSQL's lock."""
    url = database_url(folder, given_url)
    with held_folder(folder), held_postgres(folder, url) if is_postgres(url) else _held_file(url) as held:
        yield held if isinstance(held, Lock) else None


def held_folder(folder: Path) -> AbstractContextManager[object]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return _locked(folder / "hub.lock", folder)
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise CannotStart(f"Cannot write to the data folder {folder} ({cause}); choose another with --data.") from error


@contextmanager
def opening(url: URL) -> Iterator[None]:
    try:
        yield
    except (DatabaseAway, DBAPIError) as error:
        raise CannotStart(f"Cannot open the database {shown(url)}: {cause_of(error)}.") from error


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotStart(f"Cannot write to the data folder {folder} ({error.strerror}).") from error


def _held_file(url: URL) -> AbstractContextManager[object]:
    file = Path(url.database or "").resolve()
    try:
        if not file.exists():
            file.touch(mode=0o600)  # SQLite would let everyone read it
        return _locked(file.with_name(f"{file.name}.lock"), file)
    except OSError as error:
        raise CannotStart(f"Cannot write to the database {file} ({error.strerror}).") from error


@contextmanager
def held_postgres(folder: Path, url: URL) -> Iterator[Lock]:
    """For a restore or a move. Once that has succeeded, the keys in `folder` are the right ones."""
    with closing(Lock(url, new_id())) as lock:
        with opening(url):
            lock.prepare()
            if not lock.take(lock.look()):
                raise HubRunning(f"Another hub is running on {shown(url)}; stop it, and its standby.")
        yield lock
        if (folder / SECRET_KEY).exists():
            legacy = legacy_of(folder, settle(folder, None, pointer_in(folder))[1], None)
            with opening(url):
                leave_legacy(connection := lock.connection(), legacy)
                lock.commit(connection)


def _locked(lock_file: Path, what: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(lock_file, blocking=False).acquire()
    except Timeout as error:
        raise HubRunning(f"Another hub is running on {what}; stop it, or give this one data of its own.") from error


def _parsed(given: str) -> URL:
    if re.match(r"postgres[^:]*://[^:/]*:[^@]*@.*@", given):  # its rest would be taken for the host, and shown
        raise CannotStart("--database has more than one @; in a password, write it as %40.")
    try:
        url = make_url(given)
    except (ArgumentError, ValueError) as error:
        raise CannotStart(f"--database is not a URL; it looks like {_EXAMPLES}.") from error
    if url.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        if not find_spec("psycopg"):
            raise CannotStart(f"PostgreSQL needs the extra `postgres`; run `{install_line('psycopg[binary]')}`.")
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise CannotStart(f"--database must name an SQLite file or a PostgreSQL database, as in {_EXAMPLES}.")
    return url
