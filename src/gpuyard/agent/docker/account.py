"""The owner's account in a container.

Docker's archive calls resolve every path inside the container, and run none of its code. But they act as root with its
mounts in place, so an image's symlinks could lead them into a shared folder.
"""

import io
import json
import tarfile
import time
from asyncio import IncompleteReadError
from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from gpuyard.agent.docker.api import Api, DockerSaidNo
from gpuyard.agent.edges import Container, EngineRefused
from gpuyard.protocol.mounts import FOLDERS_INSIDE, HOMES_INSIDE, OWN_HOMES_INSIDE
from gpuyard.protocol.shell import PATH_KEEPER
from gpuyard.protocol.workloads import ContainerSpec

_SHELLS = ("/bin/bash", "/usr/bin/bash", "/bin/sh")
_MAX_FILE_BYTES = 1024 * 1024
_REMEMBERED_IMAGES = 32
_REMEMBERED_BYTES = 16 * 1024


class Accounts(NamedTuple):
    """What an image has. Text is Latin-1, which keeps any bytes as they are."""

    passwd: str
    group: str
    shell: str


class _Config(Struct, rename="pascal"):
    working_dir: str = ""


class _Inspected(Struct, rename="pascal"):
    id: str
    config: _Config | None = None

    @property
    def folder(self) -> str | None:
        """Its working directory, unless that is a home."""
        folder = (self.config.working_dir if self.config else "").rstrip("/")
        is_home = folder in ("", "/root") or folder.startswith((f"{HOMES_INSIDE}/", f"{OWN_HOMES_INSIDE}/"))
        return None if is_home else folder


def merged(image: Accounts, spec: ContainerSpec) -> tuple[str, str]:
    """The new /etc/passwd and /etc/group."""
    owner = spec.owner
    name = "root-user" if owner.username == "root" else owner.username
    own = [name, "x", str(owner.uid), str(owner.gid), "", spec.home_inside, image.shell]
    users = [user for user in _rows(image.passwd) or _rows(f"root:x:0:0::/root:{image.shell}") if user[0] != name]
    # A lookup by UID takes the first match, and the image's scripts may still look for its own user by name.
    users.insert(next((place for place, user in enumerate(users) if user[2:3] == own[2:3]), len(users)), own)
    groups = _rows(image.group) or _rows("root:x:0:")
    for gid in dict.fromkeys((owner.gid, *owner.groups)):
        group = next((group for group in groups if group[2:3] == [str(gid)]), None)
        if group is None:
            named = gid == owner.gid and all(group[0] != name for group in groups)
            groups.append(group := [name if named else f"group{gid}", "x", str(gid)])
        members = [member for field in group[3:4] for member in field.split(",") if member not in ("", name)]
        group[3:] = [",".join([*members, name])]
    return _text(users), _text(groups)


def _rows(text: str) -> list[list[str]]:
    return [line.split(":") for line in text.split("\n") if line]


def _text(rows: list[list[str]]) -> str:
    return "".join(":".join(row) + "\n" for row in rows)


def _must_be_plain(spec: ContainerSpec) -> tuple[str, ...]:
    """The folders that are written in or mounted on, where a symlink would let root write in a shared folder."""
    if all(shared.read_only for shared in spec.folders):
        return ()
    folders = [PurePosixPath("/", path).parent for path in PATH_KEEPER]
    folders += [PurePosixPath(FOLDERS_INSIDE, shared.name) for shared in spec.folders]
    folders += [PurePosixPath(spec.home_inside)]
    return tuple(sorted({"/etc", *(str(each) for folder in folders for each in (folder, *folder.parents[:-1]))}))


