"""What the gateway asks about the runs of a pool while it fetches their files."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.pods.messages import AwaitEnd, Spent
from gpuyard.hub.pools.reach import runs_by_folder
from gpuyard.hub.results.tables import Result
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.workloads.tables import Workload


async def await_end(hub: Hub, question: AwaitEnd) -> None:
    task_id = await hub.store.read(
        lambda db: db.scalar(select(Workload.task_id).where(Workload.id == question.workload_id))
    )
    with hub.bus.watching(Topic("task", task_id)) as changed:
        while await hub.store.read(lambda db: db.get(Result, question.workload_id)) is None:
            await changed.wait()


async def spent(hub: Hub, question: Spent) -> list[str]:
    """A folder that the hub does not know stays: the hub may be from a backup."""

    def find(db: Session) -> list[str]:
        runs = runs_by_folder(db, question.folders)
        done = set(db.scalars(select(Workload.id).where(Workload.id.in_(runs.values()), Workload.deleting)))
        taken = (Result.outputs != "fetching") & Result.on_server_until.is_(None)
        done.update(db.scalars(select(Result.run_id).where(Result.run_id.in_(runs.values()), taken)))
        return [folder for folder, run_id in runs.items() if run_id in done]

    return await hub.store.read(find)
