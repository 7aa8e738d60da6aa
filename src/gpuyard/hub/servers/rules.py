from datetime import datetime
from itertools import count

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from gpuyard.hub.api.fields import MAX_NAME_LENGTH
from gpuyard.hub.errors import Conflict
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.records import ServerRecord
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.power.demand_settings import follow_rename
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.base import Topic, now
from gpuyard.hub.store.statements import announce
from gpuyard.hub.workloads.reports import abandon_workloads
from gpuyard.protocol.link import Hello

_UPDATE = update(Server).where(Server.id == bindparam("server_id"))


def add_server(db: Session, server: Server, name: str, machine_id: str | None) -> None:
    numbered = (f"{name[: MAX_NAME_LENGTH - 8]}-{number}" for number in count(2))
    while _named(db, name):
        name = next(numbered)
    server.name, server.machine_id, server.deleted_at = name, machine_id, None
    db.add(server)
    db.flush()


def rename_server(db: Session, act: Act, fleet: Fleet, server_id: str, name: str) -> None:
    server = _target(db, act, fleet, server_id)
    if _named(db, name) not in (None, server):
        raise Conflict("server-name-taken", f"Another server is already named {name}.")
    act.detail = f"Renamed to {name}."
    old_name, server.name = server.name, name
    follow_rename(db, act, old_name, name)


def delete_server(db: Session, act: Act, fleet: Fleet, server_id: str) -> None:
    server = _target(db, act, fleet, server_id)
    fleet.get(server_id).require_agent("it goes when it leaves its cluster, or when its pool is removed")
    if fleet.get(server_id).online:
        raise Conflict("server-still-online", f"{server.name} is still online; stop its agent, then delete it.")
    remove_server(db, server)


def remove_server(db: Session, server: Server) -> None:
    abandon_workloads(db, server.id, f"Its server, {server.name}, was deleted.")
    server.deleted_at = now()


def came_online(db: Session, record: ServerRecord, hello: Hello) -> None:
    """The whole fleet does after each start of the hub, and mostly with nothing new to announce."""
    facts = {"ip_address": hello.ip_address, "host": hello.host, "agent_version": hello.agent_version}
    db.connection().execute(_UPDATE, {"server_id": record.id, "last_online_at": now(), **facts})
    if any(getattr(record, name) != fact for name, fact in facts.items()):
        announce(db, Topic("servers"), Topic("server", record.id))
    record_event(db, "server.online", Target("server", record.id, record.name))


def went_offline(db: Session, server_id: str, heard_at: datetime, why: str) -> None:
    server = db.get_one(Server, server_id)
    server.last_online_at = heard_at
    record_event(db, "server.offline", Target("server", server.id, server.name), why)


def remember_last_heard(db: Session, fleet: Fleet) -> None:
    """For the hub's next start. A bulk update announces no change, and the live state is ahead of it anyway."""
    if rows := [{"id": server.id, "last_online_at": server.heard_at} for server in fleet.servers() if server.heard_at]:
        db.execute(update(Server), rows)


def _target(db: Session, act: Act, fleet: Fleet, server_id: str) -> Server:
    server = db.get_one(Server, fleet.get(server_id).id)
    act.about("server", server.id, server.name)
    return server


def _named(db: Session, name: str) -> Server | None:
    return db.scalar(select(Server).where(Server.name == name, Server.deleted_at.is_(None)))
