"""A backup file: a ZIP that begins with its label, and ends with the SHA-256 of everything before that."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec

from gpuyard import __version__
from gpuyard.hub.backups import contents
from gpuyard.hub.backups.contents import BackupError
from gpuyard.hub.backups.progress import Advance, OnProgress, counter, unwatched
from gpuyard.hub.store.migrate import known_revisions
from gpuyard.shared.versions import is_older

FORMAT = 1
LABEL, CHECKSUMS = "gpuyard-backup.json", "checksums.json"
_NAME_AT = 30  # in a ZIP's first header
_PIECE_BYTES = 2**20
_MAX_LABEL_BYTES, _MAX_CHECKSUMS_BYTES = 2**16, 2**30
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, msgspec.DecodeError)


class _Format(msgspec.Struct):
    """All that every later label must keep."""

    format: int


class Label(_Format, kw_only=True):
    version: str  # of the gpuyard whose data it is
    revision: str
    made_at: Annotated[datetime, msgspec.Meta(tz=True)]
    has_users_files: bool

    @property
    def covers(self) -> tuple[str, ...]:
        users_files = contents.USERS_FILES if self.has_users_files else ()
        return (contents.DATABASE, *contents.SIDE_DATABASES, *contents.SMALL, *users_files)


class Writer:
    def __init__(self, zipped: ZipFile) -> None:
        self._zipped = zipped
        self.checksums: dict[str, str] = {}

    def add(self, name: str, source: IO[bytes], advance: Advance) -> None:
        info = ZipInfo(name)
        info.external_attr = 0o600 << 16
        # People's outputs are large, and mostly packed already.
        info.compress_type = ZIP_STORED if name.partition("/")[0] in contents.USERS_FILES else ZIP_DEFLATED
        with self._zipped.open(info, "w", force_zip64=True) as target:
            self.checksums[name] = _copy(source, target, advance)


@contextmanager
def writing(file: Path, label: Label) -> Iterator[Writer]:
    file.touch(mode=0o600)
    with ZipFile(file, "w") as zipped:
        writer, text = Writer(zipped), msgspec.json.encode(label)
        zipped.writestr(ZipInfo(LABEL), text)
        writer.checksums[LABEL] = hashlib.sha256(text).hexdigest()
        yield writer
        zipped.writestr(ZipInfo(CHECKSUMS), msgspec.json.encode(writer.checksums), ZIP_DEFLATED)


def begins_as_backup(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(_NAME_AT + len(LABEL))[_NAME_AT:] == LABEL.encode()


class Reader:
    def __init__(self, file: Path, zipped: ZipFile) -> None:
        self._zipped = zipped
        text = self._read(LABEL, _MAX_LABEL_BYTES)
        if msgspec.json.decode(text, type=_Format).format > FORMAT:
            raise BackupError(f"{file} is in the format of a newer gpuyard; upgrade gpuyard to restore it.")
        self.label = label = msgspec.json.decode(text, type=Label)
        if is_older(__version__, label.version) or label.revision not in known_revisions():
            raise BackupError(f"{file} holds the data of a newer gpuyard, {label.version}; upgrade to restore it.")
        self._checksums = msgspec.json.decode(self._read(CHECKSUMS, _MAX_CHECKSUMS_BYTES), type=dict[str, str])
        self.names = [name for name in self._checksums if name != LABEL]
        if sorted(zipped.namelist()) != sorted([*self._checksums, CHECKSUMS]) or contents.DATABASE not in self.names:
            raise BadZipFile
        for parts in (name.split("/") for name in self.names):
            if parts[0] not in label.covers or {"", ".", ".."}.intersection(parts):
                raise BadZipFile
        self.size_bytes = sum(info.file_size for info in zipped.infolist())

    def size_under(self, folder: str) -> int:
        return sum(info.file_size for info in self._zipped.infolist() if info.filename.startswith(f"{folder}/"))

    def copy(self, name: str, target: IO[bytes] | None, advance: Advance) -> None:
        with self._zipped.open(name) as source:
            if _copy(source, target, advance) != self._checksums[name]:
                raise BadZipFile

    def _read(self, name: str, limit_bytes: int) -> bytes:
        with self._zipped.open(name) as source:
            return source.read(limit_bytes)


@contextmanager
def checked(file: Path, on_progress: OnProgress = unwatched) -> Iterator[Reader]:
    """Every byte has been read, and found right, before this is entered."""
    damaged = BackupError(f"{file} is cut short or damaged; copy it again, or take another backup.")
    try:
        if not begins_as_backup(file):
            raise BackupError(f"{file} is not a gpuyard backup.")
        opened = file.open("rb")
    except OSError as error:
        raise BackupError(f"Cannot read {file} ({error.strerror}).") from error
    with opened:
        try:
            reader = Reader(file, ZipFile(opened))
            advance = counter(on_progress, "Checking the backup", reader.size_bytes)
            for name in (LABEL, *reader.names):
                reader.copy(name, None, advance)
        except (*_DAMAGE, OSError) as error:  # a damaged offset makes a seek fail
            raise damaged from error
        try:
            yield reader
        except BadZipFile as error:
            raise damaged from error


def _copy(source: IO[bytes], target: IO[bytes] | None, advance: Advance) -> str:
    checksum = hashlib.sha256()
    while piece := source.read(_PIECE_BYTES):
        checksum.update(piece)
        if target:
            target.write(piece)
        advance(len(piece))
    return checksum.hexdigest()
