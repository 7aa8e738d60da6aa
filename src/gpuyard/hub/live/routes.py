"""The stream to browsers: fresh rows for the servers on screen, and the names of the lists to fetch again.

The browser sends `{"token": …}`, since it cannot set a header on a WebSocket, and then `{"watch": [server ids]}`.
"""

import asyncio
import operator
import time
from contextlib import suppress
from typing import Annotated

import msgspec
from cachetools import TTLCache
from fastapi import WebSocket, WebSocketDisconnect

from gpuyard.hub.api.allowances import Stay
from gpuyard.hub.api.call import hub_of
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.api.sockets import next_small_message
from gpuyard.hub.auth.rules import authenticate
from gpuyard.hub.errors import DatabaseAway, TooOften, Unauthenticated
from gpuyard.hub.live.bus import Watch
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.servers.views import server_row
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.shared.race import race

router = api_router()
LISTS = tuple(
    map(
        Topic,
        (
            "servers",
            "pools",
            "images",
            "pulls",
            "registries",
            "containers",
            "tasks",
            "queue",
            "bookings",
            "homes",
            "folders",
            "ports",
            "templates",
            "classes",
            "users",
            "log",
            "checkups",
            "notices",
            "alerts",
            "alert-channels",
            "power",
            "projects",
            "settings",
            "backups",
            "hubs",
            "restore",
        ),
    )
)
MAX_WATCHED = 200
TOKEN_WAIT_S = 10
TOKEN_RECHECK_S = 60
FRAME_INTERVAL_S = 1.0
FRAME_GAP_S = 0.25  # so that a burst of changes makes one frame
GAP_PER_STREAM_S = 0.1  # each browser answers a frame by fetching lists, so many get fewer frames
_ROW_S = 2 * FRAME_INTERVAL_S  # a kept row also keeps an old report, or a deleted server
BAD_TOKEN, BAD_MESSAGE, TOO_MANY = 4401, 4400, 4429
TRY_LATER = 1013


class Greeting(msgspec.Struct):
    token: str


class Interest(msgspec.Struct):
    watch: Annotated[frozenset[str], msgspec.Meta(max_length=MAX_WATCHED)]


class Rows:
    """Each server's row as JSON, made once for all browsers, and again only when something behind it has changed."""

    def __init__(self, _hub: Hub) -> None:
        self._made: TTLCache[LiveServer, tuple[tuple[object, ...], msgspec.Raw]] = TTLCache(2 * MAX_WATCHED, _ROW_S)

    def of(self, server: LiveServer) -> msgspec.Raw:
        sources = (server.report, server.record, server.online, server.power, server.checkup, server.inventory)
        made = self._made.get(server)
        if made is None or not all(map(operator.is_, made[0], sources)):
            made = self._made[server] = sources, server_row(server)
        return made[1]


class Stream:
    def __init__(self, hub: Hub, socket: WebSocket) -> None:
        self._hub = hub
        self._socket = socket
        self._watched: frozenset[str] = frozenset()

    async def run(self) -> None:
        async with asyncio.timeout(TOKEN_WAIT_S):
            token = msgspec.json.decode(await next_small_message(self._socket), type=Greeting).token
        actor = await self._hub.store.read(lambda db: authenticate(db, token))
        bus = self._hub.bus
        with (
            Stay(self._socket.scope) as stay,
            bus.watching(*LISTS) as lists,
            bus.watching(Topic("access", actor.user_id)) as access,
        ):
            stay.begin_stream(actor)
            self._hub.service(_streams).add(self)
            try:
                await race(self._listen(), self._send_frames(lists), self._guard(token, access))
            finally:
                self._hub.service(_streams).remove(self)

    async def _listen(self) -> None:
        while True:
            self._watched = msgspec.json.decode(await next_small_message(self._socket), type=Interest).watch

    async def _send_frames(self, lists: Watch) -> None:
        rows, streams = self._hub.service(Rows), self._hub.service(_streams)
        changed: set[Topic] = set()
        while True:
            due_s = time.monotonic() + FRAME_INTERVAL_S
            servers = [rows.of(server) for server in map(self._hub.fleet.find, self._watched) if server]
            frame = {"servers": servers, "changed": [topic.name for topic in changed]}
            try:
                await self._socket.send_text(msgspec.json.encode(frame).decode())
            except RuntimeError as error:  # uvicorn has closed it, as the browser answered no ping
                raise WebSocketDisconnect from error
            gap_s = max(FRAME_GAP_S, GAP_PER_STREAM_S * len(streams))
            await asyncio.sleep(min(gap_s, FRAME_INTERVAL_S))
            changed = await lists.wait(due_s - time.monotonic())

    async def _guard(self, token: str, access: Watch) -> None:
        while True:
            await self._hub.store.read(lambda db: authenticate(db, token))
            await access.wait(TOKEN_RECHECK_S)


def _streams(_hub: Hub) -> set[Stream]:
    return set()


@router.websocket("/live")
async def live(socket: WebSocket) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            await Stream(hub_of(socket), socket).run()
        except (Unauthenticated, TimeoutError):
            await socket.close(BAD_TOKEN)
        except TooOften as refusal:
            await socket.close(TOO_MANY, str(refusal))
        except DatabaseAway:
            await socket.close(TRY_LATER)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            await socket.close(BAD_MESSAGE)
