import msgspec
from msgspec.structs import replace
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.owners import seen_by
from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id
from gpuyard.hub.sweeps.schemas import NewSweep
from gpuyard.hub.tasks import alike, life
from gpuyard.hub.tasks import rules as tasks
from gpuyard.hub.tasks.tables import Sweep, Task
from gpuyard.hub.workloads.schemas import MAX_COMMAND_AND_ENV_BYTES
from gpuyard.hub.workloads.variables import seal_env
from gpuyard.protocol.sweeps import PLACEHOLDER, STEM_LENGTH, variable_of

MAX_SWEEP_MIB = 16  # each task is stored whole, and held in memory while it waits


def visible_to(actor: Actor) -> Select[Sweep]:
    return seen_by(actor, select(Sweep), Sweep.owner_id)


def find(db: Session, act: Act, sweep_id: str) -> Sweep:
    sweep = db.scalar(visible_to(act.actor).where(Sweep.id == sweep_id))
    if sweep is None:
        act.about("sweep", None, sweep_id)
        raise NotFound("no-such-sweep", "You have no sweep with that id.")
    act.about("sweep", sweep.id, sweep.name, sweep.owner_id)
    return sweep


def submit(db: Session, act: Act, hub: Hub, new: NewSweep) -> Sweep:
    model, parameter_sets = tasks.draft(db, act, hub, new), new.parameter_sets()
    tasks.require_room(db, model.owner, len(parameter_sets))
    sweep = Sweep(id=model.id, name=model.name, owner=model.owner, max_running=new.max_running)
    db.add(sweep)
    db.flush()
    rows, room_bytes = [], MAX_SWEEP_MIB * 2**20
    for number, parameters in enumerate(parameter_sets, 1):
        command, env = _filled(new, parameters)
        room_bytes -= len(msgspec.json.encode((command, env)))
        if room_bytes < 0:
            detail = f"Its tasks have more than {MAX_SWEEP_MIB} MiB of command and env together; put it in a file."
            raise Invalid("invalid", detail)
        rows.append(
            {
                "id": new_id(),
                "name": f"{model.name[:STEM_LENGTH]}-{number}",
                "wish": replace(model.wish, command=command, sweep_id=sweep.id, max_running=new.max_running),
                "sealed_env": seal_env(hub.vault, env),
                "parameters": parameters,
            }
        )
    first = Task(
        **rows[0], owner=model.owner, project_id=model.project_id, sweep_id=sweep.id, created_at=model.created_at
    )
    tasks.hold(db, first, new)
    if rows[1:]:
        alike.copy(db, first, rows[1:])
    life.release_all(db, Task.sweep_id == sweep.id)
    act.about("sweep", sweep.id, sweep.name, sweep.owner_id)
    act.detail = f"{len(parameter_sets):,} tasks of {new.image}."
    return sweep


def cancel(db: Session, act: Act, sweep_id: str) -> Sweep:
    sweep = find(db, act, sweep_id)
    if sweep.ended_at:
        raise Conflict("wrong-state", f"{sweep.name} has ended already.")
    life.cancel_all(db, tasks.cancelled_by(act.actor, sweep.owner_id), Task.sweep_id == sweep.id)
    return sweep


def retry_failed(db: Session, act: Act, hub: Hub, sweep_id: str) -> Sweep:
    sweep = find(db, act, sweep_id)
    failed = db.scalars(select(Task.id).where(Task.sweep_id == sweep.id, Task.state == "failed")).all()
    if not failed:
        raise Conflict("none-failed", f"No task of {sweep.name} has failed.")
    tasks.require_room(db, sweep.owner, len(failed))
    tasks.require_still_possible(db, hub, life.get(db, failed[0]))
    sweep.ended_at, act.detail = None, f"{len(failed):,} tasks."
    life.reopen_all(db, Task.sweep_id == sweep.id)
    return sweep


def _filled(new: NewSweep, parameters: dict[str, str]) -> tuple[tuple[str, ...] | None, dict[str, str]]:
    """Braces around anything but a parameter's name are left alone."""
    room = MAX_COMMAND_AND_ENV_BYTES

    def spend(text: str) -> str:
        nonlocal room
        room -= len(text.encode())
        if room < 0:
            limit = MAX_COMMAND_AND_ENV_BYTES // 1024
            raise Invalid("invalid", f"With its parameters, a task has more than {limit} KiB of command and env.")
        return text

    def fill(text: str) -> str:
        return PLACEHOLDER.sub(lambda match: spend(parameters.get(match[1], match[0])), spend(text))

    env = {variable_of(name): spend(value) for name, value in parameters.items()}
    return tuple(map(fill, new.command)) if new.command else None, env | {k: fill(v) for k, v in new.env.items()}
