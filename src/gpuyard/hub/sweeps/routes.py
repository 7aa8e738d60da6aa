from typing import Annotated

from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.sweeps import rules
from gpuyard.hub.sweeps.schemas import Counts, NewSweep, Sweep
from gpuyard.hub.tasks import tables
from gpuyard.hub.tasks.routes import Submitting, Viewing
from gpuyard.hub.tasks.telling import counts_of

router = api_router("tasks")


def _view(db: Session, sweep: tables.Sweep) -> Sweep:
    counts = counts_of(db, sweep.id)
    return Sweep(
        id=sweep.id,
        name=sweep.name,
        owner=sweep.owner.username,
        max_running=sweep.max_running,
        total=counts.total(),
        counts=Counts(
            queued=counts["held"] + counts["queued"],
            running=counts["starting"] + counts["running"] + counts["cancelling"],
            succeeded=counts["succeeded"],
            failed=counts["failed"],
            cancelled=counts["cancelled"],
        ),
        created_at=sweep.created_at,
        ended_at=sweep.ended_at,
    )


@router.post("/sweeps", status_code=201)
async def submit_sweep(body: NewSweep, call: Submitting) -> Sweep:
    """All of it queues, or none. Its tasks are `GET /tasks?sweep_id=`."""
    return await call.create(Sweep, lambda db: _view(db, rules.submit(db, call.act, call.hub, body)))


@router.get("/sweeps")
async def list_sweeps(paging: Paged, call: Viewing) -> Page[Sweep]:
    """Newest first."""
    query = rules.visible_to(call.actor)
    return await call.read(
        lambda db: paging.of_rows(db, query, tables.Sweep.number, lambda row: _view(db, row), descending=True)
    )


@router.get("/sweeps/{id}")
async def get_sweep(id: Id, call: Viewing) -> Sweep:
    return await call.read(lambda db: _view(db, rules.find(db, call.act, id)))


@router.post("/sweeps/{id}/cancel")
async def cancel_sweep(id: Id, call: Annotated[Call, taking(Action.CANCEL_TASK)]) -> Sweep:
    return await call.change(lambda db: _view(db, rules.cancel(db, call.act, id)))


@router.post("/sweeps/{id}/retry")
async def retry_sweep(id: Id, call: Submitting) -> Sweep:
    """Queues the tasks that have failed, each as a further attempt."""
    return await call.change(lambda db: _view(db, rules.retry_failed(db, call.act, call.hub, id)))
