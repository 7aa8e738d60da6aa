"""Tokens for the hub's own child processes, which whoever started the hub has the right to."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.agents.invitation import invite
from gpuyard.hub.agents.schemas import JoinTokenRequest
from gpuyard.hub.auth.rights import SYSTEM, Action
from gpuyard.hub.auth.rules import issue
from gpuyard.hub.log.act import Act
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User

JOIN_WITHIN_S = 300


async def join_token(hub: Hub, uses: int) -> str:
    act, request = Act(Action.CREATE_JOIN_TOKEN, SYSTEM), JoinTokenRequest(uses=uses, expires_in_s=JOIN_WITHIN_S)
    return await hub.store.write(lambda db: act.carry_out(db, lambda db: invite(db, act, hub, request, None).token))


async def admin_token(hub: Hub) -> str:
    act = Act(Action.SIGN_IN, SYSTEM)

    def sign_in(db: Session) -> str:
        admin = db.scalars(select(User).where(User.role == "admin", ~User.disabled).order_by(User.uid).limit(1)).one()
        act.target = admin.target
        return issue(db, admin.id).token

    return await hub.store.write(lambda db: act.carry_out(db, sign_in))
