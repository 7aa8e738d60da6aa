"""Writing to the hub's disk, which its database needs too."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.files import sync

SPARED_BYTES = 256 * 2**20


def require_room(folder: Path, size_bytes: int) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < size_bytes + SPARED_BYTES:
        raise TunnelError("hub-disk-full", "The hub's disk is too full; tell an admin.")


def write_on(file: BinaryIO, data: bytes, end: int) -> None:
    """Towards a size of `end`. A check at the start is not enough: transfers side by side count on the same room."""
    require_room(Path(file.name).parent, end - file.tell())
    file.write(data)


@contextmanager
def storing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TunnelError("hub-disk-full", f"The hub cannot use its disk ({error.strerror}); tell an admin.") from error


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    draft = path.with_name(f"{secrets.token_hex(8)}.draft")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def settle(draft: Path, path: Path) -> None:
    sync(draft)
    draft.replace(path)
    for folder in path.parents[:2]:
        sync(folder)
