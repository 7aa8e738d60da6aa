"""Adds the file's new users by the thousand. `add_user`, with its queries for each, would hold up every other write."""

from pathlib import PurePosixPath
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action
from gpuyard.hub.folders.paths import paths_to_look_for
from gpuyard.hub.folders.tables import PATHS
from gpuyard.hub.log.act import Act
from gpuyard.hub.store.base import new_id
from gpuyard.hub.store.statements import announce
from gpuyard.hub.users.accounts import free_uids
from gpuyard.hub.users.schemas import Account
from gpuyard.hub.users.tables import User


class Newcomers:
    """Those with a UID of their own must come first."""

    def __init__(self, db: Session) -> None:
        self._db = db
        self._free_uids = free_uids(db)
        self._uids = set(db.scalars(select(User.uid)))
        self._paths = set(paths_to_look_for(db))
        self._above_paths = {above for path in self._paths for above in _above(path)}

    def add(self, whole: Act, values: dict[str, Any]) -> bool:
        """False for one that may clash with another, which is left to `add_user` and its refusals."""
        home = values["home_path"]
        if values["uid"] in self._uids:
            return False
        if home:
            if home in self._above_paths or not self._paths.isdisjoint([home, *_above(home)]):
                return False
            self._paths.add(home)
            self._above_paths.update(_above(home))
            announce(self._db, PATHS)
        uid = values["uid"] or next(self._free_uids)
        self._uids.add(uid)
        given = values | {"groups": tuple(sorted(set(values["groups"] or ()))) or None}
        given = {name: value for name, value in given.items() if value not in (None, "")}
        if given.get("gid") == uid:
            del given["gid"]
        user = User(**given | {"uid": uid}, id=new_id(), added_by_id=whole.actor.user_id)
        self._db.add(user)
        act = Act(Action.CREATE_USER, whole.actor, whole.address)
        act.target = user.target
        account = "".join(f"; {name}: {given[name]}" for name in Account.model_fields if given.get(name))
        act.record(self._db, "ok", f"Role: {user.role}{account}.")
        return True


def _above(path: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(path).parents]
