"""A lesson's start, played through by the real scheduler on the booked GPUs as they will be then: empty and awake."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.bookings.stock import Obstacle, obstacle_of
from gpuyard.hub.bookings.tables import Occurrence
from gpuyard.hub.classes import notebooks
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.errors import Refusal
from gpuyard.hub.homes.placing import Placing
from gpuyard.hub.images.access import require_usable
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.live.waiting import Waiter
from gpuyard.hub.queue.requests import read_needs, request_of, waiter_of
from gpuyard.hub.quotas.policy import read_policy
from gpuyard.hub.templates.schemas import NewTemplate
from gpuyard.hub.workloads.tables import Wish, Workload
from gpuyard.scheduler.model import Context, Gpu, Request, Server, Wait
from gpuyard.scheduler.planning import plan


@dataclass(frozen=True)
class Rehearsal:
    """The keys are users' ids. Each student is in one of the first three."""

    server_ids: dict[str, str]
    moves: dict[str, tuple[Request, str]]  # those whom a tie keeps from their place, and the server that has it
    waits: dict[str, Wait]
    unfit: list[Wait]  # each booked server and GPU that can take nobody
    usable_gpus: int


def rehearse(
    db: Session, fleet: Fleet, class_: Class, template: NewTemplate, students: Sequence[Seat], lesson: Occurrence
) -> Rehearsal:
    waiters = {seat.user_id: _waiter(fleet, class_, template, seat, lesson.holds_from) for seat in students}
    profiles = {waiter.profile for waiter in waiters.values()}
    placing = Placing(db, fleet, profiles)
    needs = read_needs(db, placing, profiles)
    waits = {id_: wait for id_, waiter in waiters.items() if (wait := needs[waiter.profile].held)}
    for seat in students:
        try:
            require_usable(db, seat.user, template.image)
        except Refusal as refusal:
            waits[seat.user_id] = Wait(refusal.code, str(refusal))
    requests = [request_of(each, needs[each.profile]) for id_, each in waiters.items() if id_ not in waits]
    # In a project's booking, people's own quotas do not count.
    context = Context(lesson.holds_from.timestamp(), policy=replace(read_policy(db), user_quotas={}, forecast_depth=0))
    servers, unfit = _stage(fleet, placing, lesson, requests)
    for server in list(servers) if requests else ():
        request = replace(requests[0], server_id=server.id, home_server_id=None, home_root=None)
        if wait := plan([server], [request]).waits.get(request.id):
            unfit.append(placing.reworded([server], waiters[request.id], request, wait))
            servers.remove(server)

    def is_tied(request: Request) -> bool:
        return bool(request.server_id or request.home_server_id)

    placed = plan(servers, list(filter(is_tied, requests)), context).starts
    freed = [
        replace(each, server_id=placed[each.id].server_id, urgency=1)
        if each.id in placed
        else replace(each, server_id=None, home_server_id=None)
        for each in requests
    ]
    # Where not all fit, it is better that a move is spared.
    freed = [
        replace(new, urgency=-1) if is_tied(old) and not is_tied(new) else new
        for old, new in zip(requests, freed, strict=True)
    ]
    result = plan(servers, freed, context)
    starts = {id_: start.server_id for id_, start in result.starts.items()}
    moves = {
        each.id: (each, starts[each.id]) for each in requests if is_tied(each) and each.id in starts.keys() - placed
    }
    return Rehearsal(
        server_ids={id_: server_id for id_, server_id in starts.items() if id_ not in moves},
        moves=moves,
        waits=waits | result.waits,
        unfit=unfit,
        usable_gpus=sum(len(server.gpus) for server in servers),
    )


def _waiter(fleet: Fleet, class_: Class, template: NewTemplate, seat: Seat, at: datetime) -> Waiter:
    kept = notebooks.kept_container(fleet, class_, seat, template)
    image = kept.wish.image if kept else template.image
    wish = Wish(image=image, gpu_share=notebooks.share_of(class_), home=True, class_folder=class_.folder)
    draft = Workload(id=seat.user_id, name="", owner_id=seat.user_id, wish=wish, queued_at=at)
    draft.project_id, draft.assigned_server_id = class_.project_id, kept.assigned_server_id if kept else None
    return waiter_of(draft)


def _stage(
    fleet: Fleet, placing: Placing, lesson: Occurrence, requests: Sequence[Request]
) -> tuple[list[Server], list[Wait]]:
    folders = frozenset(path for request in requests for path in request.folders)
    root = next((request.home_root for request in requests if request.home_root), None)
    servers, unfit = [], []
    for server_id in sorted({gpu.server_id for gpu in lesson.gpus}):
        live = fleet.find(server_id)
        if live is None or (why := _why_closed(live)):
            unfit.append(why if live and why else Wait("server-gone", "A booked server was deleted."))
            continue
        booked = {gpu.uuid for gpu in lesson.gpus if gpu.server_id == server_id}
        faults = {
            gpu.uuid or "": fault for gpu in live.gpus if gpu.uuid in booked and (fault := _fault(live, gpu, lesson))
        }
        unfit += [Wait("gpu-unusable", f"{live.gpu_label(uuid)} {fault}") for uuid, fault in faults.items()]
        server = placing.server(live.with_holdings()[0], folders)
        gpus = tuple(
            Gpu(gpu.uuid, gpu.model, "free", memory_mib=gpu.memory_mib)
            for gpu in server.gpus
            if gpu.uuid in booked - faults.keys()
        )
        server = replace(server, gpus=gpus, closed=None, reserved_cpus=0, reserved_memory_mib=0, workload_count=0)
        if gpus:
            # One that has slept since the hub started has not said where its homes are.
            servers.append(server if live.inventory else replace(server, home_root=root))
    return servers, unfit


def _why_closed(server: LiveServer) -> Wait | None:
    if server.record.is_cordoned():
        return Wait("server-closed", f"{server.name} is closed for maintenance; ask an admin to open it in time.")
    power = server.power
    if power.asleep and "on" in power.possible and not power.bmc_problem:
        return None
    if power.asleep:
        cure = power.bmc_problem or "An admin can set up its BMC or Wake-on-LAN."
        return Wait("cannot-wake", f"{server.name} is asleep and cannot be woken. {cure}")
    if not server.online:
        detail = "and only a server that gpuyard put to sleep is woken; ask an admin to bring it back in time"
        return Wait("cannot-wake", f"{server.name} is offline, {detail}.")
    return Wait("server-closed", f"{server.name} {server.closed}; tell an admin.") if server.closed else None


def _fault(server: LiveServer, gpu: GpuReading, lesson: Occurrence) -> str | None:
    if gpu.health != "ok" or not gpu.allocatable or any(finding.blocks for finding in server.checkup.findings):
        return "is out of service; tell an admin."
    if server.record.is_cordoned(gpu.uuid):
        return "is closed for maintenance; ask an admin to open it in time."
    if gpu.mig_enabled:
        return "is in MIG mode; an admin can turn that off."
    if server.online and server.has_outside_work(gpu):
        return "is in use outside gpuyard, and such work is never stopped; ask its owner to end it in time."
    on_it = (holding for holding in server.record.holdings if gpu.uuid in holding.gpu_uuids)
    if any(obstacle_of(holding, lesson.holds_from) == Obstacle.TASK for holding in on_it):
        return "runs a task that may not have ended by then; if no other GPU is free instead, ask an admin."
    return None
