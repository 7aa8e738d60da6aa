from typing import Annotated

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.folders import rules, tables
from gpuyard.hub.folders.schemas import Folder, Lack, NewFolder
from gpuyard.hub.homes.places import offers, storage_of
from gpuyard.hub.live.server import LiveServer
from gpuyard.protocol.mounts import FOLDERS_INSIDE

router = api_router("folders")
Managing = Annotated[Call, taking(Action.MANAGE_FOLDERS)]
_LACKS_SHOWN = 20


def _lack(server: LiveServer, path: str) -> Lack:
    storage = storage_of(server)
    needs = f"The server's agent needs --allow-path {path}."
    return Lack(server_name=server.name, reason=(storage and storage.paths.get(path)) or needs)


def _view(call: Call, folder: tables.Folder) -> Folder:
    online = sorted(
        (server for server in call.hub.fleet.with_agents() if server.online), key=lambda server: server.name
    )
    lacking = [server for server in online if not offers(server, folder.path)]
    is_admin = call.actor.may(Action.MANAGE_FOLDERS)
    return Folder(
        id=folder.id,
        name=folder.name,
        path=folder.path if is_admin else None,
        mounted_at=f"{FOLDERS_INSIDE}/{folder.name}",
        read_only=folder.read_only,
        project_id=folder.project_id,
        project_name=folder.project.name if folder.project else None,
        server_count=len(online) - len(lacking),
        lacking=[_lack(server, folder.path) for server in lacking[:_LACKS_SHOWN]] if is_admin else [],
    )


@router.get("/folders")
async def list_folders(paging: Paged, call: Annotated[Call, taking(Action.VIEW_FOLDERS)]) -> Page[Folder]:
    """Everyone's and your projects', by name. An admin's list holds all."""
    folders = await call.read(lambda db: db.scalars(rules.visible_to(call.actor)).all())
    return paging.of_values(folders, lambda folder: f"{folder.name} {folder.id}", lambda folder: _view(call, folder))


@router.post("/folders", status_code=201)
async def create_folder(body: NewFolder, call: Managing) -> Folder:
    """Work gets it at its next start, and then runs only on servers that have it."""
    return await call.create(Folder, lambda db: _view(call, rules.save(db, call.act, tables.Folder(), body)))


@router.put("/folders/{id}")
async def change_folder(id: Id, body: NewFolder, call: Managing) -> Folder:
    return await call.change(lambda db: _view(call, rules.save(db, call.act, rules.find(db, call.act, id), body)))


@router.delete("/folders/{id}", status_code=204)
async def delete_folder(id: Id, call: Managing) -> None:
    """No file is deleted. Running work keeps it until it stops."""
    await call.change(lambda db: db.delete(rules.find(db, call.act, id)))
