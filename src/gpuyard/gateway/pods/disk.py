"""Carries out requests about files with a pod's own programs, in the options that GNU's and BusyBox's share.

No program stays to hold a file open, so a handle is a path, and each use checks that it still leads to the same file.
"""

import errno
import re
import stat
import time
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from gpuyard.gateway.pods.shell import MAX_LIST_BYTES, Answer, Shell, error_of, failing, quoted
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.disk import ENTRIES_A_REPLY, draft_of
from gpuyard.protocol.files.frames import Entry, Facts, Reply

MAX_HANDLES = 512
MAX_OPEN_FOLDER_BYTES = 16 * 2**20
_SILENT_DRAFT_S = 30  # a copy whose network vanished must not bar its own successor
_NS = 10**9
_FORMAT = "%f %s %X %Y %u %g %h %i %y"
_FACTS = rb"([0-9a-f]{1,8}) (\d{1,20}) (-?\d{1,20}) (-?\d{1,20}) (\d{1,20}) (\d{1,20}) (\d{1,20}) (\d{1,20}) "
_FACTS += rb"[-\d]{1,20} [\d:]{8}\.(\d{9})[ +\-\d]{0,6}"
_ONE, _LISTED = re.compile(_FACTS), re.compile(_FACTS + rb" \./([^/]{1,255})/\n")
_LINKS = (
    """'for n; do printf "%s\\0" "${n#./}"; [ -d "$n" ] && printf /; printf "\\0"; readlink "$n"; printf "\\0"; done'"""
)
_OK = Reply()


@dataclass(eq=False)
class File:
    path: bytes
    inode: int
    is_writable: bool
    appends: bool = False
    becomes: bytes | None = None  # of a draft
    failure: OSError | None = None
    used_at_s: float = field(default_factory=time.monotonic)

    @property
    def checked(self) -> str:
        return f'{{ [ "$(stat -Lc %i {_at(self.path)} 2>/dev/null)" = {self.inode} ] || {failing(errno.ESTALE)}; }}'


Outcome = Callable[[], Awaitable[tuple[Reply, bytes]]]


