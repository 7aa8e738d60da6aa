"""Answers the gateway's SSH server."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.ssh.messages import Admit, Entry, WhoseKey
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict, Refusal, Unauthenticated
from gpuyard.hub.gateway.tickets import Tickets
from gpuyard.hub.log.act import Act
from gpuyard.hub.ssh.rules import find_by_login
from gpuyard.hub.ssh.tables import SshKey
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.hub.terminals.rules import require_still_in
from gpuyard.hub.workloads.states import DOWN

_DELETED = ("key-deleted", "Your SSH key was deleted from gpuyard.")


async def whose_key(hub: Hub, question: WhoseKey) -> str:
    key = await hub.store.read(lambda db: _usable(db, question.fingerprint))
    return key.user_id if key else ""


async def admit(hub: Hub, question: Admit) -> str:
    key = await hub.store.read(lambda db: _usable(db, question.fingerprint))
    if key is None:
        raise Unauthenticated(*_DELETED)
    act = Act(Action.ENTER_CONTAINER, key.user.actor, question.address)

    def enter(db: Session, login: str) -> Entry:
        workload = find_by_login(db, act, login)
        if workload.state != "running" or workload.assigned_server_id is None:
            advice = "; start it first" if workload.state in DOWN else f": it is {workload.state}"
            raise Conflict("not-running", f"{workload.name} is not running{advice}.")
        _kept(db, key.id).used_at = now()
        act.detail = f"SSH, with the key {key.name}."
        return Entry(workload.id, workload.assigned_server_id)

    entry, login = Entry(), question.login
    if login is not None:
        try:
            entry = await hub.store.write(lambda db: act.carry_out(db, lambda db: enter(db, login)))
        except Refusal as refusal:
            await hub.refusals.record(act, str(refusal))
            raise

    def check(db: Session, actor: Actor) -> None:
        _kept(db, key.id)
        if entry.workload_id:
            require_still_in(db, actor, entry.workload_id)

    topics = [Topic("ssh-key", key.id), Topic("workload", entry.workload_id)]
    return hub.service(Tickets).issue(act.actor, entry, check, topics)


def _usable(db: Session, fingerprint: str) -> SshKey | None:
    key = db.scalar(select(SshKey).where(SshKey.fingerprint == fingerprint))
    return key if key and not key.user.disabled else None


def _kept(db: Session, key_id: str) -> SshKey:
    key = db.get(SshKey, key_id)
    if key is None:
        raise Unauthenticated(*_DELETED)
    return key
