"""The agent's data folder: one agent at a time, and files that are whole after a crash or a power cut."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from gpuyard.errors import GpuyardError
from gpuyard.shared.files import sync, write_whole

FORMAT = 1
_MARK = "format.json"  # it holds nothing but the format, so it is read before any other file is written

T = TypeVar("T")


class FolderError(GpuyardError):
    pass


class _Envelope(msgspec.Struct):
    format: int
    content: msgspec.Raw


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / "lock", blocking=False, mode=0o600)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise FolderError(f"Another agent is using {folder}; stop it, or choose another folder with --data.") from error
    except OSError as error:
        raise FolderError(
            f"The data folder {folder} cannot be written ({error.strerror}); choose another with --data."
        ) from error
    try:
        if read(folder / _MARK, int) != FORMAT:
            with suppress(FolderError):  # a full disk must not keep the agent from freeing it
                write(folder / _MARK, FORMAT)
        yield
    finally:
        lock.release()


def name_for(workload_id: str) -> str:
    """Of its file or folder. The id is the hub's text, and could otherwise lead root to any path."""
    return hashlib.sha256(workload_id.encode()).hexdigest()[:32]


def read(path: Path, kind: type[T]) -> T | None:
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
        if envelope.format > FORMAT:
            raise FolderError(f"A newer gpuyard wrote {path}; upgrade this one.")
        return msgspec.json.decode(envelope.content, type=kind)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise FolderError(f"{path} cannot be read ({error.strerror}); run the agent as its owner.") from error
    except msgspec.DecodeError as error:
        raise FolderError(f"{path} is damaged ({error}); restore it, or move it away.") from error


def write(path: Path, content: object) -> None:
    """Blocks until the disk has it. Only the agent's own user can read it."""
    try:
        if not path.parent.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            sync(path.parent.parent)
        write_whole(path, msgspec.json.encode({"format": FORMAT, "content": content}))
    except OSError as error:
        raise FolderError(f"The agent cannot write to {path.parent} ({error.strerror}).") from error
