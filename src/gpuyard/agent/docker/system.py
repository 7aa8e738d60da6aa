"""How Docker is set up, and what takes its space."""

from msgspec import Struct, field

from gpuyard.agent.docker.api import Api
from gpuyard.agent.docker.images import Summary
from gpuyard.agent.setups import EngineSetup, Proxy, Stored

_LISTS_DEVICES_FROM = (1, 50)
_MEASURING_TIMEOUT_S = 600.0  # Docker walks every container and volume


class _Info(Struct, rename="pascal"):
    docker_root_dir: str = ""
    live_restore_enabled: bool = False
    driver_status: list[list[str]] | None = None
    http_proxy: str = ""
    https_proxy: str = ""
    no_proxy: str = ""


class _Discovered(Struct):
    source: str = field(name="Source", default="")
    id: str = field(name="ID", default="")


class _Devices(Struct, rename="pascal"):
    discovered_devices: list[_Discovered] | None = None


class _Mount(Struct, rename="pascal"):
    name: str = ""


class _Container(Struct, rename="pascal"):
    id: str
    names: list[str] | None = None
    size_rw: int = 0
    mounts: list[_Mount] | None = None


class _Size(Struct, rename="pascal"):
    size: int = 0


class _Volume(Struct, rename="pascal"):
    name: str
    usage_data: _Size | None = None


class _Usage(Struct, rename="pascal"):
    images: list[Summary] | None = None
    containers: list[_Container] | None = None
    volumes: list[_Volume] | None = None
    build_cache: list[_Size] | None = None


async def setup(api: Api) -> EngineSetup:
    info = await api.ask(_Info, "GET", "info")
    return EngineSetup(
        root=info.docker_root_dir,
        uses_containerd_store=["driver-type", "io.containerd.snapshotter.v1"] in (info.driver_status or ()),
        live_restore=info.live_restore_enabled,
        proxy=Proxy.of({"http_proxy": info.http_proxy, "https_proxy": info.https_proxy, "no_proxy": info.no_proxy}),
    )


async def cdi_devices(api: Api) -> frozenset[str]:
    if api.newest < _LISTS_DEVICES_FROM:
        return frozenset()
    info = await api.ask(_Devices, "GET", "/info")  # with no version, as an older one leaves them out
    return frozenset(device.id for device in info.discovered_devices or () if device.source == "cdi")


async def stored(api: Api) -> list[Stored]:
    usage = await api.ask(_Usage, "GET", "system/df", timeout_s=_MEASURING_TIMEOUT_S)
    containers = usage.containers or []
    mounted_by = {mount.name: container.id for container in containers for mount in container.mounts or ()}
    return [
        *(
            Stored(kind="container", name=(c.names or [c.id])[0].lstrip("/"), size_bytes=c.size_rw, container_id=c.id)
            for c in containers
        ),
        *(
            Stored(kind="image", name=(image.image().facts.tags or [image.id[:19]])[0], size_bytes=image.size)
            for image in usage.images or ()
        ),
        *(
            Stored(kind="volume", name=v.name, size_bytes=v.usage_data.size, container_id=mounted_by.get(v.name))
            for v in usage.volumes or ()
            if v.usage_data and v.usage_data.size >= 0  # -1 where Docker cannot measure it
        ),
        Stored(kind="build-cache", name="Build cache", size_bytes=sum(each.size for each in usage.build_cache or ())),
    ]
