from functools import partial
from typing import Annotated

from fastapi import Path
from sqlalchemy.orm import Session

from gpuyard.gateway.pages.messages import ENTER_PATH, base_path
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.gateway.tickets import Ticket, Tickets
from gpuyard.hub.ports import rules, tables
from gpuyard.hub.ports.addresses import origin_of
from gpuyard.hub.ports.schemas import NamedProject, PageRequest, Port, PortChange, SharedPort
from gpuyard.hub.store.base import Topic
from gpuyard.hub.workloads.rules import find
from gpuyard.hub.workloads.tables import Workload

router = api_router("ports")
Number = Annotated[int, Path(ge=1, le=65535)]
Viewing = Annotated[Call, taking(Action.VIEW_CONTAINERS)]
Sharing = Annotated[Call, taking(Action.SHARE_PORT)]


def _link(call: Call, port: tables.Port) -> str:
    hub_url = call.hub.address.options.url or str(call.request.base_url)
    return f"{hub_url.rstrip('/')}/open/{port.workload_id}/{port.number}/"


def _app_name(workload: Workload, port: tables.Port) -> str | None:
    app = workload.wish.app
    return workload.wish.template_name if app and app.port == port.number else None


def _view(call: Call, workload: Workload, port: tables.Port) -> Port:
    projects = [share.project for share in port.shares if share.project and not share.project.deleted_at]
    return Port(
        port=port.number,
        name=_app_name(workload, port),
        base_path=base_path(workload.id, port.number),
        keep_prefix=port.keep_prefix,
        users=sorted(share.user.username for share in port.shares if share.user),
        projects=sorted(map(NamedProject.model_validate, projects), key=lambda project: project.name),
        link=_link(call, port),
    )


@router.get("/containers/{id}/ports")
async def list_ports(id: Id, paging: Paged, call: Viewing) -> Page[Port]:
    """The port of its template's app, and those that were set up or shared."""

    def listing(db: Session) -> Page[Port]:
        workload = find(db, call.act, id)
        ports = rules.ports_of(db, workload)
        return paging.of_values(ports, lambda port: f"{port.number:05}", partial(_view, call, workload))

    return await call.read(listing)


@router.patch("/containers/{id}/ports/{port}")
async def change_port(id: Id, port: Number, body: PortChange, call: Sharing) -> Port:
    """Whoever it is shared with can do all that the app allows: in a notebook, run code as its owner."""
    return await call.change(lambda db: _view(call, *rules.change(db, call.act, id, port, body)))


@router.delete("/containers/{id}/ports/{port}", status_code=204)
async def remove_port(id: Id, port: Number, call: Sharing) -> None:
    """Withdraws its shares, and forgets how it was set up."""
    await call.change(lambda db: rules.remove(db, call.act, id, port))


@router.post("/containers/{id}/ports/{port}/tickets", status_code=201)
async def open_page(
    id: Id, port: Number, call: Annotated[Call, taking(Action.OPEN_PAGE)], body: PageRequest | None = None
) -> Ticket:
    """An address that works once, within a minute. It sets the gateway's cookie, and leads on to the page."""
    page, owner_id = await call.change(lambda db: rules.open_page(db, call.act, id, port, body.path if body else ""))
    origin = await origin_of(call, page.owner_id, borrows=page.owner_id != owner_id)
    topics = Topic("ports", id), Topic("workload", id), Topic("access", owner_id)
    ticket = call.hub.service(Tickets).issue(call.actor, page, partial(rules.check_page, page), topics)
    return Ticket(url=f"{origin}{ENTER_PATH}/{ticket}")


@router.get("/shared-ports")
async def list_shared_ports(paging: Paged, call: Viewing) -> Page[SharedPort]:
    """What others share with you, or with your projects."""

    def view(port: tables.Port) -> SharedPort:
        workload = port.workload
        return SharedPort(
            container_id=workload.id,
            container_name=workload.name,
            owner=workload.owner.username,
            running=workload.state == "running",
            port=port.number,
            name=_app_name(workload, port),
            link=_link(call, port),
        )

    return await call.read(lambda db: paging.of_rows(db, rules.shared_with(call.actor), tables.Port.id, view))