class AccountMaker:
    """Each look into a container costs as much as creating it, so what was seen is remembered by image."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._accounts: dict[tuple[str, ...], Accounts] = {}  # by image id, and the folders found plain
        self._has_program: dict[str, bool] = {}

    async def add(self, container: Container, spec: ContainerSpec) -> None:
        image = await self._vetted(container, spec)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            passwd, group = merged(image, spec)
            for path, text in {"etc/passwd": passwd, "etc/group": group, **PATH_KEEPER}.items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mtime = len(text), int(time.time())
                tar.addfile(entry, io.BytesIO(text.encode("latin-1")))
            if spec.home is None:
                entry = tarfile.TarInfo(spec.home_inside.lstrip("/"))
                entry.type, entry.mode, entry.mtime = tarfile.DIRTYPE, 0o700, int(time.time())
                entry.uid, entry.gid = spec.owner.uid, spec.owner.gid
                tar.addfile(entry)
        try:
            async with self._api.open(
                "PUT", f"containers/{container.id}/archive", {"path": "/"}, data=archive.getvalue()
            ) as answer:
                await answer.read()
        except DockerSaidNo as error:
            raise EngineRefused(
                "start-failed", f"The owner's account cannot be added to the image: {error.message}."
            ) from error

    async def own_folder(self, image: str) -> tuple[str, str] | None:
        """The image's id and working directory, where that may hold its program."""
        found = await self._api.ask(_Inspected, "GET", f"images/{image}/json")
        return (found.id, found.folder) if found.folder and self._has_program.get(found.id, True) else None

    async def folder_after(self, replaced_id: str, spec: ContainerSpec) -> str:
        return (await self._api.ask(_Inspected, "GET", f"containers/{replaced_id}/json")).folder or spec.home_inside

    async def has_files(self, container_id: str, image_id: str, folder: str) -> bool:
        if image_id not in self._has_program:
            self._has_program[image_id] = len(await self._entries(container_id, f"{folder}/.", most=2)) > 1
        return self._has_program[image_id]

    async def _vetted(self, container: Container, spec: ContainerSpec) -> Accounts:
        plain = _must_be_plain(spec)
        if known := self._accounts.get(key := (container.image_id, *plain)):
            return known
        if spec.folders:
            async with self._without_mounts(container) as twin_id:
                # A mount can hide one of the image's links, and only the container has what its volumes hold.
                await self._require_no_links(twin_id, plain)
                await self._require_no_links(container.id, plain)
                accounts = await self._read(twin_id)
        else:
            accounts = await self._read(container.id)
        if len(self._accounts) >= _REMEMBERED_IMAGES:
            del self._accounts[next(iter(self._accounts))]
        if len(accounts.passwd) + len(accounts.group) <= _REMEMBERED_BYTES:
            self._accounts[key] = accounts
        return accounts

    @asynccontextmanager
    async def _without_mounts(self, container: Container) -> AsyncIterator[str]:
        """A container of the same image, which never starts. One that a crash has left has the same name."""
        name = f"gpuyard-look-{container.id[:12]}"

        async def remove() -> None:
            with suppress(DockerSaidNo):
                await self._api.tell("DELETE", f"containers/{name}", {"v": "1"})

        await remove()
        body = {"Image": container.image_id, "Cmd": ["/bin/sh"], "HostConfig": {"NetworkMode": "none"}}
        try:
            yield (await self._api.ask(_Inspected, "POST", "containers/create", {"name": name}, body)).id
        finally:
            await remove()

    async def _require_no_links(self, container_id: str, paths: tuple[str, ...]) -> None:
        for path in paths:
            try:
                headers = await self._api.head(f"containers/{container_id}/archive", {"path": path})
            except DockerSaidNo as error:
                if error.status != 404:
                    raise
                continue
            if json.loads(b64decode(headers["X-Docker-Container-Path-Stat"])).get("linkTarget"):
                detail = f"The image's {path} is a symlink, which is not safe beside a writable shared folder."
                raise EngineRefused("image-unsafe", f"{detail} Use an image in which it is a folder.")

    async def _read(self, container_id: str) -> Accounts:
        passwd, group = [await self._file(container_id, path) for path in ("/etc/passwd", "/etc/group")]
        return Accounts(passwd, group, await self._shell(container_id))

    async def _shell(self, container_id: str) -> str:
        for shell in _SHELLS[:-1]:
            with suppress(DockerSaidNo):
                await self._api.head(f"containers/{container_id}/archive", {"path": shell})
                return shell
        return _SHELLS[-1]

    async def _file(self, container_id: str, path: str, links_left: int = 4) -> str:
        for entry, content in await self._entries(container_id, path, most=1):
            if entry.issym() and links_left:
                target = entry.linkname if entry.linkname.startswith("/") else f"{path}/../{entry.linkname}"
                return await self._file(container_id, target, links_left - 1)
            if len(content) < entry.size:
                raise EngineRefused("start-failed", f"The image's {path} is too large; the limit is 1 MiB.")
            return content.decode("latin-1")
        return ""

    async def _entries(self, container_id: str, path: str, most: int) -> list[tuple[tarfile.TarInfo, bytes]]:
        """The first ones in the archive of a path, each with as much of its content as the limit allows."""
        try:
            async with self._api.open("GET", f"containers/{container_id}/archive", {"path": path}) as stream:
                try:
                    head = await stream.readexactly(_MAX_FILE_BYTES + 4 * tarfile.BLOCKSIZE)
                except IncompleteReadError as whole:
                    head = whole.partial
        except DockerSaidNo:
            return []
        entries: list[tuple[tarfile.TarInfo, bytes]] = []
        with suppress(tarfile.TarError), tarfile.open(fileobj=io.BytesIO(head), mode="r:") as tar:
            while len(entries) < most and (entry := tar.next()):
                entries.append((entry, head[entry.offset_data :][: entry.size]))
        return entries
