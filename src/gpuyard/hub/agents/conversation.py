"""One agent's connection, from its credential to its end."""

import asyncio
import logging
from contextlib import suppress

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from gpuyard.hub.agents import clones, rules
from gpuyard.hub.agents.intake import Intake
from gpuyard.hub.agents.listener import Listener
from gpuyard.hub.api.call import address_of
from gpuyard.hub.api.sockets import next_message, trust
from gpuyard.hub.auth.rights import ANONYMOUS, Action
from gpuyard.hub.backups.hold import Hold
from gpuyard.hub.errors import Conflict, DatabaseAway, Refusal, StoreTrouble
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act
from gpuyard.hub.network.rules import RULES, SiteRules
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.workloads.orders import SHARED_TOPICS, OrderBook
from gpuyard.protocol.bounds import decode
from gpuyard.protocol.link import REPORT_INTERVAL_S, SILENCE_LIMIT_S, VERSION, Hello, Refused, Welcome
from gpuyard.shared.race import race

logger = logging.getLogger("gpuyard.hub")
# An unknown agent keeps trying: a hub that was started on the wrong data folder must not end the whole fleet.
FINAL = ("server-deleted", "cloned-agent")
CLONE_PROBE_S = 3 * REPORT_INTERVAL_S


async def converse(hub: Hub, socket: WebSocket) -> None:
    act = Act(Action.CONNECT, ANONYMOUS, address_of(socket))
    credential = socket.headers.get("Authorization", "").removeprefix("Bearer ")
    socket.scope["headers"].clear()  # or they would stay for as long as the link
    with suppress(WebSocketDisconnect, TimeoutError, DatabaseAway):
        try:
            try:
                row = await hub.store.read(lambda db: rules.recognise(db, act, credential))
                trust(socket)
            finally:
                await socket.accept()  # a stranger is told why, too
            async with asyncio.timeout(SILENCE_LIMIT_S):
                hello: Hello = decode(await next_message(socket), Hello)
            if hello.protocol > VERSION:
                raise Conflict("hub-too-old", "This agent is newer than its hub; upgrade the hub first.")
            rules.require_same_machine(row, hello.host.machine_id)
            await _serve(hub, socket, hub.fleet.get(row.id), hello)
        except Refusal as refusal:
            await hub.refusals.record(act, str(refusal))
            if refusal.code in ("unknown-agent", "server-deleted"):
                await hub.service(Hold).notice_stranger(credential, act.address, refusal.code == "server-deleted")
            if isinstance(refusal, rules.Cloned):
                with suppress(StoreTrouble):
                    await hub.store.write_shared(lambda db: clones.tell_admins(db, act))
            await Link(socket, "").send(Refused(problem=refusal.problem, final=refusal.code in FINAL))
        except msgspec.DecodeError as error:
            logger.warning("The agent of %r sent a message that cannot be read: %s", act.target.name, error)
    if socket.client_state == socket.application_state == WebSocketState.CONNECTED:
        with suppress(WebSocketDisconnect):
            await socket.close()


async def _serve(hub: Hub, socket: WebSocket, server: LiveServer, hello: Hello) -> None:
    while server.link:
        await _displace(server, server.link, hello)
    link = server.link = Link(socket, hello.instance_id, hub.store.leading)
    intake = Intake(hub, server, hello)
    why = "Its connection closed."
    try:
        await intake.allowance.pace(len(msgspec.json.encode(hello)), is_new_link=True)
        await link.send(Welcome(server_id=server.id, name=server.name))
        listener = Listener(socket, link, intake)
        orders = _give_orders(hub, server, link, intake)
        await race(listener.read(), listener.take(), orders, link.closed.wait())
    except TimeoutError:
        why = f"It was silent for {SILENCE_LIMIT_S:g} s."
        raise
    except msgspec.DecodeError as error:
        why = f"Its agent sent a message that cannot be read: {error}."
        raise
    except Refusal as refusal:
        why = str(refusal)
        raise
    finally:
        link.close()
        server.link = None
        link.released.set()
        await intake.end(why)


async def _displace(server: LiveServer, old: Link, hello: Hello) -> None:
    """A restarted agent can find its last connection still open. A clone finds one that still answers."""
    if old.instance_id != hello.instance_id and await old.answers(CLONE_PROBE_S):
        raise rules.Cloned(server.name)
    old.close()
    await old.released.wait()


async def _give_orders(hub: Hub, server: LiveServer, link: Link, intake: Intake) -> None:
    await intake.has_statuses.wait()
    await hub.service(Hold).ask(server, link, intake.follow_adopted)
    site = hub.service(SiteRules)
    await site.known.wait()
    given = given_rules = None
    book, own = OrderBook(hub, server.id), {Topic("server", server.id), Topic("orders", server.id)}
    with hub.bus.watching(*own, *SHARED_TOPICS, RULES) as changed:
        while hub.fleet.find(server.id):
            try:
                if (rules_now := site.rules) != given_rules:
                    await link.send(rules_now)
                    given_rules = rules_now
                if (orders := await hub.store.read(book.read)) != given:
                    await link.send(orders)
                    given = orders
            except DatabaseAway:  # the server is not at fault, and keeps its link
                await asyncio.sleep(REPORT_INTERVAL_S)
                continue
            if not own.issuperset(await changed.wait()):
                book.forget()
    raise rules.deleted(server.name)
