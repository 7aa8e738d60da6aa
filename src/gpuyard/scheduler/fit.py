"""Whether a request suits a server, whatever runs there."""

import math
import re
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from gpuyard.scheduler.model import WHOLE, Barred, Gpu, OwnNeed, Part, Request, Server, Shape

# All of a server's orders travel in one message, and this many of the largest fit into it.
MAX_WORKLOADS_ON_A_SERVER = 100


@lru_cache(maxsize=4096)
def is_model(name: str | None, wanted: str) -> bool:
    """Whole words match, so `A10` is not `NVIDIA A100`, and `rtx4090` is `NVIDIA GeForce RTX 4090`."""
    pattern = r"[\s_-]*".join(map(re.escape, re.findall(r"[^\W\d_]+|\d+", wanted)))
    return bool(name and pattern and re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", name, re.IGNORECASE))


class Want(NamedTuple):
    """All that decides where a request fits. A long queue has few of these, so answers are kept by them."""

    shape: Shape
    servers: int
    server_id: str | None
    home_server_id: str | None
    home_root: str | None
    cuda: tuple[int, int] | None
    driver_branches: frozenset[str]
    own_needs: tuple[OwnNeed, ...]
    folders: frozenset[str]
    pool_id: str | None
    local_image: str | None

    @property
    def tied_to(self) -> str | None:
        return self.server_id or self.home_server_id


def shape_of(request: Request, most_thousandths: int = WHOLE) -> Shape:
    part = Part(
        request.gpus,
        request.gpu_models,
        request.mig_profile,
        request.gpu_share,
        request.gpu_memory_mib,
        most_thousandths,
    )
    return Shape(part, millicpus(request.cpus or 0), request.memory_mib or 0)


def want_of(request: Request, most_thousandths: int = WHOLE) -> Want:
    return Want(
        shape_of(request, most_thousandths),
        request.servers,
        request.server_id,
        request.home_server_id,
        request.home_root,
        request.cuda,
        request.driver_branches,
        request.own_needs,
        request.folders,
        request.pool_id,
        request.local_image,
    )


def barring(shape: Shape, barred: Barred | None) -> Shape:
    return Shape(Part(*shape.part[:-1], barred), shape.millicpus, shape.memory_mib) if barred else shape


def barred_want(want: Want, barred: Barred | None) -> Want:
    return Want(barring(want.shape, barred), *want[1:]) if barred else want


# Requests that agree in these have the same want, and they are far quicker to compare than a want is to make.
want_key = attrgetter(*Part._fields[:-2], "cpus", "memory_mib", *Want._fields[1:])


def millicpus(cpus: float) -> int:
    """Whole numbers, because sums of floats drift as room is taken and given back."""
    return round(cpus * 1000)


def is_share(asked: Request | Part) -> bool:
    return bool(asked.gpu_share or asked.gpu_memory_mib)


def thousandths(gpu: Gpu, asked: Request | Part) -> int | None:
    """How much of this GPU the request would hold, or None if the GPU does not suit it."""
    if asked.gpu_models and not any(is_model(gpu.model, wanted) for wanted in asked.gpu_models):
        return None
    if asked.mig_profile:
        return gpu.slices.thousandths(asked.mig_profile) if gpu.slices else None
    if asked.gpu_memory_mib:
        if not gpu.memory_mib or asked.gpu_memory_mib > gpu.memory_mib:
            return None
        return -(-asked.gpu_memory_mib * WHOLE // gpu.memory_mib)
    # Down, so that six sixths fit together. A float product can fall just short of a whole number.
    return max(1, math.floor(round(asked.gpu_share * WHOLE, 6))) if asked.gpu_share else WHOLE


def suitable_gpus(server: Server, asked: Request | Part) -> list[Gpu]:
    return [gpu for gpu in server.gpus if thousandths(gpu, asked)]


def need_on(server: Server, asked: Request | Want) -> Request | Want | OwnNeed:
    return next((each for each in asked.own_needs if each.server_id == server.id), asked)


def has_driver(server: Server, asked: Request | Want) -> bool:
    need = need_on(server, asked) if asked.own_needs else asked
    excepted = server.driver_branch in need.driver_branches
    return excepted or need.cuda is None or server.cuda is None or server.cuda >= need.cuda


def has_image(server: Server, local_image: str | None) -> bool:
    return local_image is None or local_image in server.images or server.images_unknown


def has_home(server: Server, asked: Request | Want) -> bool:
    return asked.home_server_id in (None, server.id) and asked.home_root in (None, server.home_root)


def is_in_pool(server: Server, asked: Request | Want) -> bool:
    return asked.pool_id in (None, server.pool_id)


def admits(server: Server, want: Want) -> bool:
    """It takes work now, and nothing ties the request elsewhere."""
    return (
        server.closed is None
        and want.server_id in (None, server.id)
        and is_in_pool(server, want)
        and has_home(server, want)
        and has_driver(server, want)
        and has_image(server, want.local_image)
        and want.folders <= server.folders
        and (want.servers == 1 or server.takes_gangs)
    )
