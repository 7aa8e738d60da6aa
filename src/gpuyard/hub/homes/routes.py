from collections.abc import Callable
from typing import Annotated

from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import TooOften
from gpuyard.hub.homes import places, rules
from gpuyard.hub.homes.mover import Mover
from gpuyard.hub.homes.schemas import Home, NewMove
from gpuyard.hub.homes.sizes import Meter
from gpuyard.hub.homes.views import home_view
from gpuyard.hub.power.needs import require_home_awake
from gpuyard.hub.users.tables import User
from gpuyard.protocol.homes import HomeOf, MakeHome
from gpuyard.protocol.mounts import HomePlace

router = api_router("homes")
Viewing = Annotated[Call, taking(Action.VIEW_HOMES)]
Moving = Annotated[Call, taking(Action.MOVE_HOME)]


def _viewer(call: Call) -> Callable[[Session, User], Home]:
    mover = call.hub.service(Mover)
    return lambda db, user: home_view(db, call.hub.fleet, mover, user)


@router.get("/homes")
async def list_homes(paging: Paged, call: Viewing) -> Page[Home]:
    """Disk use by owner. An admin's list holds everyone."""
    view, query = _viewer(call), rules.visible_to(call.actor)
    return await call.read(lambda db: paging.of_rows(db, query, User.username, lambda user: view(db, user)))


@router.get("/homes/{id}")
async def get_home(id: Id, call: Viewing) -> Home:
    """By its owner's id or username."""
    view = _viewer(call)
    return await call.read(lambda db: view(db, rules.find_owner(db, call.act, id)))


@router.post("/homes/{id}/measure")
async def measure_home(id: Id, call: Annotated[Call, taking(Action.MEASURE_HOME)]) -> Home:
    """Measures the home and the owner's containers now."""
    user, meter = await call.read(lambda db: rules.find_owner(db, call.act, id)), call.hub.service(Meter)
    if user.id in meter.asked:
        raise TooOften("measuring", "That home is being measured already.")
    meter.asked.add(user.id)
    try:
        await call.hub.store.write(call.act.announce)
        await meter.measure_user(user.id)
    finally:
        meter.asked.remove(user.id)
    return await get_home(user.id, call)


@router.post("/homes/{id}/move", status_code=202)
async def move_home(id: Id, body: NewMove, call: Moving) -> Home:
    """Begins a verified copy; `move` shows how it goes. Stopped containers stay on their server."""
    view, owner = _viewer(call), await call.read(lambda db: rules.find_owner(db, call.act, id))
    await require_home_awake(call.hub, owner.id, body.server_id)
    return await call.create(Home, lambda db: view(db, rules.move(db, call.act, call.hub.fleet, id, body.server_id)))


@router.post("/homes/{id}/move/cancel")
async def cancel_home_move(id: Id, call: Annotated[Call, taking(Action.CANCEL_MOVE)]) -> Home:
    view = _viewer(call)
    return await call.change(lambda db: view(db, rules.cancel_move(db, call.act, call.hub.fleet, id)))


@router.post("/homes/{id}/accept")
async def accept_home(id: Id, body: NewMove, call: Annotated[Call, taking(Action.ACCEPT_HOME)]) -> Home:
    """Takes the folder that this server reports as the home, in place of any other. No file is deleted."""
    view, fleet = _viewer(call), call.hub.fleet
    user, server = await call.read(lambda db: rules.require_acceptable(db, call.act, fleet, id, body.server_id))
    # Only of a new one does the agent check that it is no namesake's.
    found = HomeOf(owner=places.owner_of(user), place=HomePlace(is_new=True))
    await server.require_link().call(MakeHome(home=found), type(None), places.MAKE_TIMEOUT_S)
    return await call.change(lambda db: view(db, rules.accept(db, call.act, fleet, id, body.server_id)))


@router.delete("/homes/{id}", status_code=204)
async def give_up_home(id: Id, call: Annotated[Call, taking(Action.GIVE_UP_HOME)]) -> None:
    """Forgets a home that cannot be reached, so that a new one is made. No file is deleted."""
    await call.change(lambda db: rules.give_up(db, call.act, call.hub.fleet, id))
