"""The host folders that a container gets, checked afresh at each start."""

from pathlib import Path

from msgspec.structs import replace

from gpuyard.agent.edges import EdgeError, EngineRefused, Mount
from gpuyard.agent.homes.homes import Homes
from gpuyard.protocol.homes import HomeOf
from gpuyard.protocol.mounts import FOLDERS_INSIDE
from gpuyard.protocol.workloads import ContainerSpec


async def with_mounts(homes: Homes, spec: ContainerSpec) -> tuple[ContainerSpec, tuple[Mount, ...]]:
    """Raises EngineRefused, which fails the start."""
    mounts = []
    try:
        for shared in spec.folders:
            source = str(await homes.allowed(shared.path))
            mounts.append(Mount(source=source, target=f"{FOLDERS_INSIDE}/{shared.name}", read_only=shared.read_only))
        if spec.home:
            async with homes.use(HomeOf(owner=spec.owner, place=spec.home)) as home:
                mounts.append(Mount(source=str(home.path), target=spec.home_inside, read_only=False))
            spec = replace(spec, home=replace(spec.home, is_new=False))  # or its second start would replace it
    except EdgeError as error:
        raise EngineRefused(error.problem.code, error.problem.detail) from error
    # Docker follows symlinks, and one could be put there between this check and the start.
    writable = {Path(mount.source) for mount in mounts if not mount.read_only}
    for mount in mounts:
        if outer := writable.intersection(Path(mount.source).parents):
            raise EngineRefused(
                "folder-nested", f"{mount.source} lies inside {min(outer)}, which containers can change."
            )
    return spec, tuple(mounts)
