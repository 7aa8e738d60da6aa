"""A join token, with the lines that an admin pastes on a server."""

import shlex
from urllib.parse import urlsplit

from sqlalchemy.orm import Session

from gpuyard.hub.agents.rules import add_join_token
from gpuyard.hub.agents.schemas import JoinTokenRequest, NewJoinToken
from gpuyard.hub.installer import install_command
from gpuyard.hub.log.act import Act
from gpuyard.hub.state import Hub
from gpuyard.protocol.join import JoinToken
from gpuyard.shared.loopback import is_loopback


def invite(db: Session, act: Act, hub: Hub, request: JoinTokenRequest, seen_at_url: str | None) -> NewJoinToken:
    url = hub.address.for_others(seen_at_url)
    parts = urlsplit(url)
    local = is_loopback(parts.hostname or "")
    authority = hub.authority
    token = JoinToken.generate(authority.fingerprint if authority else None)
    row = add_join_token(db, act, token, request)
    plain = ["--plain-http"] if parts.scheme == "http" and not local else []
    return NewJoinToken(
        id=row.id,
        uses_left=row.uses_left,
        created_at=row.created_at,
        expires_at=row.expires_at,
        token=str(token),
        hub_url=url,
        loopback_only=local,
        url_given=bool(hub.address.options.url),
        install_command=install_command(url, str(token), authority.public_key_pin if authority else None),
        agent_command=shlex.join(["gpuyard", "agent", "--hub", url, "--token", str(token), *plain]),
    )
