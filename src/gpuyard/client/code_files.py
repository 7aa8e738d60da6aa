"""A folder as git sees it, packed so that the same files always give the same tar."""

import hashlib
import os
import re
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

from pathspec import GitIgnoreSpec

from gpuyard.client.connection import OnProgress
from gpuyard.client.files.records import FileError, cause_of
from gpuyard.client.settings import Settings
from gpuyard.protocol.results import MAX_CODE_BYTES, MAX_CODE_FILES

Member = tuple[Path, tarfile.TarInfo]
_Rules = list[tuple[Path, GitIgnoreSpec]]  # each with the folder that it counts from, the outermost first
OUTPUTS = "outputs"  # on the server, a link to the task's outputs takes its place
_SMALLER = "List them in .gitignore; nothing was sent."


def members_of(folder: Path) -> list[Member]:
    with _reading():
        top = folder.resolve()
        members = list(islice(_walk(top, "", _rules_above(top)), MAX_CODE_FILES + 1))
    if len(members) > MAX_CODE_FILES:
        most = Counter(info.name.partition("/")[0] for _, info in members).most_common(1)[0][0]
        raise FileError(
            f"{top} holds more than the {MAX_CODE_FILES:,} files that can be sent, most in {most}. {_SMALLER}"
        )
    if (total_bytes := sum(info.size for _, info in members)) > MAX_CODE_BYTES:
        largest = sorted((info for _, info in members if info.size), key=lambda info: -info.size)[:3]
        named = ", ".join(f"{info.name} ({info.size / 1e6:,.0f} MB)" for info in largest)
        raise FileError(
            f"{top} holds {total_bytes / 1e6:,.0f} MB, and {MAX_CODE_BYTES / 1e6:g} MB can be sent. "
            f"The largest files are {named}. {_SMALLER}"
        )
    return members


@contextmanager
def packed(members: list[Member]) -> Iterator[tuple[IO[bytes], str, int]]:
    """The tar, its SHA-256 and its size. It is a file, so that an edit during the upload changes nothing."""
    with tempfile.TemporaryFile() as file:
        with _reading(), tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for path, info in members:
                if info.isreg():
                    with path.open("rb") as content:
                        info.size = min(os.fstat(content.fileno()).st_size, MAX_CODE_BYTES)
                        archive.addfile(info, content)
                else:
                    archive.addfile(info)
        size_bytes = file.tell()
        file.seek(0)
        yield file, hashlib.file_digest(file, "sha256").hexdigest(), size_bytes


def upload(settings: Settings, url: str, file: IO[bytes], size_bytes: int, on_progress: OnProgress | None) -> None:
    from gpuyard.client.tunnels import send_all
    from gpuyard.protocol.tunnel import CHUNK_BYTES

    file.seek(0)
    send_all(settings, url, iter(lambda: file.read(CHUNK_BYTES), b""), size_bytes, on_progress)


def _rules_above(folder: Path) -> _Rules:
    """Those of its repository, unless they leave out the folder itself: it was asked for."""
    line = [folder, *folder.parents]
    root = next((each for each in line if (each / ".git").exists()), folder)
    rules = _rules_in(root, ".git/info/exclude")
    for inner in reversed(line[: line.index(root)]):
        rules += _rules_in(inner.parent, ".gitignore")
        if _is_ignored(rules, inner, True):
            return []
    return rules


def _rules_in(folder: Path, name: str) -> _Rules:
    if not (folder / name).is_file():
        return []
    lines = []
    for line in (folder / name).read_text("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError):  # git passes over a pattern that it cannot read
            GitIgnoreSpec.from_lines([exact := _exact(line)])
            lines.append(exact)
    return [(folder, GitIgnoreSpec.from_lines(lines))]


def _exact(line: str) -> str:
    """pathspec lets a pattern match all below a folder too, which spoils `!` and nested files.

    So each pattern and each path get a last step that no name can have, and that says whether it is a folder.
    """
    sign, pattern = "!" * line.startswith("!"), re.sub(r"(?<!\\) +$", "", line.removeprefix("!"))
    body = pattern.removesuffix("/")
    if not body or line.startswith("#"):
        return ""
    body = f"**/{body}" if "/" not in body else f"{body}/*" if body.endswith("/**") else body
    return f"{sign}{body}/\0{'1' if pattern.endswith('/') else '?'}"


def _is_ignored(rules: _Rules, path: Path, is_folder: bool) -> bool:
    for base, spec in reversed(rules):
        if (verdict := spec.check_file(f"{path.relative_to(base).as_posix()}/\0{is_folder:d}").include) is not None:
            return verdict
    return False


def _walk(folder: Path, prefix: str, outer_rules: _Rules) -> Iterator[Member]:
    rules = outer_rules + _rules_in(folder, ".gitignore")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path, is_folder = Path(entry), entry.is_dir(follow_symlinks=False)
        if entry.name == ".git" or prefix + entry.name == OUTPUTS or _is_ignored(rules, path, is_folder):
            continue
        info, facts = tarfile.TarInfo(prefix + entry.name), entry.stat(follow_symlinks=False)
        info.mode = 0o755 if sys.platform == "win32" else facts.st_mode & 0o777 | 0o600
        if entry.is_symlink():
            info.type, info.linkname = tarfile.SYMTYPE, str(path.readlink())
        elif is_folder:
            info.type = tarfile.DIRTYPE  # with no time, which an ignored file in it would change
        elif entry.is_file():
            info.size, info.mtime = facts.st_size, int(facts.st_mtime)
        else:
            continue
        yield path, info
        if is_folder:
            yield from _walk(path, f"{info.name}/", rules)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"{error.filename or 'The folder'} cannot be packed: {cause_of(error)}.") from error
