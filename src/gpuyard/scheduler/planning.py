"""One pass over the queue."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpuyard.protocol.workloads import MigPlacement
from gpuyard.scheduler.fit import fits_now, free_gpus, is_share, thousandths
from gpuyard.scheduler.model import WHOLE, Gpu, Plan, Request, Server, Start, Wait
from gpuyard.scheduler.reasons import explain

MEMORY_FOR_WORK = 0.9  # the rest is the host's own
PART_WITHOUT_GPU = 1 / 4


def plan(fleet: Sequence[Server], queue: Sequence[Request]) -> Plan:
    """Start each request that fits, in the queue's order, and give every other its reason."""
    servers = {server.id: server for server in fleet}
    result = Plan()
    waits: dict[Request, Wait] = {}  # a long queue has few shapes, and each is looked at once until something starts
    for request in queue:
        shape = replace(request, id="", image="", previous_gpu_uuids=())
        if shape in waits:
            result.waits[request.id] = waits[shape]
            continue
        server = _best(servers.values(), request)
        if server is None:
            unhomed = replace(request, home_server_id=None)
            elsewhere = _best(servers.values(), unhomed) if request.home_server_id else None
            result.waits[request.id] = waits[shape] = explain(list(servers.values()), request, elsewhere)
            continue
        start = result.starts[request.id] = _start(server, request)
        servers[server.id] = _after(server, request, start)
        waits.clear()
    return result


def _best(servers: Iterable[Server], request: Request) -> Server | None:
    fitting = (server for server in servers if fits_now(server, request))
    return min(fitting, key=lambda server: _cost(server, request), default=None)


def _cost(server: Server, request: Request) -> tuple[bool, int, str]:
    """The image comes first, as it may exist on that server alone. The tightest fit keeps whole servers free."""
    if request.mig_profile:
        waste = _best_cut(server, request, request.mig_profile).room_lost
    elif is_share(request):
        waste = min(WHOLE - gpu.allocated for gpu in free_gpus(server, request))
    elif request.gpus:
        waste = sum(gpu.availability == "free" for gpu in server.gpus)
    else:
        waste = server.workload_count
    return request.image not in server.images, waste, server.name


class _Cut(NamedTuple):
    room_lost: int
    gpu_uuid: str
    placement: MigPlacement
    part_of_gpu: float


def _best_cut(server: Server, request: Request, profile: str) -> _Cut:
    cuts = [
        _Cut(slices.room() - slices.plus(place).room(), gpu.uuid, place, place.slice_count / slices.size)
        for gpu in free_gpus(server, request)
        if (slices := gpu.slices)
        for place in slices.placements(profile)
    ]
    return min(cuts, key=lambda cut: cut.room_lost)


def _start(server: Server, request: Request) -> Start:
    cut = _best_cut(server, request, request.mig_profile) if request.mig_profile else None
    uuids = (cut.gpu_uuid,) if cut else _whole_gpus(server, request)
    each = min((thousandths(gpu, request) or WHOLE for gpu in server.gpus if gpu.uuid in uuids), default=WHOLE)
    gpus = cut.part_of_gpu if cut else request.gpus * each / WHOLE
    part = gpus / len(server.gpus) if gpus else min(PART_WITHOUT_GPU, 1 / (len(server.gpus) or 1))
    fair_cpus = max(1.0, round(server.cpus * part, 2)) if server.cpus else None
    fair_memory_mib = int(server.memory_mib * MEMORY_FOR_WORK * part) if server.memory_mib else None
    return Start(
        server_id=server.id,
        gpu_uuids=uuids,
        cpus=request.cpus or fair_cpus,
        memory_mib=request.memory_mib or fair_memory_mib,
        mig=cut.placement if cut else None,
        thousandths=int(cut.part_of_gpu * WHOLE) if cut else each,
    )


def _whole_gpus(server: Server, request: Request) -> tuple[str, ...]:
    # On its earlier GPUs a stopped container starts again as it is. On others it must be saved and made anew.
    ranked = sorted(
        free_gpus(server, request),
        key=lambda gpu: (gpu.uuid not in request.previous_gpu_uuids, -gpu.allocated, gpu.visible_to_others),
    )
    chosen = {gpu.uuid for gpu in ranked[: request.gpus]}
    return tuple(gpu.uuid for gpu in server.gpus if gpu.uuid in chosen)


def _after(server: Server, request: Request, start: Start) -> Server:
    def taken(gpu: Gpu) -> Gpu:
        if start.mig and gpu.slices:
            return replace(gpu, slices=gpu.slices.plus(start.mig))
        if start.thousandths < WHOLE:
            return replace(gpu, availability="shared", allocated=gpu.allocated + start.thousandths)
        return replace(gpu, availability="allocated")

    return replace(
        server,
        gpus=tuple(taken(gpu) if gpu.uuid in start.gpu_uuids else gpu for gpu in server.gpus),
        workload_count=server.workload_count + 1,
        reserved_cpus=server.reserved_cpus + (request.cpus or 0),
        reserved_memory_mib=server.reserved_memory_mib + (request.memory_mib or 0),
    )
