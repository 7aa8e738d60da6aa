"""One WebSocket to the hub, from Hello to its end."""

import asyncio
import logging
import random
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
import msgspec

from gpuyard import __version__
from gpuyard.agent.edges import Host
from gpuyard.agent.link.membership import ANSWER_TIMEOUT_S, Membership, why_unreachable
from gpuyard.agent.link.trimming import encode
from gpuyard.errors import GpuyardError
from gpuyard.protocol.link import LINK_PATH, MAX_MESSAGE_BYTES, VERSION, FromAgent, FromHub, Hello, Refused, Welcome
from gpuyard.shared.dialling import open_socket
from gpuyard.shared.race import race

PING_AFTER_S = 8.0  # a hub that then stays silent for half as long again is dead
_CLOSE_TIMEOUT_S = 1.0
_STANDBY_RETRY_S = 1.0
_DECODER = msgspec.json.Decoder(FromHub)

log = logging.getLogger("gpuyard.agent")


class AgentRefused(GpuyardError):
    """The hub will not have this agent. Trying again cannot help."""


class LinkDown(GpuyardError):
    pass


class NotYet(LinkDown):
    """The hub will not have this agent now, but that may be the hub's own trouble."""


class Link:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, hub: str = "") -> None:
        self._socket = socket
        self.hub = hub
        self.ended = False
        own_end = socket.get_extra_info("sockname")
        self.own_address: str | None = own_end[0] if own_end else None

    async def send(self, message: FromAgent) -> None:
        # Only `receive` ends a link, so that a failed send cannot hide a Refused that has already arrived.
        with suppress(OSError, aiohttp.ClientError):
            await self._socket.send_frame(encode(message), aiohttp.WSMsgType.TEXT)

    async def receive(self) -> FromHub:
        while True:
            try:
                frame = await self._socket.receive()
            except (OSError, aiohttp.ClientError) as error:  # it answers a ping, which can outlast its connection
                raise LinkDown("the connection ended") from error
            if frame.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                raise LinkDown("the connection ended")
            try:
                message: FromHub = _DECODER.decode(frame.data)
            except msgspec.DecodeError as error:
                log.warning("The hub sent a message that this agent cannot read (%s); upgrade the agent.", error)
                continue
            if isinstance(message, Refused):
                raise (AgentRefused if message.final else NotYet)(message.problem.detail)
            return message


async def _reach_any(
    session: aiohttp.ClientSession, membership: Membership, path: str
) -> tuple[str, aiohttp.ClientWebSocketResponse]:
    """All at once, as a hub that hangs must not keep the agent from its standby. Only the active one lets it in."""
    whys: dict[str, str] = {}
    reached: list[tuple[str, aiohttp.ClientWebSocketResponse]] = []

    async def insist(hub: str) -> None:
        while True:
            try:
                reached.append((hub, await _connect(session, hub + path, membership.credential)))
                return
            except (aiohttp.ClientError, OSError) as error:
                whys[hub] = why_unreachable(error)
            if len(whys) == len(membership.hubs):
                return
            await asyncio.sleep(random.uniform(1, 2) * _STANDBY_RETRY_S)

    await race(*map(insist, membership.hubs))
    for _, spare in reached[1:]:  # two names of one hub
        await spare.close()
    if not reached:
        raise LinkDown("; ".join(f"at {hub}, " * (len(whys) > 1) + whys[hub] for hub in membership.hubs))
    return reached[0]


async def _connect(session: aiohttp.ClientSession, url: str, credential: str) -> aiohttp.ClientWebSocketResponse:
    return await open_socket(
        session,
        url,
        headers={"Authorization": f"Bearer {credential}"},
        heartbeat=PING_AFTER_S,
        compress=0,
        max_msg_size=MAX_MESSAGE_BYTES,
        timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_TIMEOUT_S),
    )


class Dialler:
    def __init__(self, host: Host, path: str = LINK_PATH) -> None:
        self._host, self._path = host, path
        self._instance_id = secrets.token_hex(16)

    @asynccontextmanager
    async def dial(self, session: aiohttp.ClientSession, membership: Membership) -> AsyncIterator[tuple[Link, Welcome]]:
        hub, socket = await _reach_any(session, membership, self._path)
        try:
            link = Link(socket, hub)
            await link.send(self._hello(link.own_address))
            welcome = None
            with suppress(TimeoutError):
                async with asyncio.timeout(ANSWER_TIMEOUT_S):
                    welcome = await link.receive()
            if not isinstance(welcome, Welcome):
                raise LinkDown("it sent no welcome")
            yield link, welcome
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                    await socket.close()

    def _hello(self, link_address: str | None) -> Hello:
        return Hello(
            protocol=VERSION,
            agent_version=__version__,
            instance_id=self._instance_id,
            ip_address=self._host.address(link_address),
            host=self._host.facts(),
            allows_power=self._host.allows_power,
            interfaces=self._host.interfaces(),
        )
