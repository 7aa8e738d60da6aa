"""A join token, with the lines that an admin pastes on a server."""

import shlex
from typing import NamedTuple
from urllib.parse import urlsplit

from sqlalchemy.orm import Session

from gpuyard.hub.agents.rules import add_join_token
from gpuyard.hub.agents.schemas import JoinTokenRequest, NewJoinToken
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.hubs.duties import role_of
from gpuyard.hub.installer import install_command
from gpuyard.hub.log.act import Act
from gpuyard.hub.state import Hub
from gpuyard.hub.store.roll import known_hubs
from gpuyard.protocol.join import JoinToken
from gpuyard.shared.loopback import is_loopback
from gpuyard.shared.ports import MAX_HUB_ADDRESSES


class _Way(NamedTuple):
    scheme: str
    is_loopback: bool


def _way(url: str) -> _Way:
    return _Way(urlsplit(url).scheme, is_loopback(urlsplit(url).hostname or ""))


def invite(db: Session, act: Act, hub: Hub, request: JoinTokenRequest, seen_at_url: str | None) -> NewJoinToken:
    url = hub.address.for_others(seen_at_url)
    authority = authority_for_others(hub) if seen_at_url else hub.authority  # its own children pass no proxy
    token = JoinToken.generate(authority.fingerprint if authority else None)
    row = add_join_token(db, act, token, request)
    flags = hub_flags(db, hub, seen_at_url)
    return NewJoinToken(
        id=row.id,
        uses_left=row.uses_left,
        created_at=row.created_at,
        expires_at=row.expires_at,
        token=str(token),
        hub_url=url,
        loopback_only=_way(url).is_loopback,
        url_given=bool(hub.address.options.url),
        install_command=install_command(url, str(token), authority.public_key_pin if authority else None, flags[2:]),
        agent_command=shlex.join(["gpuyard", "agent", *flags, "--token", str(token)]),
    )


def authority_for_others(hub: Hub) -> OwnAuthority | None:
    """A proxy that names its clients has ended TLS, with a certificate that the hub's authority never signed."""
    options = hub.address.options
    return None if options.url and options.trusted_proxy else hub.authority


def hub_flags(db: Session, hub: Hub, seen_at_url: str | None) -> list[str]:
    """Those by which an agent finds this hub and its standbys. The first two name this hub."""
    url = hub.address.for_others(seen_at_url)
    flags = [word for each in (url, *_standbys(db, hub, url)) for word in ("--hub", each)]
    return [*flags, "--plain-http"] if _way(url) == _Way("http", is_loopback=False) else flags


def _standbys(db: Session, hub: Hub, url: str) -> list[str]:
    """The addresses of those that whoever reaches `url` can reach in the same way."""
    if hub.candidate is None:
        return []
    others = (each for each in known_hubs(db.connection()) if each.id != hub.candidate.id)
    urls = {each.about.url for each in others if role_of(each) == "standby"}
    return sorted(each for each in urls - {url} if _way(each) == _way(url))[: MAX_HUB_ADDRESSES - 1]
