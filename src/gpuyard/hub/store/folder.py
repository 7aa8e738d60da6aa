"""The data folder and the database, which one hub holds at a time."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from gpuyard.hub.errors import CannotStart


class HubRunning(CannotStart):
    pass


def database_url(folder: Path, given_url: str | None) -> URL:
    return _parsed(given_url) if given_url else URL.create("sqlite", database=str(folder / "gpuyard.db"))


@contextmanager
def held_database(folder: Path, given_url: str | None) -> Iterator[URL]:
    """Both are locked, since --database can name one file from two folders."""
    url = database_url(folder, given_url)
    file = Path(url.database or "").resolve()
    with ExitStack() as locks:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            locks.enter_context(_locked(folder / "hub.lock", folder))
        except OSError as error:
            cause = "it is a file" if folder.is_file() else error.strerror
            raise CannotStart(
                f"Cannot write to the data folder {folder} ({cause}); choose another with --data."
            ) from error
        try:
            if not file.exists():
                file.touch(mode=0o600)  # SQLite would let everyone read it
            locks.enter_context(_locked(file.with_name(f"{file.name}.lock"), file))
        except OSError as error:
            raise CannotStart(f"Cannot write to the database {file} ({error.strerror}).") from error
        yield url


def _locked(lock_file: Path, what: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(lock_file, blocking=False).acquire()
    except Timeout as error:
        raise HubRunning(f"Another hub is running on {what}; stop it, or give this one data of its own.") from error


def _parsed(given: str) -> URL:
    try:
        url = make_url(given)
    except ArgumentError as error:
        raise CannotStart("--database is not a URL; it looks like sqlite:////var/lib/gpuyard.db.") from error
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise CannotStart("--database must name an SQLite file, as in sqlite:////var/lib/gpuyard.db.")
    return url
