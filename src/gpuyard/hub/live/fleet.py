"""Every server, in memory."""

from collections.abc import Collection

from sqlalchemy import select

from gpuyard.hub.errors import NotFound
from gpuyard.hub.live.records import load_records, with_new_ledgers
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.pools.node import LiveNode
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.store import Store


class Fleet:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._servers: dict[str, LiveServer] = {}
        self._reload(store.read_here(lambda db: db.scalars(select(Server.id).where(Server.deleted_at.is_(None))).all()))
        store.observe(self._follow)

    def servers(self) -> list[LiveServer]:
        return list(self._servers.values())

    def with_agents(self) -> list[LiveServer]:
        return [server for server in self.servers() if server.has_agent]

    def find(self, server_id: str | None) -> LiveServer | None:
        return self._servers.get(server_id or "")

    def get(self, server_id: str) -> LiveServer:
        server = self.find(server_id)
        if server is None:
            raise NotFound("no-such-server", "There is no server with that id.")
        return server

    def _follow(self, topics: set[Topic]) -> None:
        if ids := {topic.id for topic in topics if topic.name == "server" and topic.id}:
            if Topic("servers") in topics:  # a server's own row, or its maintenance
                self._reload(ids)
            else:
                old = [server.record for server in map(self.find, ids) if server]
                for record in with_new_ledgers(self._store.just_written(), old):
                    self._servers[record.id].record = record

    def _reload(self, ids: Collection[str]) -> None:
        records = {record.id: record for record in self._store.read_here(lambda db: load_records(db, ids))}
        for server_id in ids:
            if server_id not in records:
                self._servers.pop(server_id, None)
            elif server_id in self._servers:
                self._servers[server_id].record = records[server_id]
            else:
                kind = LiveNode if records[server_id].kubernetes_pool_id else LiveServer
                self._servers[server_id] = kind(records[server_id])
