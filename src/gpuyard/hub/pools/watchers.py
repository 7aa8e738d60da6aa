"""The agents that watch a pool's nodes. Each shows its pod's token, and the cluster tells whose it is, and where."""

import asyncio
import logging
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.agents.allowance import allowance_of
from gpuyard.hub.api.call import address_of
from gpuyard.hub.api.sockets import next_message, trust
from gpuyard.hub.auth.rights import ANONYMOUS, Action
from gpuyard.hub.errors import Conflict, Refusal, StoreTrouble, TooOften, Unauthenticated
from gpuyard.hub.health.xids import tell_xids, untold_xids
from gpuyard.hub.live.link import Link
from gpuyard.hub.log.act import Act
from gpuyard.hub.pools.node import LiveNode
from gpuyard.hub.pools.pools import LivePool, Pools
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM, Topic, now
from gpuyard.kube.api import ApiError, path_of
from gpuyard.kube.objects import watcher
from gpuyard.protocol import bounds
from gpuyard.protocol.link import SILENCE_LIMIT_S, VERSION, FromAgent, Hello, Refused, Report, Welcome
from gpuyard.shared.race import race

logger = logging.getLogger("gpuyard.hub")

REVIEWS_AT_ONCE = 4  # in each pool
TURN_WAIT_S = 10
AFTER_A_WRONG_TOKEN_S = 1.0  # its turn lasts that much longer, so that strangers cannot flood a cluster through the hub
_NODE = "authentication.kubernetes.io/node-name"


class _User(Struct):
    username: str = ""
    extra: dict[str, list[str]] = {}


class _Verdict(Struct):
    authenticated: bool = False
    audiences: list[str] = []
    user: _User = msgspec.field(default_factory=_User)


class _Review(Struct):
    status: _Verdict


