import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard import __version__
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.backups import hold
from gpuyard.hub.backups.schedule import Backups
from gpuyard.hub.backups.schemas import Backup, BackupStatus, LaggingAgent, RestoreStatus
from gpuyard.hub.backups.settings import BackupSettings
from gpuyard.hub.backups.tables import Restore
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.servers.tables import Server
from gpuyard.shared.versions import is_older

router = api_router("backups")
Viewing = Annotated[Call, taking(Action.VIEW_BACKUPS)]
ViewingServers = Annotated[Call, taking(Action.VIEW_SERVERS)]


@router.get("/backups")
async def list_backups(paging: Paged, call: Viewing) -> Page[Backup]:
    """The files in the hub's folder of backups, by name."""
    found = await asyncio.to_thread(_backups_in, call.hub.service(Backups).folder)
    return paging.of_values(found, lambda backup: backup.name, lambda backup: backup)


@router.get("/backups/status")
async def get_backup_status(call: Viewing) -> BackupStatus:
    return await _status(call)


@router.post("/backups", status_code=202)
async def begin_backup(call: Annotated[Call, taking(Action.BACK_UP)]) -> BackupStatus:
    """Its status tells when it has ended, and how."""
    backups = call.hub.service(Backups)
    await call.change(lambda _: backups.require_idle())
    backups.begin()
    return await _status(call)


@router.get("/restore")
async def get_restore_status(call: ViewingServers) -> RestoreStatus:
    return await call.read(_restore_status)


@router.post("/restore/release")
async def release_held_work(call: Annotated[Call, taking(Action.RELEASE_HOLD)]) -> RestoreStatus:
    """Wait no longer for the servers. What they ran after the backup may then run a second time."""
    await call.change(lambda db: hold.release(db, call.hub.fleet, call.act))
    return await call.read(_restore_status)


@router.get("/lagging-agents")
async def list_lagging_agents(paging: Paged, call: ViewingServers) -> Page[LaggingAgent]:
    """Those that are older than the hub, by their server's name. They go on working."""
    others = select(Server.id, Server.agent_version).where(Server.agent_version != __version__)
    older = dict(await call.read(lambda db: db.execute(others).all()))
    servers = [each for each in call.hub.fleet.servers() if is_older(older.get(each.id) or __version__, __version__)]

    def view(server: LiveServer) -> LaggingAgent:
        return LaggingAgent(
            server_id=server.id,
            server_name=server.name,
            status="online" if server.online else "offline",
            agent_version=older[server.id] or "",
            hub_version=__version__,
        )

    return paging.of_values(servers, lambda server: server.name, view)


def _backups_in(folder: Path) -> list[Backup]:
    found = []
    for file in folder.glob("[!.]*.zip"):
        with suppress(FileNotFoundError):
            facts = file.stat()
            made_at = datetime.fromtimestamp(facts.st_mtime, UTC)
            found.append(Backup(name=file.name, size_bytes=facts.st_size, made_at=made_at))
    return found


async def _status(call: Call) -> BackupStatus:
    settings, backups = await call.read(BackupSettings.read), call.hub.service(Backups)
    return BackupStatus(
        folder=str(backups.folder),
        running=backups.running,
        last_at=backups.last.at if backups.last else None,
        last_problem=backups.last.problem if backups.last else None,
        last_file=backups.last_file,
        next_at=backups.next_at(settings),
    )


def _restore_status(db: Session) -> RestoreStatus:
    restore = db.scalar(select(Restore))
    names, addresses = hold.awaited(db, restore) if restore else ([], [])
    return RestoreStatus(
        holding=restore is not None and restore.released_at is None,
        backup_made_at=restore.made_at if restore else None,
        awaited_servers=names,
        unknown_agents=addresses,
    )