class PodDisk:
    def __init__(self, shell: Shell, drafts: dict[int, File]) -> None:
        """`drafts` are by inode, and shared by all who reach the same pod."""
        self._shell, self._drafts = shell, drafts
        self._files: dict[int, File] = {}
        self._folders: dict[int, tuple[Iterator[Entry], int]] = {}
        self._actions: dict[type, Callable[[Any], Awaitable[Reply | None]]] = {
            frames.Stat: self._stat,
            frames.SetStat: self._set_stat,
            frames.Open: self._open,
            frames.OpenDraft: self._open_draft,
            frames.Finish: self._finish,
            frames.Checksum: self._checksum,
            frames.Sync: lambda request: self._sync(self._file(request.handle)),
            frames.Close: self._close,
            frames.OpenFolder: self._open_folder,
            frames.ReadFolder: self._read_folder,
            frames.MakeFolder: self._make_folder,
            frames.Remove: self._remove,
            frames.Rename: self._rename,
            frames.Link: self._link,
            frames.ReadLink: self._read_link,
            frames.RealPath: self._real_path,
            frames.Space: self._space,
        }

    async def begin(self, request: frames.Read | frames.Write, data: bytes) -> Outcome:
        """These need not wait for each other. Both steps raise OSError."""
        file = self._file(request.handle)
        if isinstance(request, frames.Read):
            answer = await self._read(file, request.offset, request.size_bytes)
        elif file.failure or not file.is_writable:
            raise OSError(*(file.failure or error_of(errno.EBADF)).args)
        else:
            place = "oflag=append" if file.appends else f"oflag=seek_bytes seek={request.offset}"
            taking = f"dd bs={len(data)} count=1 iflag=fullblock 2>/dev/null" if data else ":"
            writing = f"dd of={_at(file.path)} bs=262144 conv=notrunc {place}"
            answer = await self._shell.send(f"{taking} | {{ {file.checked} && {writing}; }}", data)

        async def outcome() -> tuple[Reply, bytes]:
            try:
                return _OK, await answer.output()
            except OSError as error:
                if isinstance(request, frames.Write):
                    file.failure = file.failure or OSError(*error.args)
                raise

        return outcome

    async def carry_out(self, request: frames.Request) -> Reply:
        """Any other request, once the outcomes before it are known. Raises OSError."""
        return await self._actions[type(request)](request) or _OK

    def close(self) -> None:
        for handle in list(self._files):
            self._forget(handle)

    def _file(self, handle: int) -> File:
        if handle not in self._files:
            raise error_of(errno.EBADF)
        self._files[handle].used_at_s = time.monotonic()
        return self._files[handle]

    def _forget(self, handle: int) -> None:
        if self._drafts.get((file := self._files.pop(handle)).inode) is file:
            del self._drafts[file.inode]

    def _target(self, target: bytes | int) -> str:
        return _at(target if isinstance(target, bytes) else self._file(target).path)

    def _require_unused(self, handle: int) -> None:
        if handle in self._files or handle in self._folders:
            raise error_of(errno.EBADF)
        if len(self._files) + len(self._folders) >= MAX_HANDLES:
            raise error_of(errno.EMFILE)

    async def _do(self, command: str) -> None:
        await self._shell.run(command)

    async def _look(self, command: str) -> tuple[Facts, int]:
        if (found := _ONE.match(await self._shell.run(command))) is None:
            raise OSError(errno.EIO, "The image's stat gave an answer that cannot be read")
        return _facts(found), int(found[8])

    async def _read(self, file: File, offset: int, size_bytes: int) -> Answer:
        reading = f"dd if={_at(file.path)} bs={size_bytes} count=1 iflag=fullblock,skip_bytes skip={offset}"
        return await self._shell.send(f"{reading} && {file.checked}" if size_bytes else ":", b"", size_bytes)

    async def _stat(self, request: frames.Stat) -> Reply:
        facts, _ = await self._look(f"stat {'-L' * request.follow} -c '{_FORMAT}' {self._target(request.target)}")
        return Reply(facts=facts)

    async def _set_stat(self, request: frames.SetStat) -> None:
        path, itself = self._target(request.target), "" if request.follow else "-h"
        steps = [f"stat {'-L' * request.follow} -c '' {path}"]
        if request.size_bytes is not None:
            steps += [_plain(path), f"dd if=/dev/null of={path} bs=1 seek={request.size_bytes}"]
        if request.owner is not None:
            steps += [f"chown {itself} {request.owner[0]}:{request.owner[1]} {path}"]
        if request.mode is not None:
            changing = f"chmod {stat.S_IMODE(request.mode):o} {path}"
            steps += [changing if request.follow else f"{{ [ -L {path} ] || {changing}; }}"]
        if request.times_ns is not None:
            times = zip("am", request.times_ns, strict=True)
            steps += [f"touch -c {itself} -{which} -d @{at_ns // _NS} {path}" for which, at_ns in times]
        await self._do(" && ".join(steps))

    async def _open(self, request: frames.Open) -> Reply:
        self._require_unused(request.handle)
        path, steps = _at(request.path), []
        if request.create:
            present = failing(errno.EEXIST) if request.exclusive else ":"
            steps += [f"if {_exists(path)}; then {present}; else {_create(path, request.mode)}; fi"]
        steps += [_plain(path)]
        if request.write:
            steps += [f"dd if=/dev/null of={path}" + " conv=notrunc" * (not request.truncate)]
        if request.read or not request.write:
            steps += [f"dd if={path} count=0"]
        facts, inode = await self._look(" && ".join([*steps, f"stat -Lc '{_FORMAT}' {path}"]))
        self._files[request.handle] = File(request.path, inode, request.write, request.append)
        return Reply(facts=facts)

    async def _open_draft(self, request: frames.OpenDraft) -> Reply:
        self._require_unused(request.handle)
        path, draft = _at(request.path), _at(draft_of(request.path))
        steps = [
            f"if [ -e {path} ] && [ ! -L {path} ]; then {_plain(path)}; fi",
            f"if [ -L {draft} ]; then {failing(errno.ELOOP)}; elif [ ! -e {draft} ]; then {_create(draft, 0o600)}; fi",
            _plain(draft),
            f"stat -c '{_FORMAT}' {draft}",
        ]
        facts, inode = await self._look(" && ".join(steps))
        if other := self._drafts.get(inode):
            if other.used_at_s > time.monotonic() - _SILENT_DRAFT_S:
                raise OSError(errno.EBUSY, "Another copy is writing it")
            other.failure = OSError(errno.EBUSY, "Another copy is writing it")
        self._files[request.handle] = self._drafts[inode] = File(
            draft_of(request.path), inode, True, becomes=request.path
        )
        return Reply(facts=facts)

    async def _finish(self, request: frames.Finish) -> None:
        file = self._file(request.handle)
        if file.failure:
            raise OSError(*file.failure.args)
        if file.becomes is None:
            raise OSError(errno.EIO, "It did not arrive whole")
        draft, path = _at(file.path), _at(file.becomes)
        mode = "$mode" if request.mode is None else f"{request.mode & 0o777:o}"
        steps = [
            file.checked,
            f'{{ [ "$(stat -c %s {draft})" = {request.size_bytes} ] || ! echo It did not arrive whole >&2; }}',
            "mode=644",
            # Or a power cut could take both the old file and the new.
            f"if [ -f {path} ] && [ ! -L {path} ]; then mode=$(stat -c %a {path}); {_synced(draft)}; fi",
            f"{{ touch -c -d @{request.modified_ns // _NS} {draft}; chmod {mode} {draft}; :; }} 2>/dev/null",
            f"mv -fT {draft} {path}",
        ]
        await self._do(" && ".join(steps))
        self._forget(request.handle)

    async def _checksum(self, request: frames.Checksum) -> Reply:
        """Here, since GNU has no program for this kind of CRC."""
        file, end, crc32 = self._file(request.handle), request.offset + request.size_bytes, 0
        for offset in range(request.offset, end, frames.MAX_DATA_BYTES):
            answer = await self._read(file, offset, min(frames.MAX_DATA_BYTES, end - offset))
            crc32 = zlib.crc32(await answer.output(), crc32)
        return Reply(crc32=crc32)

    async def _sync(self, file: File) -> None:
        if file.is_writable:
            await self._do(f"{file.checked} && {_synced(_at(file.path))}")

    async def _close(self, request: frames.Close) -> None:
        if self._folders.pop(request.handle, None):
            return
        file = self._file(request.handle)
        is_own_draft = self._drafts.get(file.inode) is file
        self._forget(request.handle)
        if request.discard and is_own_draft:
            await self._do(f"rm {_at(file.path)}")
        if file.failure:
            raise file.failure

    async def _open_folder(self, request: frames.OpenFolder) -> None:
        self._require_unused(request.handle)
        inside = f"stat -c '' {_at(request.path)}/. >/dev/null && cd -P {_at(request.path)}"
        inside += f" && {{ [ -r . ] || {failing(errno.EACCES)}; }}"
        each = "find . -mindepth 1 -maxdepth 1"
        listed = await self._shell.run(
            f"{inside} && {{ {each} -exec stat -c '{_FORMAT} %n/' {{}} +; :; }}", MAX_LIST_BYTES
        )
        fields = []
        if re.search(rb"(?m)^a[0-9a-f]{3} ", listed):
            asking = f"{inside} && {{ {each} -type l -exec /bin/sh -c {_LINKS} sh {{}} +; :; }}"
            fields = (await self._shell.run(asking, MAX_LIST_BYTES)).split(b"\0")
        size_bytes = len(listed) + sum(map(len, fields))
        if size_bytes + sum(size for _, size in self._folders.values()) > MAX_OPEN_FOLDER_BYTES:
            raise error_of(errno.EMFILE)
        self._folders[request.handle] = _entries(listed, fields), size_bytes

    async def _read_folder(self, request: frames.ReadFolder) -> Reply:
        if request.handle not in self._folders:
            raise error_of(errno.EBADF)
        entries = tuple(islice(self._folders[request.handle][0], ENTRIES_A_REPLY))
        return Reply(entries=entries, more=len(entries) == ENTRIES_A_REPLY)

    async def _make_folder(self, request: frames.MakeFolder) -> None:
        await self._do(f"mkdir {'-p' * request.parents} -m {request.mode & 0o755:o} {_at(request.path)}")

    async def _remove(self, request: frames.Remove) -> None:
        path = _at(request.path.rstrip(b"/") or request.path)  # a slash would make a symlink stand for its folder
        if request.folder:
            await self._do(f"rmdir {path}")
            return
        facts, _ = await self._look(f"stat -c '{_FORMAT}' {path}")
        if facts.is_folder and not request.recursive:
            raise error_of(errno.EISDIR)
        if facts.is_folder:
            home, _, folder = (await self._shell.run(f"pwd -P; printf '\\0'; cd -P {path} && pwd -P")).partition(b"\0")
            if (home[:-1] + b"/").startswith(folder[:-1].rstrip(b"/") + b"/"):
                raise OSError(errno.EPERM, "That is the whole home; name what is in it")
        await self._do(f"rm -f{'r' * facts.is_folder} {path}")

    async def _rename(self, request: frames.Rename) -> None:
        new_path = _at(request.new_path)
        vacant = ":" if request.replace else f"if {_exists(new_path)}; then {failing(errno.EEXIST)}; fi"
        await self._do(f"{vacant} && mv -fT {_at(request.path)} {new_path}")

    async def _link(self, request: frames.Link) -> None:
        path = _at(request.path)
        linking = f"ln -T {_at(request.leads_to)}" if request.hard else f"ln -sT -- {quoted(request.leads_to)}"
        await self._do(f"if {_exists(path)}; then {failing(errno.EEXIST)}; fi && {linking} {path}")

    async def _read_link(self, request: frames.ReadLink) -> Reply:
        path = _at(request.path)
        reading = f"stat -c '' {path} >/dev/null && {{ readlink {path} || {failing(errno.EINVAL)}; }}"
        return Reply(path=(await self._shell.run(reading))[:-1])

    async def _real_path(self, request: frames.RealPath) -> Reply:
        """Also of what is yet to be made, as scp asks for."""
        path = request.path or b"."
        with suppress(OSError):
            return Reply(path=(await self._shell.run(f"readlink -f {_at(path)}"))[:-1])
        return Reply(path=path if path.startswith(b"/") else (await self._shell.run("pwd -P"))[:-1] + b"/" + path)

    async def _space(self, request: frames.Space) -> Reply:
        told = await self._shell.run(f"stat -f -c '%s %S %b %f %a %c %d %d 0 %l' {self._target(request.target)}")
        if not re.fullmatch(rb"(\d{1,20} ){9}\d{1,20}\n", told):
            raise error_of(errno.ENOSYS)
        return Reply(space=tuple(map(int, told.split())))


