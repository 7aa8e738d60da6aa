"""A user as the servers' file systems know them."""

from collections.abc import Iterator
from itertools import chain

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.tables import Restore
from gpuyard.hub.errors import Conflict
from gpuyard.hub.folders.paths import require_no_nesting
from gpuyard.hub.folders.tables import PATHS
from gpuyard.hub.homes.places import move_of
from gpuyard.hub.homes.sizes import judge
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.notices.rules import tell_user
from gpuyard.hub.store.statements import announce
from gpuyard.hub.users.schemas import Account
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.states import HOLDING
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem

# Above the hosts' own accounts and below systemd's reserved ranges, so that a container's user is nobody on the host.
OWN_UIDS = range(50_000, 60_000)
MORE_UIDS = range(70_000, 100_000)  # the same, above those ranges and below the subordinate UIDs
MAX_USERS = len(OWN_UIDS) + len(MORE_UIDS)


def free_uids(db: Session) -> Iterator[int]:
    """A site's own UIDs, which can be huge, do not move them."""
    highest = db.scalar(select(func.max(User.uid)).where(User.uid.between(OWN_UIDS[0], OWN_UIDS[-1])))
    # Users who were added after a backup have files, though a hub that was restored from it has no row of theirs.
    first = max(highest + 1 if highest else OWN_UIDS[0], db.scalar(select(Restore.first_free_uid)) or 0)
    taken = set(db.scalars(select(User.uid).where(User.uid >= first)))
    yield from (uid for uid in chain(range(first, OWN_UIDS.stop), MORE_UIDS) if uid >= first and uid not in taken)
    raise Conflict("too-many-users", f"A hub has UIDs for {MAX_USERS:,} users, and none is left.")


def has_rights_on_servers(user: User) -> bool:
    """Beyond those that every new account has."""
    has_site_uid = user.uid not in OWN_UIDS and user.uid not in MORE_UIDS
    return bool(user.may_be_root or user.home_path or user.groups or user.gid or has_site_uid)


def set_account(db: Session, user: User, account: Account) -> dict[str, object]:
    """Answers what it changed."""
    wanted = account.model_dump(include=set(Account.model_fields), exclude_none=True)
    wanted |= account.model_dump(include={"quota_gib", "quota_gpus"}, exclude_unset=True)
    wanted |= {"groups": tuple(sorted(set(account.groups))) or None} if account.groups is not None else {}
    wanted |= {"home_path": None} if account.home_path == "" else {}
    wanted |= {"gid": None} if account.gid == wanted.get("uid", user.uid) else {}
    changes = {field: value for field, value in wanted.items() if value != getattr(user, field)}
    home = db.get(Home, user.id)
    work = db.scalars(select(Workload).where(Workload.owner_id == user.id, Workload.deleted_at.is_(None))).all()
    if "uid" in changes:
        if holder := db.scalar(select(User.username).where(User.uid == account.uid)):
            raise Conflict("uid-taken", f"{holder} has the UID {account.uid} already.")
        if kept := next((workload for workload in work if workload.attempt), None):
            raise Conflict("uid-in-use", f"{kept.name} has files under the old UID; delete their containers first.")
        if home and home.made and not (user.home_path or "home_path" in changes):
            detail = f"The home of {user.username} has files under the UID {user.uid}; set an existing home's path too."
            raise Conflict("uid-in-use", detail)
    for workload in (workload for workload in work if workload.state in HOLDING):
        if "home_path" in changes and workload.wish.home:
            raise Conflict("home-in-use", f"{workload.name} uses the present home; stop it first.")
        if changes.get("may_be_root") is False and workload.wish.root:
            raise Conflict("root-in-use", f"{workload.name} runs as root; stop it first.")
    if "home_path" in changes:
        _leave_home(db, user, home, account.home_path)
    for field, value in changes.items():
        setattr(user, field, value)
    if user.home_path and "home_path" in changes:
        announce(db, PATHS)  # not at each change to a user, since it wakes every agent's link
        require_no_nesting(db, user.home_path)
    judge(db, user)
    return changes


def _leave_home(db: Session, user: User, home: Home | None, path: str | None) -> None:
    if path and (holder := db.scalar(select(User.username).where(User.home_path == path))):
        raise Conflict("home-taken", f"{path} is the home of {holder}.")
    if move_of(db, user.id):
        raise Conflict("home-moving", "The home is being moved; try again once it is there.")
    if home is None:
        return
    if home.made and not user.home_path:
        before = f"Your home is now {path}. The files of the earlier one are kept, and an admin can get them for you."
        tell_user(db, user.id, Problem(code="home-replaced", detail=before))
    db.delete(home)
