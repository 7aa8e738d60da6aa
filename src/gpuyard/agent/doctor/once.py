"""The doctor on its own, beside a running agent or before there is one. It changes nothing."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path

import aiohttp
from msgspec.structs import replace

from gpuyard.agent import folder
from gpuyard.agent.doctor.checks import Seen, findings
from gpuyard.agent.doctor.disks import Places, fillers, level
from gpuyard.agent.doctor.findings import warning
from gpuyard.agent.edges import EdgeError, Edges, IsolationError
from gpuyard.agent.link.join import MEMBERSHIP_FILE
from gpuyard.agent.link.membership import Membership, why_unreachable
from gpuyard.agent.workloads.journal import live_entries
from gpuyard.gpu.errors import GpuError
from gpuyard.gpu.reading import GpuReading
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.health import Finding, clock_finding
from gpuyard.protocol.join import CA_PATH
from gpuyard.protocol.link import Checkup, NetworkRules
from gpuyard.protocol.workloads import ContainerSpec

_HUB_PATIENCE_S = 5.0


async def examine(edges: Edges, data: Path) -> Checkup:
    """Closes the edges. Besides the agent's checks it has those that the hub makes: the clock, and each GPU."""
    membership, specs, unjoined = None, dict[str, ContainerSpec](), f"no agent has joined a hub from {data}"
    try:
        membership = folder.read(data / MEMBERSHIP_FILE, Membership)
        specs = {entry.container.id: entry.order.spec for entry in live_entries(data) if entry.container}
    except folder.FolderError:
        unjoined = f"the agent's files in {data} cannot be read"
    async with AsyncExitStack() as stack:
        stack.push_async_callback(edges.engine.close)
        stack.push_async_callback(edges.gpus.close)
        gpus, driver_problem = await _gpus(edges)
        docker, docker_problem, engine, isolation_problem = None, None, None, None
        try:
            docker, engine = await edges.engine.facts(), await edges.engine.setup()
        except EdgeError as error:
            docker_problem = error.problem
        try:
            await edges.host.fence([], NetworkRules())
        except IsolationError as error:
            isolation_problem = error.problem
        host = await edges.host.setup()
        places = Places.of(str(_nearest_existing(data)), host, engine)
        by_place = await edges.host.disks(places.paths)
        disks = [
            replace(disk, users=await fillers(edges, places, by_place, disk, specs)) if level(disk) else disk
            for disk in dict.fromkeys(by_place.values())
        ]
    seen = Seen(
        host=host,
        hub=membership.hubs[0] if membership else None,
        driver=next((gpu.driver for gpu in gpus if gpu.driver), None),
        driver_problem=driver_problem,
        docker=docker,
        docker_problem=docker_problem,
        engine=engine,
        isolation_problem=isolation_problem,
        disks=tuple(disks),
        unread_root=None if places.docker in by_place else places.docker,
    )
    clock = await _clock_of_any(membership) if membership else _clock_unknown(unjoined)
    return Checkup(findings=(*findings(seen), clock, *_gpu_findings(gpus)), disks=seen.disks)


def _nearest_existing(path: Path) -> Path:
    for each in (path, *path.absolute().parents):
        with suppress(OSError):
            if each.exists():
                return each
    return path


async def _gpus(edges: Edges) -> tuple[list[GpuReading], Problem | None]:
    try:
        return await edges.gpus.read(), None
    except GpuError as error:
        return [], Problem(code=error.code, detail=str(error))


def _gpu_findings(gpus: Iterable[GpuReading]) -> Iterator[Finding]:
    for gpu in gpus:
        for each in filter(None, (gpu.fault, *gpu.warnings)):
            command = each.command or f"nvidia-smi --query --id={gpu.index}"
            finding = warning("gpu", each.code, f"GPU {gpu.index}: {each.cause}", each.cure, command)
            yield replace(finding, verdict="fault") if each is gpu.fault else finding


async def _clock_of_any(membership: Membership) -> Finding:
    found = await asyncio.gather(*(_clock(membership, hub) for hub in membership.hubs))
    return min(found, key=lambda finding: finding.code == "clock-unknown")


async def _clock(membership: Membership, hub: str) -> Finding:
    try:
        async with (
            asyncio.timeout(_HUB_PATIENCE_S),
            membership.session() as session,
            session.get(hub + CA_PATH, allow_redirects=False) as answer,
        ):
            # The header drops the fraction of its second.
            return clock_finding(time.time() - parsedate_to_datetime(answer.headers["Date"]).timestamp() - 0.5)
    except (aiohttp.ClientError, OSError) as error:
        return _clock_unknown(f"the hub at {hub} cannot be reached: {why_unreachable(error)}")
    except (KeyError, ValueError):
        return _clock_unknown(f"the hub at {hub} does not tell its time")


def _clock_unknown(why: str) -> Finding:
    detail = f"The clock was not compared with a hub's, as {why}."
    return warning("clock", "clock-unknown", detail, "See that it is synchronised.", "timedatectl status")
