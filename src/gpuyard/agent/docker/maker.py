"""The Maker edge, on Docker."""

import asyncio
import hashlib
import json
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from gpuyard.agent.builds.maker import OWN_LABEL, Details, NewBuild
from gpuyard.agent.docker import archive
from gpuyard.agent.docker.api import Api, DockerSaidNo, image_path, lines
from gpuyard.agent.docker.pull import STALL_S, auth_header
from gpuyard.agent.docker.request import OWNER_LABEL, SAVED_LABEL, WORKLOAD_LABEL
from gpuyard.agent.edges import EdgeError, EngineRefused
from gpuyard.errors import GpuyardError
from gpuyard.protocol.images import Login, split_tag
from gpuyard.protocol.tunnel import CHUNK_BYTES

_FLAT = "flat"  # as the value of SAVED_LABEL: it has the settings of the container's first image
_SETTINGS = (
    *("Env", "Cmd", "Entrypoint", "User", "WorkingDir", "Labels"),
    *("ExposedPorts", "Volumes", "StopSignal", "Healthcheck", "Shell"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # Docker paints all of a step's standard error red
_LOADED = re.compile(r"Loaded image ID: (sha256:[0-9a-f]{64})")
_CPU_PERIOD_US = 100_000
_SLOW_S = 3600.0


class _RootFs(Struct, rename="pascal"):
    layers: list[str] | None = None


class _Image(Struct, rename="pascal"):
    id: str
    root_fs: _RootFs = field(name="RootFS")
    parent: str = ""
    size: int | None = None
    repo_tags: list[str] | None = None
    config: dict[str, Any] | None = None

    def setting(self, name: str) -> Any:
        return (self.config or {}).get(name)

    def label(self, name: str) -> str:
        return str((self.setting("Labels") or {}).get(name) or "")

    def content_id(self) -> str:
        """Of what a container or a build takes from it. Engines differ in which empty settings they show."""
        settings = {name: self.setting(name) for name in (*_SETTINGS, "OnBuild")}
        settings["Healthcheck"] = (settings["Healthcheck"] or {}).get("Test")  # an older engine hides some timings
        content = [self.root_fs.layers or [], {name: value for name, value in settings.items() if value}]
        return "sha256:" + hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class _Made(Struct, rename="pascal"):
    id: str
    image: str = ""


class _Error(Struct):
    message: str = ""


class _Line(Struct, rename="camel"):
    stream: str = ""
    status: str = ""
    error_detail: _Error | None = None


class DockerMaker:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def details(self, name: str) -> Details | None:
        try:
            image = await self._image(name)
        except DockerSaidNo as error:
            if error.status != 404:
                raise
            return None
        return Details(
            id=image.id,
            content_id=image.content_id(),
            size_bytes=image.size,
            layer_count=len(image.root_fs.layers or ()),
            private=bool(image.label(OWN_LABEL) or (image.label(SAVED_LABEL) and not image.repo_tags)),
            has_triggers=bool(image.setting("OnBuild")),
            variable_names=tuple(pair.partition("=")[0] for pair in image.setting("Env") or ()),
        )

    async def save(self, container_id: str, uid: int, tag: str, progress: Callable[[int], None]) -> None:
        """A running container is not paused."""
        repository, version = split_tag(tag)
        await self._copy(container_id, uid, "", {"repo": repository, "tag": version or ""}, progress)

    async def flatten(self, container_id: str, uid: int) -> str:
        return await self._copy(container_id, uid, _FLAT, {}, lambda _: None)

    async def build(self, new: NewBuild, say: Callable[[str], None]) -> None:
        name = f".dockerfile-{secrets.token_hex(16)}"  # so that nothing in the context can take its place
        order = new.order

        async def context() -> AsyncIterator[bytes]:
            yield archive.whole_member(name, new.dockerfile.encode())
            yield archive.whole_member(".dockerignore", f"{name}\n.dockerignore\n".encode())
            if new.context:
                with new.context.open("rb") as file:
                    while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                        yield chunk
            yield archive.END

        options = {
            "version": "1",  # BuildKit cannot run a step on a network of ours, and ignores the limits
            "t": new.tag,
            "dockerfile": name,
            "networkmode": new.network,
            "buildargs": json.dumps(order.args),
            "nocache": str(int(not order.use_cache)),
            "forcerm": "1",
            "memory": str(order.memory_mib * 2**20),
            "memswap": str(order.memory_mib * 2**20),
            "cpuperiod": str(_CPU_PERIOD_US),
            "cpuquota": str(round(order.cpus * _CPU_PERIOD_US)),
        }
        try:
            await self._post("build", options, context(), lambda line: say(_COLOUR.sub("", line.stream)))
        except DockerSaidNo as error:
            raise _build_failure(error.message, new) from error

    async def export(self, tag: str) -> AsyncGenerator[bytes, None]:
        async with self._api.open("GET", f"images/{tag}/get", timeout_s=_SLOW_S) as stream:
            async for chunk in stream.iter_chunked(CHUNK_BYTES):
                yield chunk

    async def load(self, chunks: AsyncIterator[bytes]) -> str:
        ids: list[str] = []

        def hear(line: _Line) -> None:
            # The containerd store tells of this failure, such as on a full disk, as plain output.
            if line.stream.startswith("Error unpacking image"):
                raise DockerSaidNo(200, line.stream)
            ids.extend(_LOADED.findall(line.stream))

        await self._post("images/load", {"quiet": "1"}, archive.without_names(chunks), hear)
        if not ids:
            raise EngineRefused("bad-archive", "What arrived is not a whole image.")
        return ids[0]

    async def tag(self, image_id: str, tag: str) -> None:
        repository, version = split_tag(tag)
        await self._api.tell("POST", f"images/{image_id}/tag", {"repo": repository, "tag": version or "latest"})

    async def push(self, tag: str, name: str, login: Login | None) -> None:
        repository, version = split_tag(name)
        await self.tag(tag, name)
        try:
            path = f"images/{repository}/push"
            headers = auth_header(login)
            async with self._api.open("POST", path, {"tag": version or ""}, None, STALL_S, headers=headers) as stream:
                await _read(stream, None)
        finally:
            with suppress(EdgeError):
                await self._api.tell("DELETE", f"images/{name}")

    async def _copy(
        self, container_id: str, uid: int, saved: str, naming: Mapping[str, str], progress: Callable[[int], None]
    ) -> str:
        """Not a commit: that records the container's variables and command, and keeps files deleted since the last."""
        settings = await self._first_settings(container_id)
        ours = {WORKLOAD_LABEL: "", OWNER_LABEL: "", SAVED_LABEL: saved, OWN_LABEL: str(uid)}
        settings["Labels"] = (settings["Labels"] or {}) | ours
        said: list[str] = []
        async with aclosing(self._files(container_id, progress)) as files:
            options = {"fromSrc": "-", "changes": f"LABEL {OWN_LABEL}={uid}"}
            await self._post("images/create", options, files, lambda line: said.append(line.status))
        bare_id = next((status for status in reversed(said) if status.startswith("sha256:")), None)
        if bare_id is None:
            raise EngineRefused("save-failed", "Docker stopped before the files were copied; try again.")
        # An import takes settings only as Dockerfile lines, which cannot hold every value. A commit takes JSON.
        mould = {"Image": bare_id, "Cmd": ["/bin/sh"], "HostConfig": {"NetworkMode": "none"}}
        mould_id = (await self._api.ask(_Made, "POST", "containers/create", None, mould, _SLOW_S)).id
        try:
            return (
                await self._api.ask(_Made, "POST", "commit", {"container": mould_id, **naming}, settings, _SLOW_S)
            ).id
        finally:
            with suppress(EdgeError):
                await self._api.tell("DELETE", f"containers/{mould_id}")

    async def _files(self, container_id: str, progress: Callable[[int], None]) -> AsyncGenerator[bytes, None]:
        done_bytes, ending = 0, b""
        async with self._api.open("GET", f"containers/{container_id}/export", timeout_s=_SLOW_S) as stream:
            async for chunk in stream.iter_chunked(CHUNK_BYTES):
                done_bytes, ending = done_bytes + len(chunk), (ending + chunk[-len(archive.END) :])[-len(archive.END) :]
                progress(done_bytes)
                yield chunk
        if ending != archive.END:  # Docker would import the part that came
            raise EngineRefused("save-failed", "Docker could not read all of the container's files; try again.")

    async def _first_settings(self, container_id: str) -> dict[str, Any]:
        """From below the images that carried its files to other GPUs, which have its command and blank variables."""
        image = await self._image((await self._api.ask(_Made, "GET", f"containers/{container_id}/json")).image)
        while image.label(SAVED_LABEL) not in ("", _FLAT):
            if not image.parent:
                raise EngineRefused("save-failed", "The image that the container first came from is gone.")
            image = await self._image(image.parent)
        return {name: image.setting(name) for name in _SETTINGS}

    async def _image(self, name: str) -> _Image:
        return await self._api.ask(_Image, "GET", f"{image_path(name)}/json")

    async def _post(
        self,
        path: str,
        options: Mapping[str, str],
        chunks: AsyncIterator[bytes],
        hear: Callable[[_Line], None] | None = None,
    ) -> None:
        causes: list[GpuyardError] = []  # aiohttp would report one as a broken connection

        async def body() -> AsyncIterator[bytes]:
            try:
                async for chunk in chunks:
                    yield chunk
            except GpuyardError as error:
                causes.append(error)
                raise

        try:
            headers = {"Content-Type": "application/x-tar"}
            async with self._api.open("POST", path, options, None, None, headers=headers, data=body()) as stream:
                await _read(stream, hear)
        except Exception:
            if not causes:
                raise
        if causes:
            raise causes[0]


async def _read(stream: Any, hear: Callable[[_Line], None] | None) -> None:
    async for text in lines(stream):
        if text.strip():
            line = msgspec.json.decode(text, type=_Line)
            if line.error_detail:
                raise DockerSaidNo(200, line.error_detail.message)
            if hear:
                hear(line)


def _build_failure(message: str, new: NewBuild) -> EngineRefused:
    if "no space left" in message:
        return EngineRefused("disk-full", "The server's disk is full; clear some images.")
    if message.endswith("non-zero code: 137"):
        return EngineRefused("out-of-memory", f"A step was killed; a build may use {new.order.memory_mib:,} MiB.")
    if code := re.search(r"returned a non-zero code: (\d+)$", message):
        return EngineRefused("step-failed", f"A RUN step ended with exit code {code[1]}; the log has its output.")
    if new.context is None and re.match(r"(?:COPY|ADD) failed", message):
        return EngineRefused("build-failed", f"{message}. To send files along, use `gpuyard images build FOLDER`.")
    return EngineRefused("build-failed", f"{message}.")
