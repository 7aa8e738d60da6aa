"""The simulated container engine."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime
from functools import partial
from ipaddress import IPv4Network

from msgspec.structs import replace

from gpuyard.agent.edges import (
    Container,
    EngineRefused,
    EngineUnreachable,
    Execution,
    Image,
    Meters,
    Network,
    NewContainer,
)
from gpuyard.agent.setups import EngineSetup, Stored
from gpuyard.protocol.calls import MAX_LOG_BYTES, LogText
from gpuyard.protocol.cuda import CudaNeed
from gpuyard.protocol.exec import Exec
from gpuyard.protocol.facts import DockerFacts, ImageFacts
from gpuyard.protocol.images import Login, canonical
from gpuyard.protocol.workloads import ContainerSpec, PullProgress
from gpuyard.shared.race import wait_at_most
from gpuyard.sim import images
from gpuyard.sim.blueprint import Blueprint
from gpuyard.sim.builds import SimMaker
from gpuyard.sim.disk import TERMINATED, Disk, Run, StoredContainer
from gpuyard.sim.files import SimFiles
from gpuyard.sim.programs import LINE_INTERVAL_S, Job, Program, fraction
from gpuyard.sim.shell import PretendShell

_WRITTEN_BYTES = 9 * 2**30  # the most that a container writes
_MAX_LOG_LINES = MAX_LOG_BYTES // 100


class SimEngine:
    def __init__(
        self,
        blueprint: Blueprint,
        disk: Disk,
        save: Callable[[], None],
        clock: Callable[[], float],
        files: SimFiles | None = None,
    ) -> None:
        self._blueprint = blueprint
        self._disk = disk
        self._save = save
        self._clock = clock
        self._files = files
        self.maker = SimMaker(disk, self._image, lambda: self._changed(None))
        self._image_uses = images.past_uses(blueprint)
        self._listeners: set[asyncio.Queue[str | None]] = set()
        self._endings: dict[str, asyncio.TimerHandle] = {}
        self._ended: dict[str, asyncio.Event] = {}
        for container in disk.containers.values():
            if container.running:
                self._schedule_ending(container)

    def jobs(self) -> list[Job]:
        return [
            Job(
                program=c.program,
                gpu_uuids=c.gpu_uuids,
                user=c.user,
                started_s=c.runs[-1].started_s,
                container_id=c.id,
                share=c.share,
            )
            for c in self._disk.containers.values()
            if c.running and not c.program.is_idle
        ]

    async def facts(self) -> DockerFacts:
        machine = self._blueprint.machine
        return DockerFacts(version=machine.docker, api_version=machine.docker_api, live_restore=True)

    async def setup(self) -> EngineSetup:
        return EngineSetup(root="/var/lib/docker", live_restore=True)

    async def stored(self) -> list[Stored]:
        return [
            Stored(kind="image", name=(image.tags or [image.id[:19]])[0], size_bytes=image.size_bytes or 0)
            for image in self._disk.images.values()
        ] + [
            Stored(kind="container", name=c.name, size_bytes=int(_WRITTEN_BYTES * fraction(c.id)), container_id=c.id)
            for c in self._disk.containers.values()
        ]

    async def changes(self) -> AsyncGenerator[str | None, None]:
        queue: asyncio.Queue[str | None] = asyncio.Queue()
        self._listeners.add(queue)
        try:
            yield None
            while True:
                yield await queue.get()
        finally:
            self._listeners.discard(queue)

    async def meters(self, container_id: str) -> Meters | None:
        container = self._disk.containers.get(container_id)
        if not (container and container.running):
            return None
        cpu_s, memory_mib = container.program.host_use(container.runs[-1].started_s, self._clock())
        return Meters(cpu_s=cpu_s * container.share, memory_mib=memory_mib * container.share)

    async def end_process(self, container_id: str, pid: int, force: bool) -> None:
        """A simulated container has one process."""
        await self.stop(container_id)

    async def connect(self, container_id: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        raise EngineRefused("simulated", "A simulated container runs no program to connect to.")

    def execute(self, container_id: str, errand: Exec) -> AbstractAsyncContextManager[Execution]:
        return nullcontext(PretendShell(errand))

    async def close(self) -> None:
        for ending in self._endings.values():
            ending.cancel()

    async def containers(self) -> list[Container]:
        return [container.inspect() for container in self._disk.containers.values()]

    async def container(self, id_or_name: str) -> Container | None:
        found = self._disk.containers.get(id_or_name)
        found = found or next((c for c in self._disk.containers.values() if c.name == id_or_name), None)
        return found.inspect() if found else None

    async def create(self, new: NewContainer) -> str:
        if await self.container(new.name):
            raise EngineUnreachable("docker-busy", "Docker is still creating the container.")
        if not await self.has_image(new.image):
            raise EngineRefused("docker-refused", f"This server has no image {new.image}.")
        image = self._image(new.image) or images.published(new.image)
        self._disk.images[image.id] = image
        container = StoredContainer(
            id=secrets.token_hex(32),
            name=new.name,
            image=new.image,
            image_id=image.id,
            user=str(new.spec.owner.uid),
            program=Program.of(new.spec.name, new.spec.image, new.spec.command),
            gpu_uuids=new.spec.gpu_uuids,
            share=new.spec.share.thousandths / 1000 if new.spec.share else 1,
            workload_id=new.workload_id,
            home=new.spec.home_inside,
            mounts=new.mounts,
        )
        self._disk.containers[container.id] = container
        self._changed(container.id)
        return container.id

    async def add_account(self, container: Container, spec: ContainerSpec) -> None:
        self._existing(container.id)  # it has no /etc to change

    async def start(self, container_id: str) -> None:
        container = self._existing(container_id)
        if not container.running:
            container.runs.append(Run(self._clock()))
            self._schedule_ending(container)
            self._changed(container_id)

    async def stop(self, container_id: str, grace_s: int = 0) -> None:
        if (container := self._disk.containers.get(container_id)) and container.running:
            self._end(container, TERMINATED, self._clock())

    async def remove(self, container_id: str) -> None:
        await self.stop(container_id)
        if removed := self._disk.containers.pop(container_id, None):
            self._changed(container_id)
            if self._files:
                await self._files.discard(removed)

    async def commit(self, container_id: str, spec: ContainerSpec) -> str:
        image = ImageFacts(
            id=f"sha256:{secrets.token_hex(32)}",
            size_bytes=self._disk.images[self._existing(container_id).image_id].size_bytes,
            created_at=datetime.fromtimestamp(self._clock(), UTC),
            saved=True,
        )
        self._disk.images[image.id] = image
        self._changed(None)
        return image.id

    async def last_words(self, container_id: str, lines: int, after: datetime | None) -> str:
        return (await self.read_log(container_id, lines, None)).text

    async def read_log(self, container_id: str, tail: int, after: str | None) -> LogText:
        container = self._existing(container_id)
        counts = [container.program.line_count((r.finished_s or self._clock()) - r.started_s) for r in container.runs]
        total = sum(counts)
        skip = max(total - min(tail, _MAX_LOG_LINES), int(after) if after and after.isdecimal() else 0)
        lines = []
        for count in counts:
            lines += [f"{container.program.line(number)}\n" for number in range(skip, count)]
            skip = max(0, skip - count)
        return LogText(text="".join(lines), cursor=str(total))

    async def follow_log(self, container_id: str, after: str | None) -> AsyncGenerator[tuple[bytes, str], None]:
        container, done = self._disk.containers.get(container_id), int(after or 0)
        while container and container.runs:
            run, running = container.runs[-1], container.running
            count = container.program.line_count((run.finished_s or self._clock()) - run.started_s)
            if done < count:
                numbers = range(done, done := min(count, done + _MAX_LOG_LINES))
                yield "".join(f"{container.program.line(number)}\n" for number in numbers).encode(), str(done)
            elif running:
                await wait_at_most(self._ended.setdefault(container_id, asyncio.Event()), LINE_INTERVAL_S)
            else:
                return

    async def images(self) -> list[Image]:
        return [Image(facts=facts) for facts in self._disk.images.values()]

    async def has_image(self, name: str) -> bool:
        return self._image(name) is not None or (self._blueprint.idle and images.is_published(name))

    async def pull(self, name: str, progress: Callable[[PullProgress], None], login: Login | None = None) -> None:
        image = await images.download(name, progress)
        self._image_uses[image.id] = datetime.now(UTC)
        if self._image(name) is None:
            held = self._disk.images.get(image.id)
            self._disk.images[image.id] = replace(image, tags=image.tags + held.tags) if held else image
            self._changed(None)

    async def try_login(self, login: Login) -> None:
        raise EngineRefused("simulated", "A simulated server reaches no registry, so it cannot try a password.")

    async def cuda_need(self, image: str) -> CudaNeed | None:
        return (self._image(image) or images.published(image)).cuda

    def image_uses(self) -> dict[str, datetime]:
        uses, self._image_uses = self._image_uses, {}
        return uses

    async def remove_image(self, tag_or_id: str) -> None:
        if (image := self._image(tag_or_id)) is None:
            return
        if len(image.tags) > 1:
            if tag_or_id == image.id:
                raise EngineRefused("docker-refused", f"The image {image.id} has several tags.")
            self._disk.images[image.id] = replace(image, tags=tuple(set(image.tags) - {canonical(tag_or_id)}))
        elif any(container.image_id == image.id for container in self._disk.containers.values()):
            raise EngineRefused("docker-refused", f"A container uses the image {tag_or_id}.")
        else:
            del self._disk.images[image.id]
        self._changed(None)

    async def reclaimable_bytes(self, image_ids: Collection[str]) -> int:
        return sum(image.size_bytes or 0 for image in self._disk.images.values() if image.id in image_ids)

    async def networks(self) -> list[Network]:
        return [Network(name=name, subnets=(IPv4Network(subnet),)) for name, subnet in self._disk.networks.items()]

    async def create_network(
        self, name: str, subnet: IPv4Network, gateway: str | None = None, mtu: int | None = None
    ) -> None:
        self._disk.networks[name] = str(subnet)
        self._save()

    async def rejoin_network(self, container_id: str, name: str) -> None:
        self._existing(container_id)

    async def remove_network(self, name: str) -> None:
        self._disk.networks.pop(name, None)
        self._save()

    def _existing(self, container_id: str) -> StoredContainer:
        if container_id not in self._disk.containers:
            raise EngineRefused("docker-refused", f"This server has no container {container_id[:12]}.")
        return self._disk.containers[container_id]

    def _image(self, name_or_id: str) -> ImageFacts | None:
        name = canonical(name_or_id)
        named = (image for image in self._disk.images.values() if name in image.tags + image.digests)
        return self._disk.images.get(name_or_id) or next(named, None)

    def _schedule_ending(self, container: StoredContainer) -> None:
        if (duration_s := container.program.duration_s) is not None:
            # That time is long past where the simulator was off meanwhile.
            at_s = container.runs[-1].started_s + duration_s
            end = partial(self._end, container, int(container.program.runs_out_of_memory), at_s)
            self._endings[container.id] = asyncio.get_running_loop().call_later(max(0.0, at_s - self._clock()), end)

    def _end(self, container: StoredContainer, exit_code: int, at_s: float) -> None:
        if ending := self._endings.pop(container.id, None):
            ending.cancel()
        container.runs[-1].finished_s = at_s
        container.runs[-1].exit_code = exit_code
        if self._files:
            self._files.leave_outputs(container, at_s - container.runs[-1].started_s)
        self._ended.pop(container.id, asyncio.Event()).set()
        self._changed(container.id)

    def _changed(self, container_id: str | None) -> None:
        self._save()
        for queue in self._listeners:
            queue.put_nowait(container_id)
