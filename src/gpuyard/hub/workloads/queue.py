"""Takes a workload out of the queue: its attempt is made, and its GPUs are booked in the ledger."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.builds.privacy import on_servers
from gpuyard.hub.gangs.forming import form_gang
from gpuyard.hub.homes.places import owner_of
from gpuyard.hub.homes.placing import Placing
from gpuyard.hub.ledger.rules import allocate
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.results.rules import with_files
from gpuyard.hub.store.base import new_id
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.runs import new_run
from gpuyard.hub.workloads.sizes import share_of
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.hub.workloads.transitions import apply
from gpuyard.protocol.images import canonical
from gpuyard.protocol.workloads import ContainerSpec, TaskRun
from gpuyard.scheduler.model import Start


def images_of_waiting_work(db: Session, server_id: str) -> tuple[str, ...]:
    waiting = db.execute(select(Workload.wish, Workload.assigned_server_id).where(Workload.state == "queued"))
    return tuple(
        {canonical(wish.image) for wish, tied_to in waiting if (tied_to or wish.server_id) in (None, server_id)}
    )


def begin(db: Session, fleet: Fleet, placing: Placing, starts: Sequence[tuple[Workload, Start]]) -> None:
    """All in one flush, which costs more than all else that a start does."""
    gangs = [_members(db, workload) for workload, _ in starts]
    attempts = [
        _begin_attempt(db, member, place, fleet.get(place.server_id), placing)
        for members, (_, start) in zip(gangs, starts, strict=True)
        for member, place in zip(members, start.members, strict=True)
    ]
    db.flush()
    for attempt in attempts:
        allocate(db, attempt.id, attempt.server_id, attempt.spec.gpu_uuids, attempt.spec.mig or attempt.spec.share)
    for members in gangs:
        form_gang(db, fleet, members)


def _members(db: Session, first: Workload) -> list[Workload]:
    if first.task_id is None or first.wish.servers == 1:
        return [first]
    task = life.get(db, first.task_id)
    task.runs.extend(new_run(task, rank) for rank in range(1, first.wish.servers))
    db.flush()
    return task.latest_runs


def _begin_attempt(db: Session, workload: Workload, start: Start, server: LiveServer, placing: Placing) -> Attempt:
    wish, owner, workload.pool_id = workload.wish, workload.owner, server.record.kubernetes_pool_id
    image, content_id = on_servers(db, owner, wish.image)
    spec = ContainerSpec(
        name=workload.name,
        owner=owner_of(owner),
        image=image,
        content_id=content_id,
        command=wish.command,
        skip_entrypoint=wish.skip_entrypoint,
        app=wish.app,
        gpu_uuids=start.gpu_uuids,
        cpus=start.cpus,
        memory_mib=start.memory_mib,
        mig=start.mig,
        share=share_of(wish, start, server),
        time_limit_s=wish.time_limit_s,
        task=TaskRun(task_id=workload.task_id, attempt=workload.task_attempt or 1) if workload.task_id else None,
    )
    spec = with_files(db, workload, placing.equipped(workload, spec))
    workload.attempt = attempt = Attempt(id=new_id(), workload_id=workload.id, server_id=start.server_id, spec=spec)
    attempt.thousandths, attempt.on_loan = start.thousandths, start.on_loan
    workload.assigned_server_id = start.server_id
    part = f"{start.mig.profile} of " if start.mig else f"{start.thousandths / 10:g}% of " if spec.share else ""
    note = f"On {server.name}, with {part}{', '.join(start.gpu_uuids) or 'no GPU'}."
    if not server.has_agent:
        note, workload.docker_id = f"In {server.record.pool_name}, where Kubernetes chooses its node.", None
    apply(db, workload, Event.PLACED, note=note)
    return attempt
