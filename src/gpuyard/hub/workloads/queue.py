"""Gives the waiting workloads to the scheduler, and commits its plan against the ledger."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.builds.privacy import on_servers, with_server_names
from gpuyard.hub.errors import Invalid
from gpuyard.hub.gangs.forming import form_gang
from gpuyard.hub.homes.places import owner_of
from gpuyard.hub.homes.placing import Placing
from gpuyard.hub.images.needs import with_needs
from gpuyard.hub.ledger.rules import allocate
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.results.rules import with_files
from gpuyard.hub.store.base import new_id
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.runs import new_run
from gpuyard.hub.workloads.sizes import share_of
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.steps import explain
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.hub.workloads.transitions import apply
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.images import canonical
from gpuyard.protocol.workloads import ContainerSpec, TaskRun
from gpuyard.scheduler.model import Plan, Request, Start

WAITING = select(Workload).where(Workload.state == "queued").order_by(Workload.queued_at, Workload.number)


def images_of_waiting_work(db: Session, server_id: str) -> tuple[str, ...]:
    requests = map(_request, db.scalars(WAITING))
    return tuple({request.image for request in requests if request.server_id in (None, server_id)})


def place_waiting(db: Session, fleet: Fleet) -> Plan:
    """The fleet shows the ledger as of the last commit, so call this at most once in a transaction."""
    queue = db.scalars(WAITING).all()
    if not queue:
        return Plan()
    placing = Placing(db, fleet, queue)
    result = placing.plan(
        [server.for_scheduler() for server in fleet.servers()],
        with_needs(db, with_server_names(db, queue, map(_request, queue))),
    )
    for workload in queue:
        if start := result.starts.get(workload.id):
            members = _members(db, workload)
            for member, place in zip(members, start.members, strict=True):
                _begin_attempt(db, member, place, fleet.get(place.server_id), placing)
            form_gang(db, fleet, members)
        else:
            wait = result.waits[workload.id]
            explain(workload, Problem(code=wait.code, detail=wait.reason))
    return result


def require_possible(db: Session, fleet: Fleet, workload: Workload) -> None:
    """For work that is not stored yet."""
    with db.begin_nested() as trial:
        requests = with_needs(db, with_server_names(db, [workload], [_request(workload)]))
        servers = [server.for_scheduler() for server in fleet.servers()]
        wait = Placing(db, fleet, [workload]).plan(servers, requests).waits.get(workload.id)
        trial.rollback()
    if wait and wait.never:
        raise Invalid(wait.code, wait.reason)


def _members(db: Session, first: Workload) -> list[Workload]:
    if first.task_id is None or first.wish.servers == 1:
        return [first]
    task = life.get(db, first.task_id)
    task.runs.extend(new_run(task, rank) for rank in range(1, first.wish.servers))
    db.flush()
    return task.latest_runs


def _request(workload: Workload) -> Request:
    wish = workload.wish
    return Request(
        id=workload.id,
        image=canonical(wish.image),
        gpus=wish.gpus,
        gpu_models=wish.gpu_models,
        mig_profile=wish.mig_profile,
        gpu_share=wish.gpu_share,
        gpu_memory_mib=wish.gpu_memory_mib,
        cpus=wish.cpus,
        memory_mib=wish.memory_mib,
        server_id=workload.assigned_server_id or wish.server_id,
        servers=wish.servers,
        owner=workload.owner_id,
        priority=wish.priority,
        priority_class=int(wish.urgent),
        group=wish.group,
        group_cap=wish.group_cap,
        previous_gpu_uuids=workload.attempt.spec.gpu_uuids if workload.attempt else (),
    )


def _begin_attempt(db: Session, workload: Workload, start: Start, server: LiveServer, placing: Placing) -> None:
    wish, owner = workload.wish, workload.owner
    image, own_image_id = on_servers(db, owner, wish.image)
    spec = ContainerSpec(
        name=workload.name,
        owner=owner_of(owner),
        image=image,
        own_image_id=own_image_id,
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
    workload.assigned_server_id = start.server_id
    workload.generation += 1
    db.flush()
    allocate(db, attempt.id, start.server_id, start.gpu_uuids, spec.mig or spec.share)
    part = f"{start.mig.profile} of " if start.mig else f"{start.thousandths / 10:g}% of " if spec.share else ""
    apply(db, workload, Event.PLACED, note=f"On {server.name}, with {part}{', '.join(start.gpu_uuids) or 'no GPU'}.")
