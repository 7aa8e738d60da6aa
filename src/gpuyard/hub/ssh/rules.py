"""Keeping keys, and finding the container that an SSH login names."""

from collections import Counter

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.ssh.keys import PublicKey
from gpuyard.hub.ssh.tables import SshKey
from gpuyard.hub.workloads.names import plain
from gpuyard.hub.workloads.rules import CONTAINERS, find, visible_to
from gpuyard.hub.workloads.tables import Workload
from gpuyard.shared.ssh import JUMP_USER

MAX_KEYS_OF_A_USER = 100


def add_key(db: Session, act: Act, key: PublicKey, name: str | None) -> SshKey:
    name, user_id = name or key.comment or key.algorithm, act.actor.user_id
    act.about("ssh-key", None, name, owner_id=user_id)
    if known := db.scalar(select(SshKey).where(SshKey.fingerprint == key.fingerprint)):
        if known.user_id == user_id:
            raise Conflict("key-exists", f"You have added that key already, as {known.name}.")
        raise Conflict("key-taken", "Another account has that key; make one for this account with `ssh-keygen`.")
    if (db.scalar(select(func.count()).where(SshKey.user_id == user_id)) or 0) >= MAX_KEYS_OF_A_USER:
        raise Conflict("too-many-keys", f"You have {MAX_KEYS_OF_A_USER} SSH keys; delete some first.")
    row = SshKey(user_id=user_id, name=name, algorithm=key.algorithm, fingerprint=key.fingerprint)
    db.add(row)
    db.flush()
    act.about("ssh-key", row.id, name, owner_id=user_id)
    act.detail = key.fingerprint
    return row


def delete_key(db: Session, act: Act, key_id: str) -> None:
    key = db.get(SshKey, key_id)
    if key is None or not act.actor.may_handle(key.user_id):
        raise NotFound("no-such-key", "You have no SSH key with that id.")
    act.about("ssh-key", key.id, key.name, owner_id=key.user_id)
    act.detail = key.fingerprint
    db.delete(key)


def delete_keys_of(db: Session, user_id: str) -> int:
    """The answer is how many there were."""
    keys = db.scalars(select(SshKey).where(SshKey.user_id == user_id)).all()
    for key in keys:
        db.delete(key)
    return len(keys)


def logins(db: Session, user_id: str | None) -> dict[str, str]:
    """By id: the name as a host name can have it, or the id where that would not tell containers apart."""
    aliases = {workload.id: plain(workload.name) for workload in _own(db, user_id)}
    counts = Counter([*aliases.values(), "", JUMP_USER])
    return {id: name if counts[name] == 1 else id for id, name in aliases.items()}


def find_by_login(db: Session, act: Act, login: str) -> Workload:
    """Another's container goes only by its id, so that an admin never lands in one by a slip."""
    if db.scalar(visible_to(act.actor).where(Workload.id == login)):
        return find(db, act, login)
    wanted = plain(login)
    act.about("container", None, wanted)
    named = [workload for workload in _own(db, act.actor.user_id) if wanted and plain(workload.name) == wanted]
    running = [workload for workload in named if workload.state == "running"]
    if len(running) > 1:
        ids = ", ".join(workload.id for workload in running[:5])
        raise Conflict("ambiguous-name", f"{len(running)} of your containers are named {wanted}; use an id: {ids}.")
    if not named:
        raise NotFound("no-such-container", f'{act.actor.name} has no container named "{wanted}".')
    return find(db, act, (running or named)[0].id)


def _own(db: Session, user_id: str | None) -> list[Workload]:
    own = select(Workload).where(Workload.owner_id == user_id, *CONTAINERS)
    return list(db.scalars(own.order_by(Workload.number.desc())))
