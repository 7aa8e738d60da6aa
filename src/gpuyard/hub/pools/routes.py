import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Query

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.pools import rules, tables
from gpuyard.hub.pools.pools import Pools
from gpuyard.hub.pools.schemas import NewPool, Pool, PoolChange
from gpuyard.hub.pools.vetting import require_shareable, vet
from gpuyard.kube.api import ApiError
from gpuyard.kube.journal import Journal
from gpuyard.scheduler.model import AGENTS, AGENTS_NAME

router = api_router("pools")
Viewing = Annotated[Call, taking(Action.VIEW_SERVERS)]
SettingUp = Annotated[Call, taking(Action.SET_UP_POOLS)]
LOAD_WAIT_S = 15
_TOO_MIGHTY = (
    "Its kubeconfig can read every secret in the cluster, and so could whoever breaks into the hub. "
    "Give it that of the account which `gpuyard manifest pool` makes."
)


@router.get("/pools")
async def list_pools(paging: Paged, call: Viewing) -> Page[Pool]:
    """In the order in which work that names none tries them. No answer ever holds a kubeconfig."""
    return paging.of_values(enumerate(await _views(call)), lambda each: f"{each[0]:03}", lambda each: each[1])


@router.get("/pools/{id}")
async def get_pool(id: Id, call: Viewing) -> Pool:
    for pool in await _views(call):
        if pool.id == id:
            return pool
    raise rules.no_such_pool()


@router.post("/pools", status_code=201)
async def create_pool(body: NewPool, call: SettingUp) -> Pool:
    """It checks the kubeconfig, the way to the cluster and each right first, and waits a little for the nodes."""
    call.act.about("pool", None, body.name)
    vetted = await vet(body.kubeconfig, body.namespace)
    made = await call.create(Pool, lambda db: _view(call, rules.create(db, call.act, call.hub.vault, body, vetted), []))
    return await _once_loaded(made.id, call)


@router.patch("/pools/{id}")
async def change_pool(id: Id, body: PoolChange, call: SettingUp) -> Pool:
    """Work that runs keeps the settings that it started with."""
    namespace = await call.read(lambda db: rules.find(db, call.act, id).namespace)
    vetted = await vet(body.kubeconfig, namespace) if body.kubeconfig else None
    if body.settings and body.settings.home_access == "ReadWriteMany":
        pool = call.hub.service(Pools).get(id)
        if pool.settings.home_access != "ReadWriteMany":
            await require_shareable(pool.api, namespace, await call.read(lambda db: rules.owners_of_homes(db, id)))
    await call.change(lambda db: rules.change(db, call.act, call.hub.vault, id, body, vetted))
    return await _once_loaded(id, call)


@router.delete("/pools/{id}", status_code=204)
async def delete_pool(
    id: Id, call: SettingUp, force: Annotated[bool, Query(description="Give up its work, if it is offline.")] = False
) -> None:
    """409 while it has work. The homes stay in the cluster."""
    pool = call.hub.service(Pools).find(id)
    is_offline = pool is None or pool.status == "offline"
    await call.change(lambda db: rules.remove(db, call.act, id, abandon=force and is_offline))
    if pool and not is_offline:
        api = pool.new_api()
        with suppress(ApiError):
            await Journal(api, pool.id, pool.namespace).clear()
        await api.close()


async def _once_loaded(pool_id: str, call: Call) -> Pool:
    pools = call.hub.service(Pools)
    with suppress(TimeoutError), call.hub.bus.watching(tables.POOLS) as changed:
        async with asyncio.timeout(LOAD_WAIT_S):
            while (pool := pools.find(pool_id)) and not pool.has_tried:
                await changed.wait()
    return await get_pool(pool_id, call)


async def _views(call: Call) -> list[Pool]:
    rows = await call.read(lambda db: db.scalars(tables.PRESENT).all())
    servers: defaultdict[str, list[LiveServer]] = defaultdict(list)
    for server in call.hub.fleet.servers():
        servers[server.record.pool_id].append(server)
    agents = Pool(id=AGENTS, name=AGENTS_NAME, kind="agents", status="online", **_counts(servers[AGENTS]))
    return [agents, *(_view(call, row, servers[row.id]) for row in rows)]


def _view(call: Call, row: tables.Pool, nodes: list[LiveServer]) -> Pool:
    live, sees_setup = call.hub.service(Pools).find(row.id), call.actor.may(Action.VIEW_POOL_SETUP)
    stored = {name: getattr(row, name) for name in ("id", "name", "namespace", "version", "settings", "created_at")}
    return Pool(
        kind="kubernetes",
        status=live.status if live else "connecting",
        problem=live.problem if live else None,
        warning=_TOO_MIGHTY if sees_setup and row.reads_all_secrets else None,
        address=row.address if sees_setup else None,
        **stored,
        **_counts(nodes),
    )


def _counts(servers: list[LiveServer]) -> dict[str, Any]:
    states = [state for server in servers for _, state in server.gpu_states()]
    return {"server_count": len(servers), "gpu_count": len(states), "free_gpu_count": states.count("free")}
