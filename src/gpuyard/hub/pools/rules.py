"""Adding, changing and removing pools."""

from contextlib import suppress

import msgspec
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.tables import Restore
from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.homes.places import owner_of
from gpuyard.hub.log.act import Act
from gpuyard.hub.pools.schemas import NewPool, PoolChange, PoolSettingsChange
from gpuyard.hub.pools.tables import PRESENT, Pool, PoolHome
from gpuyard.hub.pools.vetting import Vetted
from gpuyard.hub.servers.rules import remove_server
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.base import Topic, now
from gpuyard.hub.store.statements import announce
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import HOLDS, Workload
from gpuyard.kube.credentials import Credentials
from gpuyard.kube.launch import Settings
from gpuyard.protocol.workloads import Owner
from gpuyard.scheduler.model import AGENTS, AGENTS_NAME
from gpuyard.shared.listing import first_names

MAX_POOLS = 20


def no_such_pool() -> NotFound:
    return NotFound("no-such-pool", "There is no Kubernetes pool with that id.")


def find(db: Session, act: Act, pool_id: str) -> Pool:
    if pool_id == AGENTS:
        raise Conflict("pool-built-in", "The servers with agents are always a pool, and it has no settings.")
    pool = db.scalar(PRESENT.where(Pool.id == pool_id))
    if pool is None:
        raise no_such_pool()
    act.about("pool", pool.id, pool.name)
    return pool


def unseal(vault: Vault, sealed: str | None) -> Credentials:
    return msgspec.json.decode(vault.unseal(sealed or ""), type=Credentials)


def create(db: Session, act: Act, vault: Vault, new: NewPool, vetted: Vetted) -> Pool:
    pools = db.scalars(PRESENT).all()
    if len(pools) >= MAX_POOLS:
        raise Conflict("too-many-pools", f"There are {MAX_POOLS} pools; delete one first.")
    _require_free_name(db, new.name, None)
    pool = Pool(name=new.name, namespace=new.namespace, settings=_with(Settings(), new.settings))
    pool.told_restore_id = db.scalar(select(Restore.id))  # nothing has run in it
    _give(db, vault, pool, vetted)
    db.add(pool)
    db.flush()
    act.about("pool", pool.id, pool.name)
    act.detail = f"The namespace {pool.namespace}, at {pool.address}."
    return pool


def change(db: Session, act: Act, vault: Vault, pool_id: str, asked: PoolChange, vetted: Vetted | None) -> None:
    pool, changes = find(db, act, pool_id), []
    if vetted:
        _require_same_cluster(db, vault, pool, vetted.credentials)
        _give(db, vault, pool, vetted)
        changes.append("kubeconfig")
    if asked.name and asked.name != pool.name:
        _require_free_name(db, asked.name, pool)
        pool.name = asked.name
        announce(db, Topic("servers"), *(Topic("server", node.id) for node in _nodes(db, pool)))
        changes.append(f"name, to {pool.name}")
    settings = _with(pool.settings, asked.settings)
    if settings.home_access != pool.settings.home_access:
        _require_no_runs(db, pool)
    pool.settings = settings
    changes += sorted(asked.settings.model_fields_set) if asked.settings else []
    act.detail = f"Changed: {', '.join(changes) or 'nothing'}."


def remove(db: Session, act: Act, pool_id: str, *, abandon: bool) -> None:
    """It touches nothing in the cluster, where the homes stay."""
    pool = find(db, act, pool_id)
    if (work := _work_in(db, pool)) and not abandon:
        raise Conflict(
            "pool-has-work",
            f"{pool.name} still has {work}; cancel the tasks and delete the containers first. "
            "Only a pool that is offline can be deleted by force.",
        )
    for node in _nodes(db, pool):
        remove_server(db, node)
    db.execute(delete(PoolHome).where(PoolHome.pool_id == pool.id))
    pool.deleted_at, pool.sealed_credentials = now(), None
    act.detail = f"By force, with {work}." if work else None


def _nodes(db: Session, pool: Pool) -> list[Server]:
    return list(db.scalars(select(Server).where(Server.pool_id == pool.id, Server.deleted_at.is_(None))))


def _work_in(db: Session, pool: Pool) -> str | None:
    present = select(Workload.name, Workload.wish).where(Workload.deleted_at.is_(None))
    placed = db.execute(present.where(Workload.pool_id == pool.id)).all()
    waiting = db.execute(present.where(Workload.state == "queued")).all()
    held = db.execute(select(Task.name, Task.wish).where(Task.state == "held")).all()
    names = {row.name for row in placed} | {row.name for row in (*waiting, *held) if row.wish.pool_id == pool.id}
    return first_names(sorted(names), 3) if names else None


def _require_no_runs(db: Session, pool: Pool) -> None:
    """The setting tells where their outputs are."""
    runs = select(Workload.name).where(Workload.pool_id == pool.id, Workload.deleted_at.is_(None))
    if names := sorted(set(db.scalars(runs.where(Workload.task_id.is_not(None))))):
        detail = f"{pool.name} still has {first_names(names, 3)}; home_access can change only while it has no tasks."
        raise Conflict("pool-has-work", detail)


def owners_of_homes(db: Session, pool_id: str) -> list[Owner]:
    users = select(User).join(PoolHome, PoolHome.user_id == User.id).where(PoolHome.pool_id == pool_id)
    return list(map(owner_of, db.scalars(users.order_by(User.username))))


def _require_same_cluster(db: Session, vault: Vault, pool: Pool, new: Credentials) -> None:
    """In another one its work would seem to have vanished, and be tried again while it still runs."""
    with suppress(Conflict):
        if new.ca_pem and new.ca_pem == unseal(vault, pool.sealed_credentials).ca_pem:
            return
    if new.server != pool.address and db.scalar(select(Workload.id).where(Workload.pool_id == pool.id, HOLDS).limit(1)):
        detail = "The kubeconfig has another address and another authority, so it may be another cluster's"
        raise Conflict("pool-has-work", f"{detail}, and work runs in {pool.name}; add it as a new pool.")


def _give(db: Session, vault: Vault, pool: Pool, vetted: Vetted) -> None:
    address = vetted.credentials.server
    if twin := db.scalar(PRESENT.where(Pool.address == address, Pool.namespace == pool.namespace, Pool.id != pool.id)):
        raise Conflict("pool-exists", f"That namespace of that cluster is the pool {twin.name} already.")
    pool.address, pool.version, pool.reads_all_secrets = address, vetted.version, vetted.reads_all_secrets
    pool.sealed_credentials = vault.seal(msgspec.json.encode(vetted.credentials).decode())


def _require_free_name(db: Session, name: str, own: Pool | None) -> None:
    taken = [AGENTS_NAME, *(pool.name for pool in db.scalars(PRESENT) if pool is not own)]
    if name.casefold() in map(str.casefold, taken):
        raise Conflict("pool-name-taken", f"Another pool is already named {name}.")


def _with(settings: Settings, asked: PoolSettingsChange | None) -> Settings:
    changes = asked.model_dump(exclude_unset=True) if asked else {}
    return msgspec.convert(msgspec.structs.asdict(settings) | changes, Settings)
