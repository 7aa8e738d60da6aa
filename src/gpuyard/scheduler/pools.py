"""What pools add to a pass."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from gpuyard.scheduler.fit import admits, want_key, want_of
from gpuyard.scheduler.model import Request, Wait
from gpuyard.scheduler.rooms import Claim, Kind, Room


class PoolLimits:
    """No server offers more GPUs than its pool has left. So an end or a preemption makes room there as anywhere."""

    def __init__(self, rooms: dict[str, Room]) -> None:
        self._rooms: dict[str, list[Room]] = {}
        self._limits: dict[str, int] = {}
        self._held: Counter[str] = Counter()
        self._cut: set[str] = set()  # the pools in which that hides a free GPU
        self._widest = 0
        for room in rooms.values():
            if (server := room.server).pool_limit is not None:
                self._rooms.setdefault(server.pool_id, []).append(room)
                self._limits[server.pool_id], self._widest = server.pool_limit, max(self._widest, len(server.gpus))
                self._held[server.pool_id] += sum(
                    gpu.availability == "allocated" and not gpu.slices for gpu in server.gpus
                )
        for pool_id in self._limits:
            self._hide(pool_id)

    def take(self, room: Room, claim: Claim) -> list[Room]:
        """Answers the rooms that have shrunk."""
        if (pool_id := room.server.pool_id) not in self._limits or claim.mig or not claim.gpus:
            return []
        self._held[pool_id] += len(claim.gpus)
        return self._hide(pool_id)

    def refusal(self, request: Request) -> Wait | None:
        """Of a gang, whose members each fit where all together do not."""
        pool_id = request.pool_id or ""
        if request.gpus and not request.mig_profile and pool_id in self._limits:
            return self._wait(pool_id) if request.servers * request.gpus > self._left(pool_id) else None
        return None

    def reworded(self, request: Request, wait: Wait) -> Wait:
        if self._cut and wait.code == "no-free-gpus" and not request.home_server_id:
            return next((self._wait(each) for each in sorted(self._cut) if request.pool_id in (None, each)), wait)
        return wait

    def _left(self, pool_id: str) -> int:
        return max(0, self._limits[pool_id] - self._held[pool_id])

    def _wait(self, pool_id: str) -> Wait:
        counts = f"{self._left(pool_id):,} of its {self._limits[pool_id]:,} GPUs left"
        return Wait("pool-quota", f"No server has room for it within a pool's quota in Kubernetes, which has {counts}.")

    def _hide(self, pool_id: str) -> list[Room]:
        left, shrunk = self._left(pool_id), []
        for room in self._rooms[pool_id] if left < self._widest else ():
            beyond = [gpu for gpu, free in enumerate(room.free) if free][left:]
            if beyond and room.server.closed is None:
                room.free[beyond[0] :] = [0] * (len(room.free) - beyond[0])
                shrunk.append(room)
                self._cut.add(pool_id)
        return shrunk


def with_gangs_in_one_pool(queue: Sequence[Request], rooms: dict[str, Room], kinds: list[Kind]) -> Sequence[Request]:
    """No network joins two pools, so a gang that names none is given one for the pass."""
    pool_ids = [id_ for _, id_ in sorted({(kind.example.pool_rank, kind.example.pool_id) for kind in kinds})]
    if len(pool_ids) < 2 and all(kind.example.pool_limit is None for kind in kinds):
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
    large = [room for room in rooms.values() if room.kind.could_hold(want.shape)]
    able = [room for room in large if admits(room.server, want)]
    for some in ([room for room in able if room.fits(want.shape)], able, able + [r for r in large if r.server.closed]):
        counts = Counter(room.server.pool_id for room in some)
        if enough := [id_ for id_ in pool_ids if counts[id_] >= request.servers]:
            return enough[0]
    return max(pool_ids, key=counts.__getitem__)
