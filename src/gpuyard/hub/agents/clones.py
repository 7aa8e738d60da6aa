"""A refused clone exits, and its machine just stays missing. So admins are told, besides the log's entry."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.rules import add_among_few
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.users.tables import User

CODE = "cloned-agent"


def tell_admins(db: Session, act: Act) -> None:
    """Once for each server, until they dismiss it."""
    name = act.target.name
    detail = (
        f"An agent at {act.address} was refused, as its data folder is a copy of the one on {name}. Delete the copy, "
        "and join that machine with a new token."
    )
    told = exists().where(Notice.user_id == User.id, Notice.code == CODE, Notice.title == name)
    admin_ids = db.scalars(select(User.id).where(User.role == "admin", ~User.disabled, ~told))
    add_among_few(db, *(Notice(user_id=id_, title=name, code=CODE, detail=detail) for id_ in admin_ids))
