"""The host folders that a container gets, checked afresh at each start."""

from pathlib import Path

from msgspec.structs import replace

from gpuyard.agent.edges import EdgeError, EngineRefused, Mount
from gpuyard.agent.homes.homes import Homes
from gpuyard.protocol.homes import HomeOf
from gpuyard.protocol.mounts import FOLDERS_INSIDE
from gpuyard.protocol.workloads import ContainerSpec


async def with_mounts(homes: Homes, workload_id: str, spec: ContainerSpec) -> tuple[ContainerSpec, tuple[Mount, ...]]:
    """Raises EngineRefused, which fails the start. A class's folder stays pinned under the workload's id."""
    mounts = []
    try:
        for shared in spec.folders:
            source = str(await homes.allowed(shared.path))
            mounts.append(Mount(source=source, target=f"{FOLDERS_INSIDE}/{shared.name}", read_only=shared.read_only))
        if spec.home:
            async with homes.use(HomeOf(owner=spec.owner, place=spec.home)) as home:
                mounts.append(Mount(source=str(home.path), target=spec.home_inside, read_only=False))
            spec = replace(spec, home=replace(spec.home, is_new=False))  # or its second start would replace it
        _require_apart(mounts)
        if spec.home and spec.class_folder is not None:
            pinned = await homes.pin(workload_id, HomeOf(owner=spec.owner, place=spec.home), spec.class_folder)
            mounts[-1] = replace(mounts[-1], source=str(pinned))
    except EdgeError as error:
        raise EngineRefused(error.problem.code, error.problem.detail) from error
    return spec, tuple(mounts)


def _require_apart(mounts: list[Mount]) -> None:
    """Docker follows symlinks, and one could be put there between this check and the start."""
    writable = {Path(mount.source) for mount in mounts if not mount.read_only}
    for mount in mounts:
        if outer := writable.intersection(Path(mount.source).parents):
            raise EdgeError("folder-nested", f"{mount.source} lies inside {min(outer)}, which containers can change.")
