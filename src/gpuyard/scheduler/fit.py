"""Whether a request fits a server."""

import math
import re
from functools import lru_cache

from gpuyard.scheduler.model import WHOLE, Gpu, Request, Server

# All of a server's orders travel in one message, and this many of the largest fit into it.
MAX_WORKLOADS_ON_A_SERVER = 100


@lru_cache(maxsize=4096)
def is_model(name: str | None, wanted: str) -> bool:
    """Whole words match, so `A10` is not `NVIDIA A100`, and `rtx4090` is `NVIDIA GeForce RTX 4090`."""
    pattern = r"[\s_-]*".join(map(re.escape, re.findall(r"[^\W\d_]+|\d+", wanted)))
    return bool(name and pattern and re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", name, re.IGNORECASE))


def is_share(request: Request) -> bool:
    return bool(request.gpu_share or request.gpu_memory_mib)


def thousandths(gpu: Gpu, request: Request) -> int | None:
    """How much of this GPU the request would hold. None if the GPU's memory is too small, or unknown."""
    if request.gpu_memory_mib:
        if not gpu.memory_mib or request.gpu_memory_mib > gpu.memory_mib:
            return None
        return -(-request.gpu_memory_mib * WHOLE // gpu.memory_mib)
    # Down, so that three thirds fit together. 0.57 * 1000 is just under 570, hence the rounding first.
    return max(1, math.floor(round(request.gpu_share * WHOLE, 6))) if request.gpu_share else WHOLE


def has_driver(server: Server, request: Request) -> bool:
    excepted = server.driver_branch in request.driver_branches
    return excepted or not (request.cuda and server.cuda) or server.cuda >= request.cuda


def has_home(server: Server, request: Request) -> bool:
    return request.home_server_id in (None, server.id) and request.home_root in (None, server.home_root)


def suitable_gpus(server: Server, request: Request) -> list[Gpu]:
    gpus = list(server.gpus)
    if request.gpu_models:
        gpus = [gpu for gpu in gpus if any(is_model(gpu.model, wanted) for wanted in request.gpu_models)]
    if request.mig_profile:
        gpus = [gpu for gpu in gpus if gpu.slices and gpu.slices.offers(request.mig_profile)]
    if request.gpu_memory_mib:
        gpus = [gpu for gpu in gpus if thousandths(gpu, request)]
    return gpus


def free_gpus(server: Server, request: Request) -> list[Gpu]:
    gpus = suitable_gpus(server, request)
    if profile := request.mig_profile:
        return [gpu for gpu in gpus if gpu.availability == "mig" and gpu.slices and any(gpu.slices.placements(profile))]
    if is_share(request):
        gpus = [gpu for gpu in gpus if gpu.availability in ("free", "shared")]
        return [gpu for gpu in gpus if gpu.allocated + (thousandths(gpu, request) or WHOLE) <= WHOLE]
    return [gpu for gpu in gpus if gpu.availability == "free"]


def _within(asked: float | None, reserved: float, total: float | None) -> bool:
    return asked is None or total is None or asked + reserved <= total


def could_hold(server: Server, request: Request) -> bool:
    return (
        len(suitable_gpus(server, request)) >= request.gpus
        and _within(request.cpus, 0, server.cpus)
        and _within(request.memory_mib, 0, server.memory_mib)
    )


def fits_now(server: Server, request: Request) -> bool:
    return (
        server.closed is None
        and request.server_id in (None, server.id)
        and has_home(server, request)
        and has_driver(server, request)
        and request.folders <= server.folders
        and server.workload_count < MAX_WORKLOADS_ON_A_SERVER
        and len(free_gpus(server, request)) >= request.gpus
        and _within(request.cpus, server.reserved_cpus, server.cpus)
        and _within(request.memory_mib, server.reserved_memory_mib, server.memory_mib)
    )
