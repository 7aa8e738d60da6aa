"""Gets an own image to a server: from the registry where it was pushed to one, or else from a server that has it."""

import asyncio
import random
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.messages import job
from gpuyard.hub.builds.rules import WORKING
from gpuyard.hub.builds.settings import login_to
from gpuyard.hub.builds.tables import Build
from gpuyard.hub.errors import Conflict
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.needs import wake_one_of
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Attempt
from gpuyard.protocol.builds import BuildHeldUp, PullBuild, ReceiveBuild, SendBuild, build_id_of
from gpuyard.protocol.facts import Problem

TRANSFER_TIMEOUT_S = 6 * 3600
RETRY_S = (1, 2, 5, 10, 30, 60)
_TELL_TIMEOUT_S = 10
_SETTLE_S = 5  # for the server to say that it waits no longer
_FRESH = timedelta(seconds=30)  # its server's inventory may not list it yet
_LASTING = ("image-differs", "wrong-platform", "image-lost")


def builds_in_use(db: Session, server_id: str | None = None) -> set[str]:
    """Those that work which has yet to start, or a build, needs."""
    attempts, working = select(Attempt).where(Attempt.ended_at.is_(None), Attempt.started_at.is_(None)), WORKING
    if server_id:
        attempts, working = attempts.where(Attempt.server_id == server_id), working.where(Build.server_id == server_id)
    ids = {build_id_of(attempt.spec.image) or "" for attempt in db.scalars(attempts)}
    return ids.union(*(build.base_ids for build in db.scalars(working)))


async def supply(hub: Hub, server: LiveServer, build_id: str) -> None:
    """For an image that the server awaits. It is tried again until this is cancelled."""
    failures, failed_ids = 0, set[str]()
    while True:
        # A server gets only what was placed on it, so that one bad server cannot collect everyone's images.
        build = await hub.store.read(
            lambda db: db.get(Build, build_id) if build_id in builds_in_use(db, server.id) else None
        )
        try:
            if build:
                await carry(hub, server, build, failed_ids)
            await asyncio.sleep(_SETTLE_S)
        except Conflict as refusal:
            waits = refusal.code == "holders-offline"
            final = refusal.code in _LASTING or (not waits and failures == len(RETRY_S))
            detail = str(refusal) if final or waits else f"{refusal} It is tried again."
            news = BuildHeldUp(build_id=build_id, problem=Problem(code=refusal.code, detail=detail), final=final)
            with suppress(Conflict):
                await server.require_link().call(news, type(None), _TELL_TIMEOUT_S)
            await asyncio.sleep(RETRY_S[0 if waits or final else failures])
            failures = 0 if final else failures + (not waits)


async def carry(hub: Hub, target: LiveServer, build: Build, failed_ids: set[str]) -> None:
    """One try. Raises Conflict. `failed_ids` gathers the sources that failed, as any server can claim to have it."""
    content_id = build.content_id or ""
    _require_same_processor(target, hub.fleet.find(build.server_id))
    holders = [server for server in map(hub.fleet.find, build.holder_ids) if server and server is not target]
    online = [server for server in holders if server.online and server.inventory and server.inventory.docker]
    if repository := build.pushed_to:
        try:
            login = await hub.store.read(lambda db: login_to(db, hub.vault, repository))
            pull = PullBuild(build_id=build.id, content_id=content_id, repository=repository, login=login)
            return await target.require_link().call(pull, type(None), TRANSFER_TIMEOUT_S)
        except Conflict:
            if not holders:
                raise
    if not holders and now() - (build.ended_at or now()) > _FRESH:
        raise Conflict("image-lost", "No server has this image any more; save or build it again.")
    if not online:
        # Only for work: copies that are merely kept in stock would wake their holders for ever.
        if await hub.store.read(lambda db: build.id in builds_in_use(db, target.id)):
            wake_one_of(hub, holders)
        names = ", ".join(sorted(server.name for server in holders)) or "the server that made it"
        raise Conflict("holders-offline", f"Its image is only on {names}, and comes once Docker there is online.")
    untried = [server for server in online if server.id not in failed_ids]
    failed_ids.add((source := random.choice(untried or online)).id)
    sending = job(source.id, SendBuild(build_id=build.id))
    receiving = job(target.id, ReceiveBuild(build_id=build.id, content_id=content_id, size_bytes=build.size_bytes))
    try:
        async with asyncio.timeout(TRANSFER_TIMEOUT_S):
            await hub.service(GatewayProcess).bridge(sending, receiving, type(None), lambda _: None)
    except TimeoutError as error:
        raise Conflict("server-slow", f"Its image took too long to come from {source.name}.") from error
    except Conflict as refusal:
        code = "source-failed" if len(untried) > 1 else refusal.code  # one source's failure must not be final
        raise Conflict(code, f"Its image did not come from {source.name}: {refusal}") from refusal
    return None


def _require_same_processor(target: LiveServer, maker: LiveServer | None) -> None:
    here, there = target.record.host, maker.record.host if maker else None
    if here and there and here.architecture and there.architecture and here.architecture != there.architecture:
        detail = f"Its image was made for {there.architecture}, and {target.name} is {here.architecture}."
        raise Conflict("wrong-platform", detail)
