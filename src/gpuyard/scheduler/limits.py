"""The CPU and memory limits of work that starts."""

from gpuyard.scheduler.model import WHOLE, Request, Start
from gpuyard.scheduler.rooms import Claim, Room

MEMORY_FOR_WORK = 0.9  # the rest is the host's own
PART_WITHOUT_GPU = 1 / 4


def start_of(
    request: Request,
    room: Room,
    claim: Claim,
    on_loan: bool,
    others: tuple[Start, ...] = (),
    leaves_at: float | None = None,
) -> Start:
    """What the request does not state is the server's in proportion to the GPUs that it gets."""
    server = room.server
    gpus = len(claim.gpus) * claim.thousandths / WHOLE
    part = gpus / len(server.gpus) if gpus else min(PART_WITHOUT_GPU, 1 / (len(server.gpus) or 1))
    return Start(
        server_id=server.id,
        gpu_uuids=room.uuids(claim),
        cpus=request.cpus or (max(1.0, round(server.cpus * part, 2)) if server.cpus else None),
        memory_mib=request.memory_mib
        or (int(server.memory_mib * MEMORY_FOR_WORK * part) if server.memory_mib else None),
        mig=claim.mig,
        thousandths=claim.thousandths,
        on_loan=on_loan,
        others=others,
        leaves_at=leaves_at,
    )
