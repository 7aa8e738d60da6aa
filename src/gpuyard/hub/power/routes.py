from datetime import timedelta
from typing import Annotated

from fastapi import Query, Response
from sqlalchemy import select

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import MAX_NAME_LENGTH, Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power import rules, schemas, settings
from gpuyard.hub.power.demand import Demand
from gpuyard.hub.power.methods import require_switchable
from gpuyard.hub.power.savings import Saving, energy_saved
from gpuyard.hub.power.schemas import PowerOperation
from gpuyard.hub.power.status import UNDER_WAY
from gpuyard.hub.power.switchboard import Switchboard
from gpuyard.hub.power.tables import BmcSetting, Operation, WakeSetting
from gpuyard.hub.power.waking import suggestions
from gpuyard.hub.store.base import now

router = api_router("power")
Viewing = Annotated[Call, taking(Action.VIEW_POWER_SETUP)]
SettingUp = Annotated[Call, taking(Action.SET_UP_POWER)]
Switching = Annotated[Call, taking(Action.POWER)]


@router.get("/servers/{id}/power")
async def get_power_setup(id: Id, call: Viewing) -> schemas.PowerSetup:
    server, record = require_switchable(call.hub.fleet.get(id)), call.hub.service(Switchboard).record(id)
    return schemas.PowerSetup.model_validate(
        {
            "bmc": record.bmc,
            "wake_on_lan": record.wake,
            "wake_suggestions": suggestions(server),
            "agent_allows_power": server.hello and server.hello.allows_power,
        }
    )


@router.get("/servers/{id}/bmc")
async def get_bmc(id: Id, call: Viewing) -> schemas.Bmc:
    """No route gives the password back."""
    server, setting = require_switchable(call.hub.fleet.get(id)), call.hub.service(Switchboard).record(id).bmc
    if setting is None:
        raise settings.no_bmc(server)
    return schemas.Bmc.model_validate(setting)


@router.put("/servers/{id}/bmc")
async def set_bmc(id: Id, body: schemas.BmcChange, call: SettingUp) -> schemas.Bmc:
    """It is saved whether or not the BMC answers. A Redfish BMC's certificate is pinned at the first contact."""
    hub, board = call.hub, call.hub.service(Switchboard)
    await board.catch_up(id)
    return await call.change(lambda db: settings.set_bmc(db, call.act, hub, hub.fleet.get(id), board.record(id), body))


@router.delete("/servers/{id}/bmc", status_code=204)
async def remove_bmc(id: Id, call: SettingUp) -> None:
    fleet, board = call.hub.fleet, call.hub.service(Switchboard)
    await call.change(lambda db: settings.remove(db, call.act, fleet.get(id), board.record(id), BmcSetting))


@router.post("/servers/{id}/bmc/test")
async def try_bmc(
    id: Id, call: Annotated[Call, taking(Action.TEST_BMC)], body: schemas.BmcChange | None = None
) -> schemas.BmcTest:
    """Log in and read the power state. With a body, try that instead of what is stored, and save nothing."""
    return await settings.try_bmc(call.hub, call.act, call.hub.fleet.get(id), body)


@router.put("/servers/{id}/wake-on-lan")
async def set_wake_on_lan(id: Id, body: schemas.WakeChange, call: SettingUp) -> schemas.WakeOnLan:
    fleet, board = call.hub.fleet, call.hub.service(Switchboard)
    return await call.change(lambda db: settings.set_wake(db, call.act, fleet.get(id), board.record(id), body))


@router.delete("/servers/{id}/wake-on-lan", status_code=204)
async def remove_wake_on_lan(id: Id, call: SettingUp) -> None:
    fleet, board = call.hub.fleet, call.hub.service(Switchboard)
    await call.change(lambda db: settings.remove(db, call.act, fleet.get(id), board.record(id), WakeSetting))


@router.post("/servers/{id}/power", status_code=202)
async def power_server(id: Id, body: schemas.PowerRequest, call: Switching, response: Response) -> PowerOperation:
    """409 where work runs, unless `force`, `stop_work` or `when_drained`. Poll `Location` for `ended_at`."""
    fleet, board = call.hub.fleet, call.hub.service(Switchboard)
    await board.catch_up(id, body.action)
    operation = await call.create(PowerOperation, lambda db: rules.start(db, call.act, board, fleet.get(id), body))
    response.headers["Location"] = f"/api/v1/power-operations/{operation.id}"
    return operation


@router.post("/power-operations", status_code=202)
async def power_servers(body: schemas.PowerMany, call: Switching) -> schemas.PowerStarted:
    """One operation for each server. A server that is refused does not hold up the others."""
    fleet, board = call.hub.fleet, call.hub.service(Switchboard)
    return await call.create(schemas.PowerStarted, lambda db: rules.start_many(db, call.act, board, fleet, body))


@router.post("/power-operations/preview")
async def preview_power(
    body: schemas.PowerMany, call: Annotated[Call, taking(Action.POWER, only_looks=True)]
) -> Page[schemas.PowerPreview]:
    """What the same request to `POST /power-operations` would stop, and by which method. It changes nothing."""
    fleet, board = call.hub.fleet, call.hub.service(Switchboard)
    items = [rules.preview(fleet.get(id), board.record(id), body) for id in dict.fromkeys(body.server_ids)]
    return Page(items=items, next=None)


@router.get("/power-operations")
async def list_power_operations(
    paging: Paged,
    call: Viewing,
    server_id: Annotated[str | None, Query(max_length=MAX_NAME_LENGTH)] = None,
    under_way: bool = False,
) -> Page[PowerOperation]:
    """Newest first. Each server's last 50 are kept."""
    query = select(Operation).where(Operation.server_id == server_id) if server_id else select(Operation)
    query = query.where(Operation.state.in_(UNDER_WAY)) if under_way else query
    view = PowerOperation.model_validate
    return await call.read(lambda db: paging.of_rows(db, query, Operation.number, view, descending=True))


@router.get("/power-operations/{id}")
async def get_power_operation(id: Id, call: Viewing) -> PowerOperation:
    return await call.read(lambda db: PowerOperation.model_validate(rules.find(db, id)))


@router.post("/power-operations/{id}/cancel")
async def cancel_power_operation(id: Id, call: Annotated[Call, taking(Action.CANCEL_POWER)]) -> PowerOperation:
    """A command that was already sent cannot be taken back; the hub only stops waiting for it."""
    return await call.change(lambda db: rules.cancel(db, call.act, id))


@router.get("/power-savings")
async def list_savings(
    paging: Paged, call: Viewing, days: Annotated[int, Query(ge=1, le=3660)] = 30
) -> Page[schemas.ServerSleep]:
    """For each server: whether it sleeps or why not, and what its sleeps saved in the last `days`."""
    at, demand = now(), call.hub.service(Demand)
    saved = await call.read(lambda db: energy_saved(db, at - timedelta(days=days), at, at))
    savings = {each.server_id: each for each in saved}

    def view(server: LiveServer) -> schemas.ServerSleep:
        power, saving = server.power, savings.get(server.id) or Saving(server.id, server.name, kwh=0)
        asleep = power.asleep and not power.waking
        return schemas.ServerSleep(
            server_id=server.id,
            server_name=server.name,
            state="asleep" if asleep else "waking" if power.waking else "wake-failed" if power.wake_failed else "awake",
            stays_on=demand.stays_on.get(server.id),
            sleeps_at=None if power.asleep else demand.sleeps_at.get(server.id),
            hours_asleep=saving.hours_asleep,
            saved_kwh=saving.kwh,
        )

    return paging.of_values(call.hub.fleet.with_agents(), lambda server: server.name, view)
