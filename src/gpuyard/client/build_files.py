"""A Dockerfile and its folder, read as `docker build` reads them, and sent through the gateway."""

import os
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2b_dockerfile_utils import PatternMatcher

from gpuyard.client.connection import OnProgress
from gpuyard.client.errors import BadSettings
from gpuyard.client.settings import Settings
from gpuyard.client.tunnels import send_all
from gpuyard.protocol.builds import MAX_CONTEXT_BYTES, MAX_DOCKERFILE_LENGTH
from gpuyard.protocol.tunnel import CHUNK_BYTES
from gpuyard.shared.decoding import as_text

MAX_FILES = 200_000
_SMALLER = "list data sets and checkpoints in .dockerignore."

Member = tuple[Path, tarfile.TarInfo]


def read_text(path: Path) -> str:
    with _reading(), path.open("rb") as file:
        content = file.read(4 * MAX_DOCKERFILE_LENGTH + 1)
    text = as_text(content)
    if len(content) > 4 * MAX_DOCKERFILE_LENGTH or len(text or "") > MAX_DOCKERFILE_LENGTH:
        raise BadSettings(f"{path} has more than {MAX_DOCKERFILE_LENGTH:,} characters.")
    if text is None:
        raise BadSettings(f"{path} is not a text file; save it as UTF-8.")
    return text


def members_of(folder: Path, dockerfile: Path) -> list[Member]:
    own_rules = dockerfile.with_name(f"{dockerfile.name}.dockerignore")
    rules = own_rules if own_rules.is_file() else folder / ".dockerignore"
    try:
        patterns = read_text(rules).splitlines() if rules.is_file() else []
        ignored = PatternMatcher([*patterns, ".dockerignore"], backslash_is_separator=sys.platform == "win32")
    except ValueError as error:
        raise BadSettings(f"{rules}: {error}.") from error
    members: list[Member] = []
    with _reading():
        for member in _walk(folder, "", ignored):
            members.append(member)
            if len(members) > MAX_FILES:
                raise BadSettings(f"{folder} holds more than {MAX_FILES:,} files; {_SMALLER}")
    if (size_bytes := archive_bytes(members)) > MAX_CONTEXT_BYTES:
        limit_gb = MAX_CONTEXT_BYTES / 1e9
        raise BadSettings(f"{folder} holds {size_bytes / 1e9:.2f} GB, and a build takes {limit_gb:g} GB; {_SMALLER}")
    return members


def archive_bytes(members: list[Member]) -> int:
    return sum(len(info.tobuf()) + info.size + -info.size % tarfile.BLOCKSIZE for _, info in members)


def send(settings: Settings, ticket_url: str, members: list[Member], on_progress: OnProgress | None) -> None:
    send_all(settings, ticket_url, _archive(members), archive_bytes(members), on_progress)


def _walk(folder: Path, prefix: str, ignored: PatternMatcher) -> Iterator[Member]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        info, is_folder = tarfile.TarInfo(prefix + entry.name), entry.is_dir(follow_symlinks=False)
        left_out = ignored.matches(info.name)
        if not left_out and (is_folder or entry.is_symlink() or entry.is_file()):
            stat = entry.stat(follow_symlinks=False)
            info.mtime, info.mode = int(stat.st_mtime), 0o755 if sys.platform == "win32" else stat.st_mode & 0o777
            if entry.is_symlink():
                info.type, info.linkname = tarfile.SYMTYPE, str(Path(entry).readlink())
            elif is_folder:
                info.type = tarfile.DIRTYPE
            else:
                info.size = stat.st_size
            yield Path(entry), info
        if is_folder and (not left_out or ignored.may_match_under(info.name)):
            yield from _walk(Path(entry), f"{info.name}/", ignored)


def _archive(members: list[Member]) -> Iterator[bytes]:
    for path, info in members:
        yield info.tobuf()
        if left_bytes := info.size:
            with _reading(), path.open("rb") as file:
                while left_bytes:
                    if not (part := file.read(min(left_bytes, CHUNK_BYTES))):
                        raise BadSettings(f"{path} changed while it was being sent; try again.")
                    left_bytes -= len(part)
                    yield part if left_bytes else part + bytes(-info.size % tarfile.BLOCKSIZE)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadSettings(f"Cannot read {error.filename}: {error.strerror}.") from error
