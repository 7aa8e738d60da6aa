from typing import TypeVar

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute

from gpuyard.hub.auth.rights import Action, Actor

T = TypeVar("T")


def seen_by(actor: Actor, work: Select[T], owner_id: InstrumentedAttribute[str]) -> Select[T]:
    """People see their own work, and an admin everyone's."""
    return work if actor.may(Action.OVERSEE) else work.where(owner_id == actor.user_id)
