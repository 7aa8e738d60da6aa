"""No network joins two pools, so a gang that names none is given one for the pass."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from gpuyard.scheduler.fit import admits, want_key, want_of
from gpuyard.scheduler.model import Request
from gpuyard.scheduler.rooms import Kind, Room


def with_gangs_in_one_pool(queue: Sequence[Request], rooms: dict[str, Room], kinds: list[Kind]) -> Sequence[Request]:
    pool_ids = [id_ for _, id_ in sorted({(kind.example.pool_rank, kind.example.pool_id) for kind in kinds})]
    if len(pool_ids) < 2:
        return queue
    chosen: dict[Hashable, str] = {}

    def settled(request: Request) -> Request:
        if (key := want_key(request)) not in chosen:
            chosen[key] = _choose(request, rooms, pool_ids)
        return replace(request, pool_id=chosen[key])

    return [settled(each) if each.servers > 1 and each.pool_id is None else each for each in queue]


def _choose(request: Request, rooms: dict[str, Room], pool_ids: list[str]) -> str:
    """The first that has room now; else the first that will once work ends; else once its servers are back."""
    want = want_of(request)
    large = [
        room
        for room in rooms.values()
        if room.kind.suits(want.shape.part)
        and (request.cpus or 0) <= (room.server.cpus or request.cpus or 0)
        and (request.memory_mib or 0) <= (room.server.memory_mib or request.memory_mib or 0)
    ]
    able = [room for room in large if admits(room.server, want)]
    for some in ([room for room in able if room.fits(want.shape)], able, able + [r for r in large if r.server.closed]):
        counts = Counter(room.server.pool_id for room in some)
        if enough := [id_ for id_ in pool_ids if counts[id_] >= request.servers]:
            return enough[0]
    return max(pool_ids, key=counts.__getitem__)
