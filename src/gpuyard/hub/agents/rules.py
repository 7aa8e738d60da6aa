"""Who may be a server: join tokens, joining, and an agent's credential."""

from datetime import datetime, timedelta

from sqlalchemy import Row, bindparam, select
from sqlalchemy.orm import Session

from gpuyard.hub.agents import tables
from gpuyard.hub.agents.schemas import Joined, JoinRequest, JoinTokenRequest
from gpuyard.hub.auth.secrets import digest
from gpuyard.hub.errors import Conflict, NotFound, Unauthenticated
from gpuyard.hub.log.act import Act
from gpuyard.hub.servers.rules import add_server
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.base import now
from gpuyard.protocol.join import JoinToken, MalformedJoinToken

_GET_ANOTHER = "get a new one from Add server on the Server page"
_HOLDER = select(Server.id, Server.name, Server.machine_id, Server.deleted_at).where(
    Server.credential_digest == bindparam("digest")
)
Holder = Row[str, str, str | None, datetime | None]


class Cloned(Conflict):
    def __init__(self, name: str) -> None:
        super().__init__(
            "cloned-agent",
            f"This agent's data folder is a copy of the one on {name}; delete the copy and join with a new token.",
        )


def add_join_token(db: Session, act: Act, token: JoinToken, request: JoinTokenRequest) -> tables.JoinToken:
    expires_at = now() + timedelta(seconds=request.expires_in_s)
    row = tables.JoinToken(digest=digest(token.secret), uses_left=request.uses, expires_at=expires_at)
    db.add(row)
    db.flush()
    act.about("join-token", row.id, row.id)
    act.detail = f"Uses: {request.uses}."
    return row


def revoke_join_token(db: Session, act: Act, token_id: str) -> None:
    row = db.get(tables.JoinToken, token_id)
    if row is None:
        raise NotFound("no-such-join-token", "There is no join token with that id.")
    act.about("join-token", row.id, row.id)
    db.delete(row)


def join(db: Session, act: Act, request: JoinRequest) -> Joined:
    act.about("server", None, request.name)
    server = _holder(db, request.credential)
    if server and not server.deleted_at:  # it asks again, as after a lost answer: nothing changes
        require_same_machine(server, request.machine_id)
        return Joined(server_id=server.id, name=server.name)

    def add(db: Session) -> Joined:
        act.detail = f"With join token {_spend(db, request.token).id}."
        # A deleted server gets its old row back, and with it the containers that it still has.
        new = db.get_one(Server, server.id) if server else Server(credential_digest=digest(request.credential))
        add_server(db, new, request.name, request.machine_id)
        act.about("server", new.id, new.name)
        return Joined(server_id=new.id, name=new.name)

    return act.carry_out(db, add)


def recognise(db: Session, act: Act, credential: str) -> Holder:
    server = _holder(db, credential)
    if server is None:
        raise Unauthenticated("unknown-agent", "The hub does not know this agent; give it a new join token.")
    act.about("server", server.id, server.name)
    if server.deleted_at:
        raise deleted(server.name)
    return server


def deleted(name: str) -> Unauthenticated:
    return Unauthenticated(
        "server-deleted", f"{name} was deleted from the hub; to add it again, give a new join token."
    )


def require_same_machine(server: Holder, machine_id: str | None) -> None:
    if server.machine_id and machine_id and machine_id != server.machine_id:
        raise Cloned(server.name)


def _holder(db: Session, credential: str) -> Holder | None:
    return db.connection().execute(_HOLDER, {"digest": digest(credential)}).first()


def _spend(db: Session, text: str) -> tables.JoinToken:
    try:
        secret = JoinToken.parse(text).secret
    except MalformedJoinToken as error:
        raise Unauthenticated("wrong-join-token", str(error)) from error
    token = db.scalar(select(tables.JoinToken).where(tables.JoinToken.digest == digest(secret)))
    if token is None:
        raise Unauthenticated("wrong-join-token", f"The join token is wrong or was revoked; {_GET_ANOTHER}.")
    if token.uses_left == 0:
        raise Unauthenticated("spent-join-token", f"The join token has already been used; {_GET_ANOTHER}.")
    if token.expires_at < now():
        raise Unauthenticated("expired-join-token", f"The join token has expired; {_GET_ANOTHER}.")
    token.uses_left -= 1
    return token