def _at(path: bytes) -> str:
    """So that no name passes for an option."""
    if not path:
        raise error_of(errno.ENOENT)
    return quoted(path if path.startswith(b"/") else b"./" + path)


def _exists(path: str) -> str:
    return f"[ -e {path} ] || [ -L {path} ]"


def _plain(path: str) -> str:
    """To open a pipe would wait for ever."""
    other = "{ echo It is a device, a pipe or a socket, and not a file >&2; exit 1; }"
    kinds = f"if [ -d {path} ]; then {failing(errno.EISDIR)}; elif [ -e {path} ]; then {other}; fi"
    return f"{{ [ -f {path} ] || {{ {kinds}; stat -Lc '' {path}; }}; }}"


def _create(path: str, mode: int) -> str:
    """Its owner may write to it, whatever the mode, since each write opens it anew."""
    return f"(umask 077; dd if=/dev/null of={path} conv=notrunc) && chmod {mode & 0o755 | 0o200:o} {path}"


def _synced(path: str) -> str:
    return f"dd if=/dev/null of={path} conv=notrunc,fsync"


def _facts(found: re.Match[bytes]) -> Facts:
    size_bytes, accessed_s, modified_s, uid, gid, links, _, fraction_ns = map(int, found.groups()[1:9])
    return Facts(
        mode=int(found[1], 16),
        size_bytes=size_bytes,
        modified_ns=modified_s * _NS + fraction_ns,
        accessed_ns=accessed_s * _NS,
        uid=uid,
        gid=gid,
        links=links,
    )


def _entries(listed: bytes, fields: list[bytes]) -> Iterator[Entry]:
    links = {name: (text[:-1], bool(slash)) for name, slash, text in zip(*[iter(fields)] * 3, strict=False)}
    for found in _LISTED.finditer(listed):
        facts = _facts(found)
        link, leads_to_folder = links.get(found[10], (None, False)) if facts.is_link else (None, False)
        yield Entry(found[10], facts, link, leads_to_folder)
