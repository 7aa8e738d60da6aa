"""Works in one folder as its owner, so that nothing in it can lead root astray, and root_squash is no obstacle.

Arguments: a descriptor of the folder, `UID,GID,GROUP...` or nothing, the job, and the job's own. It starts as root,
as the owner may not be able to read this Python. So all that it needs is imported first.
"""

# Names stay bytes, and pathlib would keep each one in memory.
# ruff: noqa: PTH102, PTH115, PTH123

import ctypes
import errno
import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

_BLOCK_BYTES = 1024 * 1024
_ZEROS = bytes(_BLOCK_BYTES)
_ENTRIES_BETWEEN_RESTS = 500
_REST_S = 0.02


def _walk(on_error: Callable[[OSError], None]) -> Iterator[tuple[bytes, os.stat_result]]:
    folders = [b"."]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        facts = entry.stat(follow_symlinks=False)
                        if stat.S_ISDIR(facts.st_mode):
                            folders.append(entry.path)
                        yield entry.path, facts
        except OSError as error:
            on_error(error)


def _fail(error: OSError) -> None:
    raise error


def measure(pace: str) -> None:
    if pace == "gently":
        os.nice(19)
    total_bytes = 0
    for count, (_, facts) in enumerate(_walk(lambda _: None), 1):
        # Each hard link counts its share, which needs no record of the files already seen.
        total_bytes += facts.st_blocks * 512 // (1 if stat.S_ISDIR(facts.st_mode) else facts.st_nlink or 1)
        if pace == "gently" and count % _ENTRIES_BETWEEN_RESTS == 0:
            time.sleep(_REST_S)
    sys.stdout.write(str(total_bytes))


def checksum() -> None:
    """A sum, since two file systems list a folder in different orders."""
    total = 0
    for path, facts in _walk(_fail):
        if stat.S_ISSOCK(facts.st_mode):  # it means nothing without its program, and tar leaves it out
            continue
        entry = hashlib.sha256(b"%s\0%d %d " % (path, facts.st_mode, facts[stat.ST_MTIME]))
        if stat.S_ISLNK(facts.st_mode):
            entry.update(os.readlink(path))
        elif stat.S_ISREG(facts.st_mode):
            entry.update(b"%d %d " % (facts.st_size, facts.st_nlink))
            for offset, block in _blocks(path):
                entry.update(b"%d %d " % (offset, len(block)))
                entry.update(block)
        total += int.from_bytes(entry.digest())
    sys.stdout.write(f"{total:x}")


def _blocks(path: bytes) -> Iterator[tuple[int, bytes]]:
    """Those that are not all zeros, so it does not matter where a file system has put the holes."""
    with open(path, "rb", buffering=0) as file:
        offset = 0
        while True:
            try:
                offset = file.seek(offset, os.SEEK_DATA) // _BLOCK_BYTES * _BLOCK_BYTES
            except OSError as error:
                if error.errno == errno.ENXIO:
                    return
                raise
            block = os.pread(file.fileno(), _BLOCK_BYTES, offset)
            if not _ZEROS.startswith(block):
                yield offset, block
            offset += _BLOCK_BYTES


def pack() -> None:
    _tar("--create", "--format=posix", "--sparse", "--warning=no-file-ignored", ".")


def unpack() -> None:
    _tar("--extract", "--preserve-permissions", "--no-same-owner", "--delay-directory-restore", "--warning=none")


def _tar(*arguments: str) -> None:
    # With --xattrs, tar 1.34 fails to unpack a read-only file that has an attribute, and so would the whole move.
    os.execv(shutil.which("tar") or "tar", ["tar", "--file=-", "--numeric-owner", "--acls", *arguments])


def flush() -> None:
    if ctypes.CDLL(None, use_errno=True).syncfs(os.open(".", os.O_RDONLY)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), ".")


def make(name: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(name, 0o700)


def descend(path: str) -> None:
    """By no symlink. It says so and stays there, so that the agent can take the folder from /proc."""
    with suppress(NotADirectoryError):
        for name in path.split("/"):
            make(name)
            os.fchdir(os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW))
        os.write(1, b"+")
        sys.stdin.read()


def delete(name: str) -> None:
    """Its owner cannot empty a read-only folder."""
    os.execv("/bin/sh", ["sh", "-c", 'chmod -Rf u+rwX "$0"; rm -rf "$0"', f"./{name}"])


JOBS: dict[str, Callable[..., None]] = {
    job.__name__: job for job in (measure, checksum, pack, unpack, flush, make, descend, delete)
}


def main(folder: str, ids: str, job: str, *arguments: str) -> None:
    if ids:
        uid, gid, *groups = map(int, ids.split(","))
        os.setgroups(groups)
        os.setgid(gid)
        os.setuid(uid)
    try:
        os.fchdir(int(folder))
        os.close(int(folder))
        JOBS[job](*arguments)
    except OSError as error:
        sys.exit(f"{os.fsdecode(error.filename or job)}: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