class Watchers:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._turns: dict[str, asyncio.Semaphore] = {}  # by pool
        self._links: dict[str, Link] = {}  # by server

    async def converse(self, socket: WebSocket, pool_id: str) -> None:
        act, link = Act(Action.CONNECT, ANONYMOUS, address_of(socket)), Link(socket, "")
        token = socket.headers.get("Authorization", "").removeprefix("Bearer ")
        with suppress(WebSocketDisconnect, TimeoutError):
            try:
                try:
                    pool, node = await self._recognise(act, pool_id, token)
                    trust(socket)
                finally:
                    await socket.accept()  # a stranger is told why, too
                await self._serve(socket, link, pool, node)
            except Refusal as refusal:
                await self._hub.refusals.record(act, str(refusal))
                await link.send(Refused(problem=refusal.problem, final=False))
            except msgspec.DecodeError as error:
                logger.warning("The watcher of %r sent a message that cannot be read: %s", act.target.name, error)
        if socket.client_state == socket.application_state == WebSocketState.CONNECTED:
            with suppress(WebSocketDisconnect):
                await socket.close()

    async def _recognise(self, act: Act, pool_id: str, token: str) -> tuple[LivePool, LiveNode]:
        pool = self._hub.service(Pools).find(pool_id)
        if pool is None or not token or (name := await self._node_of(pool, token)) is None:
            detail = "This is no watcher of a pool that the hub has; apply `gpuyard manifest watcher` again."
            raise Unauthenticated("unknown-watcher", detail)
        if (node := pool.node_named(name)) is None:
            raise _not_in(pool, name)
        act.about("server", node.id, node.name)
        return pool, node

    async def _node_of(self, pool: LivePool, token: str) -> str | None:
        audience = watcher.audience_of(pool.id)
        account = f"system:serviceaccount:{watcher.namespace_of(pool.namespace)}:{watcher.ACCOUNT}"
        turns = self._turns.setdefault(pool.id, asyncio.Semaphore(REVIEWS_AT_ONCE))
        try:
            async with asyncio.timeout(TURN_WAIT_S):
                await turns.acquire()
        except TimeoutError as error:
            raise TooOften("hub-busy", "Too many wrong tokens have come for this pool just now.") from error
        name = None
        try:
            body = {"spec": {"token": token, "audiences": [audience]}}
            verdict = (await pool.api.call("POST", path_of("tokenreviews"), body, _Review)).status
            if verdict.authenticated and audience in verdict.audiences and verdict.user.username == account:
                name = next(iter(verdict.user.extra.get(_NODE, [])), None)
        except ApiError as error:
            raise Conflict("cluster-unreachable", "The hub cannot ask the cluster who this watcher is.") from error
        finally:
            asyncio.get_running_loop().call_later(0 if name else AFTER_A_WRONG_TOKEN_S, turns.release)
        return name

    async def _serve(self, socket: WebSocket, link: Link, pool: LivePool, node: LiveNode) -> None:
        await allowance_of(self._hub, node).pace(0, is_new_link=True)
        hello = await self._receive(socket, node)
        if not isinstance(hello, Hello) or hello.protocol > VERSION:
            raise Conflict("hub-too-old", "This agent is newer than its hub; upgrade the hub first.")
        if former := self._links.get(node.id):  # its pod was replaced
            former.close()
        self._links[node.id] = link
        try:
            await link.send(Welcome(server_id=node.id, name=node.name))
            await race(self._listen(socket, pool, node), link.closed.wait())
        finally:
            if self._links.get(node.id) is link:
                del self._links[node.id]
                self._show(node, None)

    async def _listen(self, socket: WebSocket, pool: LivePool, node: LiveNode) -> None:
        while True:
            report = await self._receive(socket, node)
            if self._hub.fleet.find(node.id) is not node:
                raise _not_in(pool, node.name)
            if isinstance(report, Report):  # it has nothing else to tell
                devices = [gpu.uuid for gpu in report.gpus] + [m.uuid for gpu in report.gpus for m in gpu.mig_instances]
                allowance_of(self._hub, node).require_each("GPUs", devices)  # each gets a history
                self._show(node, replace(report, gpus=_with_pods(report.gpus, pool, node)))
                await self._tell_xids(node)

    async def _receive(self, socket: WebSocket, node: LiveNode) -> FromAgent:
        async with asyncio.timeout(SILENCE_LIMIT_S):
            data = await next_message(socket)
        await allowance_of(self._hub, node).pace(len(data))
        message: FromAgent = bounds.decode(data, FromAgent)
        if isinstance(message, Report):
            bounds.check(message)  # a small one too, since each GPU's processes are gone through for each of its slots
        return message

    def _show(self, node: LiveNode, report: Report | None) -> None:
        before = node.room, node.watched
        node.take_figures(report)
        if report and node.online:
            node.heard_at = now()
        if (node.room, node.watched) != before:
            self._hub.bus.publish([ROOM, Topic("servers")])

    async def _tell_xids(self, node: LiveNode) -> None:
        xids = untold_xids(node, report) if (report := node.report) else []
        if xids and allowance_of(self._hub, node).admits("notices", len(xids)):
            with suppress(StoreTrouble):  # the next report has them too
                await self._hub.store.write(lambda db: tell_xids(db, node, xids))


def _not_in(pool: LivePool, node_name: str) -> Conflict:
    return Conflict("not-in-the-pool", f"{node_name} is not one of the GPU nodes of the pool {pool.name}.")


def _with_pods(gpus: tuple[GpuReading, ...], pool: LivePool, node: LiveNode) -> tuple[GpuReading, ...]:
    """A UID says nothing of whose a pod is, so a process of someone else's goes by its namespace and pod."""
    tenants = pool.cluster.tenants.get(node.record.node_name or "", {}).values() if pool.cluster else ()
    pods: dict[str | None, str] = {container: title for each in tenants for container, title in each.containers}
    return tuple(
        replace(gpu, processes=tuple(replace(p, user=pods.get(p.container_id, p.user)) for p in gpu.processes))
        if gpu.processes and pods
        else gpu
        for gpu in gpus
    )
