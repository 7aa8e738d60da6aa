"""Reading Docker's description of a container, and which GPUs it can see."""

import re
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct, field

from gpuyard.agent.edges import Container
from gpuyard.protocol.link import MAX_GPUS

# Any of these selects NVIDIA's driver for a request that names none.
_NVIDIA_CAPABILITIES = {"gpu", "nvidia", "compute", "compat32", "graphics", "utility", "video", "display"}


class _State(Struct, rename="pascal"):
    running: bool
    pid: int
    exit_code: int
    started_at: datetime
    finished_at: datetime
    oom_killed: bool = field(name="OOMKilled")


class _Config(Struct, rename="pascal"):
    image: str = ""
    tty: bool = False
    env: list[str] | None = None


class _DeviceRequest(Struct, rename="pascal"):
    driver: str = ""
    count: int = 0
    device_ids: list[str] | None = field(name="DeviceIDs", default=None)
    capabilities: list[list[str]] | None = None


class _Device(Struct, rename="pascal"):
    path_on_host: str


class _HostConfig(Struct, rename="pascal"):
    runtime: str = ""
    privileged: bool = False
    network_mode: str = ""
    device_requests: list[_DeviceRequest] | None = None
    devices: list[_Device] | None = None


class Inspection(Struct, rename="pascal"):
    id: str
    name: str
    image: str
    state: _State
    config: _Config
    host_config: _HostConfig

    def container(self) -> Container:
        state = self.state
        has_run = state.started_at.year > 1  # Docker's "never" is the year 1
        exited = has_run and not state.running
        return Container(
            id=self.id,
            name=self.name.lstrip("/"),
            image=self.config.image,
            image_id=self.image,
            state="running" if state.running else "exited" if exited else "created",
            started_at=state.started_at if has_run else None,
            # Docker stamps the start late, so a short run seems to end before it.
            ended_at=max(state.started_at, state.finished_at) if exited else None,
            exit_code=state.exit_code if exited else None,
            out_of_memory=state.oom_killed,
            gpus=tuple(self._gpus()),
        )

    def _gpus(self) -> Iterator[str]:
        host = self.host_config
        if host.privileged:
            yield "all"
        for device in host.devices or ():
            if re.fullmatch(r"/dev/nvidia\d+", device.path_on_host):
                yield device.path_on_host
        requested = [name for request in host.device_requests or () for name in _requested(request)]
        yield from requested
        if "nvidia" in host.runtime and not requested:
            env = dict(variable.partition("=")[::2] for variable in self.config.env or ())
            old_cuda_image = "CUDA_VERSION" in env and "NVIDIA_REQUIRE_CUDA" not in env
            visible = env.get("NVIDIA_VISIBLE_DEVICES", "all" if old_cuda_image else "")
            yield from (_plain(name) for name in visible.split(",") if name not in ("", "void", "none"))


def _requested(request: _DeviceRequest) -> list[str]:
    ids = request.device_ids or []
    if request.driver == "cdi":
        return [_plain(name) for name in ids if "nvidia.com/" in name]
    by_name = request.driver.partition(".")[0] == "nvidia"  # Engine 29 adds nvidia.cdi and nvidia.runtime-hook
    if not by_name and (request.driver or not any(_NVIDIA_CAPABILITIES & set(c) for c in request.capabilities or ())):
        return []
    if ids:
        return list(map(_plain, ids))
    return ["all"] if request.count < 0 else [str(index) for index in range(min(request.count, MAX_GPUS))]


def _plain(name: str) -> str:
    """`nvidia.com/gpu=0` is `0`."""
    return name.rpartition("=")[2].strip()
