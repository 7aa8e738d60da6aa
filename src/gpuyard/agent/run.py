"""The entry point: join if need be, then stay linked to the hub."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress

import aiohttp

from gpuyard.agent import folder
from gpuyard.agent.edges import Edges, Host
from gpuyard.agent.homes.homes import Homes
from gpuyard.agent.link.dialler import Dialler, Link, LinkDown, NotYet
from gpuyard.agent.link.join import MEMBERSHIP_FILE, ensure_joined
from gpuyard.agent.link.membership import Membership
from gpuyard.agent.parts import Parts
from gpuyard.agent.server import Server
from gpuyard.agent.settings import Settings
from gpuyard.agent.workloads.journal import Journal
from gpuyard.errors import GpuyardError
from gpuyard.protocol.link import Welcome

FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 4.0
RETRY_WHEN_REFUSED_S = 60.0

log = logging.getLogger("gpuyard.agent")


async def join(settings: Settings, host: Host) -> Membership:
    """Join if need be, and no more. With no link to follow, a new address or token must work now."""
    with folder.locked(settings.data):
        return await ensure_joined(settings, host.facts(), insist=True)


async def run_agent(settings: Settings, edges: Edges, on_online: Callable[[Welcome], None] | None = None) -> None:
    """Run until cancelled, which closes the edges and touches no container. Raises GpuyardError."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(edges.engine.close)
        stack.push_async_callback(edges.gpus.close)
        stack.enter_context(folder.locked(settings.data))
        membership = await ensure_joined(settings, edges.host.facts())
        journal = await asyncio.to_thread(Journal, settings.data)
        homes = await asyncio.to_thread(Homes, settings, edges.host.facts().simulated)
        session = await stack.enter_async_context(membership.session(edges.connector))

        async def converse(link: Link, welcome: Welcome) -> None:
            await _remember_address(settings, membership)
            if on_online:
                on_online(welcome)
            await server.converse(link)

        try:
            async with asyncio.TaskGroup() as tasks:
                parts = Parts(edges, journal, homes, tasks, settings.data, membership.hubs[0], session)
                stack.callback(parts.gpus.cancel)
                server = Server(parts)
                await stay_linked(Dialler(edges.host), session, lambda: membership, converse)
        except* GpuyardError as errors:
            failure = errors.exceptions[0]
        raise failure


async def stay_linked(
    dialler: Dialler,
    session: aiohttp.ClientSession,
    identify: Callable[[], Membership],
    converse: Callable[[Link, Welcome], Awaitable[None]],
) -> None:
    delay_s, complaint = FIRST_RETRY_S, None
    while True:
        dialled_at, membership = time.monotonic(), identify()
        try:
            async with dialler.dial(session, membership) as (link, welcome):
                complaint = None
                log.info("Online as %s at %s.", welcome.name, link.hub)
                await converse(link, welcome)
        except LinkDown as error:
            if str(error) != complaint:
                hubs = ",".join(membership.hubs)
                log.warning("No link to the hub at %s: %s. Trying again.", hubs, str(error).rstrip("."))
            complaint = str(error)
            if isinstance(error, NotYet):  # each refusal is an entry in the hub's log
                await asyncio.sleep(RETRY_WHEN_REFUSED_S)
        lasted = time.monotonic() - dialled_at > LONGEST_RETRY_S
        delay_s = FIRST_RETRY_S if lasted else min(2 * delay_s, LONGEST_RETRY_S)
        await asyncio.sleep(random.uniform(delay_s / 4, delay_s))


async def _remember_address(settings: Settings, membership: Membership) -> None:
    """A hub's new address is stored only once it has worked, so that a typing mistake loses nothing."""
    path = settings.data / MEMBERSHIP_FILE
    with suppress(folder.FolderError):
        if folder.read(path, Membership) != membership:
            await asyncio.to_thread(folder.write, path, membership)
