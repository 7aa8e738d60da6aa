from typing import Annotated

from sqlalchemy import select

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Conflict
from gpuyard.hub.registries import rules, tables
from gpuyard.hub.registries.schemas import NewRegistry, Registry, RegistryChange, RegistryTest, RegistryTested
from gpuyard.protocol.calls import TryLogin

TEST_TIMEOUT_S = 90

router = api_router("registries")
Managing = Annotated[Call, taking(Action.SET_UP_REGISTRIES)]


def _view(registry: tables.Registry) -> Registry:
    return Registry(
        id=registry.id,
        address=registry.address,
        username=registry.username,
        has_password=registry.sealed_password is not None,
        project_id=registry.project_id,
        project_name=registry.project.name if registry.project else None,
        created_at=registry.created_at,
    )


@router.get("/registries")
async def list_registries(paging: Paged, call: Annotated[Call, taking(Action.VIEW_REGISTRIES)]) -> Page[Registry]:
    """No answer ever holds a password."""
    return await call.read(lambda db: paging.of_rows(db, select(tables.Registry), tables.Registry.address, _view))


@router.post("/registries", status_code=201)
async def create_registry(body: NewRegistry, call: Managing) -> Registry:
    return await call.create(Registry, lambda db: _view(rules.create(db, call.act, call.hub.vault, body)))


@router.patch("/registries/{id}")
async def change_registry(id: Id, body: RegistryChange, call: Managing) -> Registry:
    return await call.change(lambda db: _view(rules.change(db, call.act, call.hub.vault, id, body)))


@router.delete("/registries/{id}", status_code=204)
async def delete_registry(id: Id, call: Managing) -> None:
    await call.change(lambda db: db.delete(rules.find(db, call.act, id)))


@router.post("/registries/{id}/test")
async def try_registry(
    id: Id, call: Annotated[Call, taking(Action.TEST_REGISTRY)], body: RegistryTest | None = None
) -> RegistryTested:
    """Sign in through a server's Docker, as a pull does. 409 with the cause where that fails."""
    hub = call.hub
    login = await call.read(lambda db: rules.require_login(hub.vault, rules.find(db, call.act, id)))
    working = (each for each in hub.fleet.servers() if each.online and each.inventory and each.inventory.docker)
    server = hub.fleet.get(body.server_id) if body and body.server_id else next(working, None)
    if server is None:
        raise Conflict("no-server", "The test goes through a server's Docker, and no such server is online.")
    server.require_agent("it has no Docker to sign in with")
    link = server.require_link()
    call.act.detail = f"Through {server.name}."
    await hub.store.write(call.act.announce)
    await link.call(TryLogin(login=login), type(None), TEST_TIMEOUT_S)
    return RegistryTested(server_id=server.id, server_name=server.name)
