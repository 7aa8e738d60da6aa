"""The Maker edge of a simulated engine. A build runs nothing, and says so."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from gpuyard.agent.builds.maker import Details, NewBuild
from gpuyard.agent.edges import EngineRefused
from gpuyard.protocol.builds import build_id_of
from gpuyard.protocol.facts import ImageFacts
from gpuyard.protocol.images import Login
from gpuyard.sim.disk import Disk

_STEP_S = 0.2
_STEP_BYTES = 40_000_000


class SimMaker:
    def __init__(self, disk: Disk, find: Callable[[str], ImageFacts | None], changed: Callable[[], None]) -> None:
        self._disk = disk
        self._find = find
        self._changed = changed

    async def details(self, name: str) -> Details | None:
        image = self._find(name)
        if image is None:
            return None
        private = image.own or (image.saved and not image.tags)
        content_id = "sha256:" + hashlib.sha256(image.id.encode()).hexdigest()
        return Details(id=image.id, content_id=content_id, size_bytes=image.size_bytes, private=private)

    async def save(self, container_id: str, uid: int, tag: str, progress: Callable[[int], None]) -> None:
        size_bytes = self._size_bytes(container_id)
        await asyncio.sleep(_STEP_S)
        self._add(size_bytes + _STEP_BYTES, tag)

    async def flatten(self, container_id: str, uid: int) -> str:
        return self._add(self._size_bytes(container_id))

    async def build(self, new: NewBuild, say: Callable[[str], None]) -> None:
        steps = new.dockerfile.splitlines()[1:]
        say("This server is simulated, so no step really runs.\n")
        for number, step in enumerate(steps, 1):
            say(f"Step {number}/{len(steps)} : {step}\n")
            await asyncio.sleep(_STEP_S)
        base = self._find([step for step in steps if step.startswith("FROM ")][-1].split()[1])
        self._add(((base and base.size_bytes) or 0) + len(steps) * _STEP_BYTES, new.tag)

    async def export(self, tag: str) -> AsyncGenerator[bytes, None]:
        yield msgspec.json.encode(self._existing(tag))

    async def load(self, chunks: AsyncIterator[bytes]) -> str:
        image = msgspec.json.decode(b"".join([chunk async for chunk in chunks]), type=ImageFacts)
        await asyncio.sleep(_STEP_S)
        self._disk.images.setdefault(image.id, replace(image, tags=(), saved=False))
        self._changed()
        return image.id

    async def tag(self, image_id: str, tag: str) -> None:
        image = self._existing(image_id)
        self._disk.images[image.id] = replace(image, tags=tuple({*image.tags, tag}), saved=bool(build_id_of(tag)))
        self._changed()

    async def push(self, tag: str, name: str, login: Login | None) -> None:
        raise EngineRefused("simulated", "A simulated server reaches no registry.")

    def _existing(self, name: str) -> ImageFacts:
        image = self._find(name)
        if image is None:
            raise EngineRefused("docker-refused", f"This server has no image {name}.")
        return image

    def _size_bytes(self, container_id: str) -> int:
        if container_id not in self._disk.containers:
            raise EngineRefused("docker-refused", f"This server has no container {container_id[:12]}.")
        return self._existing(self._disk.containers[container_id].image_id).size_bytes or 0

    def _add(self, size_bytes: int, *tags: str) -> str:
        image_id = f"sha256:{secrets.token_hex(32)}"
        self._disk.images[image_id] = ImageFacts(
            id=image_id, tags=tags, size_bytes=size_bytes, created_at=datetime.now(UTC), saved=True, own=True
        )
        self._changed()
        return image_id
