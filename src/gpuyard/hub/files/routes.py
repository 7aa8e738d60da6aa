from typing import Annotated

from pydantic import Base64Bytes, Field
from sqlalchemy.orm import Session

from gpuyard.gateway.messages import DOWNLOADS_PATH, Download, Job, job
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Body, Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict
from gpuyard.hub.gateway.tickets import Check, Ticket, give_ticket
from gpuyard.hub.homes.places import Way, home_of, reach_home, way_in_a_pool, way_to
from gpuyard.hub.pools.pools import Pools
from gpuyard.hub.pools.tables import PRESENT
from gpuyard.hub.power.needs import require_home_awake
from gpuyard.hub.terminals.rules import require_still_in
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.rules import find
from gpuyard.protocol.files.errands import ContainerFiles, HomeFiles

router = api_router("files")
_MAX_PATH_LENGTH = 5464  # Linux's 4,096 bytes, in Base64


class FilesWanted(Body):
    download: Annotated[Base64Bytes, Field(max_length=_MAX_PATH_LENGTH)] | None = Field(
        None, description="A path, in Base64. The ticket is then for a GET of that file, or of that folder as a tar."
    )
    writing: bool = Field(False, description="Makes the home, if there is none yet.")


@router.post("/containers/{id}/files")
async def open_container_files(
    id: Id, body: FilesWanted, call: Annotated[Call, taking(Action.ENTER_CONTAINER)]
) -> Ticket:
    """A ticket to its files, as its own user sees them."""

    def server_of(db: Session) -> str:
        workload = find(db, call.act, id)
        call.act.only_looks = not body.writing  # only now, as a try at another's container is logged
        if workload.state != "running" or workload.assigned_server_id is None:
            detail = f"{workload.name} is not running. Start it with no GPU to reach its own files"
            raise Conflict("not-running", f"{detail}; those in the home need no container.")
        return workload.assigned_server_id

    server_id = await call.read(server_of)
    if call.act.target.owner_id != call.actor.user_id:
        call.act.detail = "Files."
        await call.change(lambda _: None)
    work = job(server_id, ContainerFiles(workload_id=id))
    return await _ticket(call, body, work, lambda db, actor: require_still_in(db, actor, id))


@router.post("/me/home/files")
async def open_home_files(body: FilesWanted, call: Annotated[Call, taking(Action.OPEN_HOME)]) -> Ticket:
    """A ticket to the files in your home. It needs no container and no GPU."""
    user_id = call.actor.user_id
    assert user_id is not None
    call.act.only_looks = not body.writing

    def check(_: Session, actor: Actor) -> None:
        actor.require(Action.OPEN_HOME)

    def in_a_pool(db: Session) -> Way | None:
        user = db.get_one(User, user_id)
        way = way_in_a_pool(db, user)
        if not (way or home_of(db, user) or call.hub.fleet.with_agents()) and db.scalar(PRESENT):
            raise Conflict("no-home-yet", "Your home is empty; in a pool it is made with your first container or task.")
        return way

    if way := await call.read(in_a_pool):
        return await _ticket(call, body, job(way.server_id, HomeFiles(home=way.home)), check)
    await require_home_awake(call.hub, user_id)
    way = await call.read(lambda db: way_to(db, call.hub.fleet, user_id))
    if way.home.place.is_new:
        if not body.writing:  # a mere look would tie its owner's work to some server
            raise Conflict("no-home-yet", "Your home is empty; it is made with your first container or upload.")
        way = await reach_home(call.hub, user_id)
    return await _ticket(call, body, job(way.server_id, HomeFiles(home=way.home)), check)


async def _ticket(call: Call, wanted: FilesWanted, work: Job, check: Check) -> Ticket:
    if not call.hub.service(Pools).find(work.server_id):
        call.hub.fleet.get(work.server_id).require_link()
    if wanted.download is None:
        return await give_ticket(call, work, check)
    return await give_ticket(call, Download(work, wanted.download), check, path=DOWNLOADS_PATH)
