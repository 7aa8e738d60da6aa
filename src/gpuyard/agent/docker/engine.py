"""The Engine edge, on Docker."""

import asyncio
import json
import time
from asyncio import StreamReader, StreamWriter
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager
from datetime import UTC, datetime
from ipaddress import IPv4Network
from itertools import count

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from gpuyard.agent.docker import images, inside, log, meters, pull, system
from gpuyard.agent.docker.account import AccountMaker
from gpuyard.agent.docker.api import TIMEOUT_S, Api, DockerSaidNo, image_path, lines
from gpuyard.agent.docker.exec import execute
from gpuyard.agent.docker.inspection import Inspection
from gpuyard.agent.docker.maker import DockerMaker
from gpuyard.agent.docker.request import SAVED_LABEL, commit_request, create_request, has_code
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
from gpuyard.protocol.calls import LogText
from gpuyard.protocol.cuda import CudaNeed
from gpuyard.protocol.exec import Exec
from gpuyard.protocol.facts import DockerFacts
from gpuyard.protocol.images import Login
from gpuyard.protocol.workloads import ContainerSpec, PullProgress

_FOLLOW_AGAIN_S = 0.1
_KILLED = 137
_LATE_OOM_S = 1.0
_SLOW_S = 3600.0  # for requests that copy or delete a container's files
# Named one by one, as health checks would otherwise wake the agent all day.
_EVENTS = {
    "type": ["container", "image"],
    "event": [
        "create",
        "start",
        "die",
        "oom",
        "destroy",
        "rename",
        "commit",
        "pull",
        "tag",
        "untag",
        "delete",
        "import",
        "load",
    ],
}
_NO_TOOLKIT = "Docker cannot give out GPUs on this server; install the NVIDIA Container Toolkit and restart Docker."


class _Listed(Struct, rename="pascal"):
    id: str
    state: str = ""


class _Actor(Struct):
    id: str = field(name="ID")
    attributes: dict[str, str] | None = field(name="Attributes", default=None)


class _Event(Struct, rename="pascal"):
    type: str
    action: str
    actor: _Actor


class _Range(Struct, rename="pascal"):
    subnet: str = ""


class _Ipam(Struct, rename="pascal"):
    config: list[_Range] | None = None


class _Network(Struct, rename="pascal"):
    name: str
    ipam: _Ipam = field(name="IPAM")


