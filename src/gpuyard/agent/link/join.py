"""Swapping a join token for a place in the fleet."""

import asyncio
import hashlib
import secrets
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import aiohttp
import msgspec
from msgspec.structs import replace

from gpuyard.agent import folder
from gpuyard.agent.link.membership import Membership, hub_addresses, open_session, why_unreachable
from gpuyard.agent.settings import Settings
from gpuyard.errors import GpuyardError
from gpuyard.protocol.facts import HostFacts
from gpuyard.protocol.join import CA_PATH, JOIN_PATH, Joined, JoinRequest, JoinToken

MEMBERSHIP_FILE = "membership.json"
_PENDING_FILE = "joining.json"
_MAX_ANSWER_BYTES = 64 * 1024


class JoinFailed(GpuyardError):
    pass


class HubAway(JoinFailed):
    """No word came from the hub, which does not stop an agent that has joined before."""


class _ProblemDocument(msgspec.Struct):
    detail: str


async def ensure_joined(settings: Settings, host: HostFacts, *, insist: bool = False) -> Membership:
    stored = folder.read(settings.data / MEMBERSHIP_FILE, Membership)
    token = JoinToken.parse(settings.token) if settings.token else None
    hubs = stored.hubs if stored else ()
    if settings.hub and settings.hub.rstrip("/") != ",".join(hubs):
        hubs = hub_addresses(settings.hub, plain_http=settings.plain_http)
    # The same token again must not undo a deletion, though it may have uses left.
    if stored and (token is None or _sha256(token) == stored.token_sha256):
        moved = replace(stored, hubs=hubs)
        return await _at_any(hubs, partial(_move, settings, moved)) if insist and moved != stored else moved
    if not hubs or token is None:
        raise JoinFailed(
            f"No agent has joined a hub from {settings.data}; "
            "give --hub and --token, as Add server on the Server page shows them."
        )
    try:
        return await _at_any(hubs, partial(_join, settings, hubs, token, host, stored))
    except HubAway:
        if stored is None or insist:
            raise
        return replace(stored, hubs=hubs)


async def _at_any(hubs: tuple[str, ...], attempt: Callable[[str], Awaitable[Membership]]) -> Membership:
    whys = []
    for hub in hubs:
        try:
            return await attempt(hub)
        except HubAway as error:
            whys.append(str(error))
    raise HubAway(" ".join(dict.fromkeys(whys)))


async def _move(settings: Settings, membership: Membership, hub: str) -> Membership:
    try:
        async with membership.session() as session, session.get(f"{hub}/healthz", raise_for_status=True):
            pass
    except (aiohttp.ClientError, TimeoutError) as error:
        raise _away(hub, error) from error
    await asyncio.to_thread(folder.write, settings.data / MEMBERSHIP_FILE, membership)
    return membership


def _away(hub: str, error: Exception) -> HubAway:
    return HubAway(f"The hub at {hub} cannot be reached: {why_unreachable(error)}.")


async def _join(
    settings: Settings, hubs: tuple[str, ...], token: JoinToken, host: HostFacts, stored: Membership | None, hub: str
) -> Membership:
    pending_path = settings.data / _PENDING_FILE
    # A hub answers a credential that it knows with the same server, and spends no token. A copied disk needs its own.
    earlier = (m for m in (stored, folder.read(pending_path, Membership)) if m and m.machine_id == host.machine_id)
    credential = next((membership.credential for membership in earlier), secrets.token_urlsafe(32))
    try:
        membership = Membership(
            hubs=hubs,
            credential=credential,
            ca_pem=await _fetch_ca(hub, token.ca_fingerprint),
            token_sha256=_sha256(token),
            machine_id=host.machine_id,
        )
        await asyncio.to_thread(folder.write, pending_path, membership)
        name = settings.name or host.hostname
        request = JoinRequest(token=str(token), credential=credential, name=name, machine_id=host.machine_id)
        async with membership.session() as session:
            status, body = await _ask(session, "POST", hub + JOIN_PATH, json=msgspec.to_builtins(request))
    except (aiohttp.ClientError, TimeoutError) as error:
        raise _away(hub, error) from error
    try:
        if status >= 400:
            raise (JoinFailed if status < 500 else HubAway)(msgspec.json.decode(body, type=_ProblemDocument).detail)
        msgspec.json.decode(body, type=Joined)
    except msgspec.DecodeError as error:
        raise HubAway(f"{hub} does not answer as a gpuyard hub (HTTP status {status}); check --hub.") from error
    await asyncio.to_thread(folder.write, settings.data / MEMBERSHIP_FILE, membership)
    pending_path.unlink()
    return membership


async def _fetch_ca(hub: str, fingerprint: str | None) -> str | None:
    if fingerprint is None or not hub.startswith("https:"):
        return None
    # Nothing can be verified yet, and nothing secret is sent: the fingerprint vouches for the answer.
    async with open_session([hub], trust=False) as session:
        _, body = await _ask(session, "GET", hub + CA_PATH)
    try:
        der = ssl.PEM_cert_to_DER_cert(body.decode("ascii"))
    except ValueError:
        der = b""
    if hashlib.sha256(der).hexdigest() != fingerprint:
        raise HubAway(f"{hub} is not the hub that made this join token: its certificate has another fingerprint.")
    return ssl.DER_cert_to_PEM_cert(der)


async def _ask(session: aiohttp.ClientSession, method: str, url: str, **options: Any) -> tuple[int, bytes]:
    async with session.request(method, url, allow_redirects=False, **options) as response:
        try:
            return response.status, await response.content.readexactly(_MAX_ANSWER_BYTES)
        except asyncio.IncompleteReadError as whole:
            return response.status, whole.partial


def _sha256(token: JoinToken) -> str:
    return hashlib.sha256(token.secret.encode()).hexdigest()