class DockerEngine:
    def __init__(self, docker_host: str | None = None) -> None:
        self._api = Api(docker_host)
        self.maker = DockerMaker(self._api)
        self._out_of_memory: Counter[str] = Counter()
        self._accounts = AccountMaker(self._api)
        self._puller = pull.Puller(self._api)
        self._needs: dict[str, CudaNeed | None] = {}
        self._image_uses: dict[str, datetime] = {}
        self._inspected: dict[str, tuple[str, Container]] = {}  # with the listed state, which shows a missed event

    async def facts(self) -> DockerFacts:
        version = await self._api.negotiate()
        live_restore = (await self.setup()).live_restore
        return DockerFacts(version=version.version, api_version=version.api_version, live_restore=live_restore)

    async def setup(self) -> EngineSetup:
        return await system.setup(self._api)

    async def stored(self) -> list[Stored]:
        return await system.stored(self._api)

    async def changes(self) -> AsyncGenerator[str | None, None]:
        await self._api.negotiate()
        self._inspected.clear()
        async with self._api.open("GET", "events", {"filters": json.dumps(_EVENTS)}, timeout_s=None) as stream:
            yield None
            async for line in lines(stream):
                event = msgspec.json.decode(line, type=_Event)
                self._inspected.pop(event.actor.id, None)
                if event.action == "oom":
                    self._out_of_memory[event.actor.id] += 1
                elif event.action == "destroy":
                    del self._out_of_memory[event.actor.id]
                if event.action in ("pull", "create", "start", "die"):
                    image = event.actor.id if event.type == "image" else (event.actor.attributes or {}).get("image", "")
                    self._image_uses[image] = datetime.now(UTC)
                yield event.actor.id if event.type == "container" and event.action != "commit" else None

    async def containers(self) -> list[Container]:
        listing = await self._api.ask(list[_Listed], "GET", "containers/json", {"all": "1"})
        for gone in self._inspected.keys() - {listed.id for listed in listing}:
            del self._inspected[gone]
        containers = []
        for listed in listing:
            state, known = self._inspected.get(listed.id, (None, None))
            container = known if state == listed.state else await self._container(listed.id)
            if container:
                self._inspected[listed.id] = listed.state, container
                containers.append(container)
        return containers

    async def container(self, id_or_name: str) -> Container | None:
        container = await self._container(id_or_name)
        if container and container.exit_code == _KILLED and not container.out_of_memory:
            return replace(container, out_of_memory=await self._ran_out_of_memory(container))
        return container

    async def _container(self, id_or_name: str) -> Container | None:
        with _unless_gone():
            return (await self._inspect(id_or_name)).container()
        return None

    async def _ran_out_of_memory(self, container: Container) -> bool:
        """Docker can hear of the exit before its cause, and then never sets `OOMKilled`."""
        assert container.ended_at
        ended_s = min(container.ended_at.timestamp(), time.time())  # the clock may have been put back since
        filters = json.dumps({"container": [container.id], "event": ["oom"]})
        query = {"since": f"{ended_s:f}", "until": f"{ended_s + _LATE_OOM_S:f}", "filters": filters}
        async with self._api.open("GET", "events", query) as stream:
            return bool(await stream.read(1))

    async def create(self, new: NewContainer) -> str:
        try:
            body = create_request(new, await system.cdi_devices(self._api) if new.spec.gpu_uuids else frozenset())
            if new.volumes_from:
                body["WorkingDir"] = await self._accounts.folder_after(new.volumes_from, new.spec)
            elif not has_code(new.spec) and (own := await self._accounts.own_folder(new.image)):
                # An application's command counts on its image's folder. An empty one, as in PyTorch's, is of no use.
                container_id = await self._create(new.name, body | {"WorkingDir": ""})
                if await self._accounts.has_files(container_id, *own):
                    return container_id
                await self.remove(container_id)
            return await self._create(new.name, body)
        except DockerSaidNo as error:
            if error.status == 409:
                raise EngineUnreachable("docker-busy", "Docker is still creating the container.") from error
            raise _explained(error) from error

    async def _create(self, name: str, body: dict[str, object]) -> str:
        return (await self._api.ask(_Listed, "POST", "containers/create", {"name": name}, body, _SLOW_S)).id

    async def add_account(self, container: Container, spec: ContainerSpec) -> None:
        await self._accounts.add(container, spec)

    async def start(self, container_id: str) -> None:
        path = f"containers/{container_id}/start"
        del self._out_of_memory[container_id]  # not at its end, which the last such event can follow
        try:
            try:
                await self._api.tell("POST", path, timeout_s=_SLOW_S)
            except DockerSaidNo as error:
                if error.status != 404 or "network" not in error.message:
                    raise
                # The network was pruned and made again, and the container remembers the old one's id.
                network = (await self._inspect(container_id)).host_config.network_mode
                await self._api.tell("POST", f"networks/{network}/connect", body={"Container": container_id})
                await self._api.tell("POST", path, timeout_s=_SLOW_S)
        except DockerSaidNo as error:
            raise _explained(error) from error

    async def meters(self, container_id: str) -> Meters | None:
        with _unless_gone():
            return await meters.read(self._api, container_id, self._out_of_memory[container_id])
        return None

    async def end_process(self, container_id: str, pid: int, force: bool) -> None:
        inside.end_process(container_id, pid, force)

    async def connect(self, container_id: str, port: int) -> tuple[StreamReader, StreamWriter]:
        return await inside.connect(container_id, await self.pid(container_id), port)

    def execute(self, container_id: str, errand: Exec) -> AbstractAsyncContextManager[Execution]:
        return execute(self._api, container_id, errand)

    async def pid(self, container_id: str) -> int:
        """Of its first process, or 0 where it has none."""
        with _unless_gone():
            return (await self._inspect(container_id)).state.pid
        return 0

    async def stop(self, container_id: str, grace_s: int) -> None:
        with _unless_gone():
            path = f"containers/{container_id}/stop"
            await self._api.tell("POST", path, {"t": str(grace_s)}, timeout_s=grace_s + TIMEOUT_S)

    async def remove(self, container_id: str) -> None:
        with _unless_gone():
            await self._api.tell("DELETE", f"containers/{container_id}", {"v": "1", "force": "1"}, timeout_s=_SLOW_S)

    async def commit(self, container_id: str, spec: ContainerSpec) -> str:
        # The label names this very run, so a commit whose answer was lost is found and not made twice.
        run = f"{container_id}@{(await self._inspect(container_id)).state.started_at.isoformat()}"
        same_run = {"filters": json.dumps({"label": [f"{SAVED_LABEL}={run}"]})}
        if earlier := await self._api.ask(list[_Listed], "GET", "images/json", same_run):
            return earlier[0].id
        body = commit_request(spec, run)
        try:
            return (await self._api.ask(_Listed, "POST", "commit", {"container": container_id}, body, _SLOW_S)).id
        except DockerSaidNo as error:
            detail = f"The container's files are intact, but could not be moved to its new GPUs: {error.message}."
            raise EngineRefused("save-failed", detail) from error

    async def last_words(self, container_id: str, lines: int, after: datetime | None) -> str:
        with _unless_gone():
            found = await self._inspect(container_id)
            since_s = after.timestamp() if after else 0
            return (await log.read_log(self._api, container_id, found.config.tty, lines, None, since_s)).text
        return ""

    async def follow_log(self, container_id: str, after: str | None) -> AsyncGenerator[tuple[bytes, str], None]:
        with _unless_gone():
            for turn in count():
                # A follower can miss the last lines, so the last turn comes after the end.
                running = (await self._inspect(container_id)).state.running
                await asyncio.sleep(_FOLLOW_AGAIN_S if turn and running else 0)
                async with aclosing(log.batches(self._api, container_id, after, running)) as batches:
                    async for data, after in batches:
                        yield data, after
                if not running:
                    return

    async def read_log(self, container_id: str, tail: int, after: str | None) -> LogText:
        with _unless_gone():
            tty = (await self._inspect(container_id)).config.tty
            return await log.read_log(self._api, container_id, tty, tail, after)
        return LogText(text="", cursor=after)

    async def images(self) -> list[Image]:
        return await images.with_needs(self._api, await images.list_images(self._api), self._needs)

    async def has_image(self, name: str) -> bool:
        with _unless_gone():
            await self._api.tell("GET", f"{image_path(name)}/json")
            return True
        return False

    async def pull(self, name: str, progress: Callable[[PullProgress], None], login: Login | None = None) -> None:
        await self._puller.pull(name, progress, login)

    async def try_login(self, login: Login) -> None:
        await pull.try_login(self._api, login)

    async def cuda_need(self, image: str) -> CudaNeed | None:
        return await images.cuda_need(self._api, image)

    def image_uses(self) -> dict[str, datetime]:
        uses, self._image_uses = self._image_uses, {}
        return uses

    async def remove_image(self, tag_or_id: str) -> None:
        with _unless_gone():
            await self._api.tell("DELETE", image_path(tag_or_id), timeout_s=_SLOW_S)

    async def reclaimable_bytes(self, image_ids: Collection[str]) -> int:
        return await images.reclaimable_bytes(self._api, image_ids)

    async def networks(self) -> list[Network]:
        return [
            Network(
                name=network.name,
                subnets=tuple(
                    IPv4Network(r.subnet, strict=False) for r in network.ipam.config or () if _is_v4(r.subnet)
                ),
            )
            for network in await self._api.ask(list[_Network], "GET", "networks")
        ]

    async def create_network(
        self, name: str, subnet: IPv4Network, gateway: str | None = None, mtu: int | None = None
    ) -> None:
        body = {
            "Name": name,
            "Driver": "bridge",
            "CheckDuplicate": True,
            "EnableIPv6": False,
            "IPAM": {"Config": [{"Subnet": str(subnet), "Gateway": gateway or ""}]},
            "Options": {"com.docker.network.bridge.name": name}
            | ({"com.docker.network.driver.mtu": str(mtu)} if mtu else {}),
        }
        try:
            await self._api.tell("POST", "networks/create", body=body)
        except DockerSaidNo as error:
            if "overlap" in error.message:
                raise EngineRefused("subnet-taken", f"Another network has {subnet}.") from error
            raise

    async def rejoin_network(self, container_id: str, name: str) -> None:
        try:
            await self._api.tell("POST", f"networks/{name}/connect", body={"Container": container_id})
        except DockerSaidNo as error:
            if "already" not in error.message:  # a start whose answer was lost has got through
                raise

    async def remove_network(self, name: str) -> None:
        with _unless_gone():
            await self._api.tell("DELETE", f"networks/{name}")

    async def close(self) -> None:
        await self._api.close()

    async def _inspect(self, id_or_name: str) -> Inspection:
        return await self._api.ask(Inspection, "GET", f"containers/{id_or_name}/json")


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except DockerSaidNo as error:
        if error.status != 404:
            raise


def _is_v4(subnet: str) -> bool:
    return "." in subnet and ":" not in subnet


def _explained(error: DockerSaidNo) -> EngineRefused:
    words = error.message.lower()
    # At the start alone: further on Docker quotes the image's own text, and this code closes the server to GPU work.
    if words.startswith(("could not select device driver", "failed to discover gpu vendor")):
        return EngineRefused("no-nvidia-toolkit", _NO_TOOLKIT)
    if "no command specified" in words:
        return EngineRefused("no-command", "The image has no command of its own; give one.")
    if "no space left" in words:
        return EngineRefused("disk-full", "The server's disk is full; clear some images.")
    if "unsatisfied condition" in words:
        return EngineRefused("driver-too-old", "The image needs a newer NVIDIA driver than this server has.")
    return EngineRefused("start-failed", f"Docker could not start the container: {error.message}.")
