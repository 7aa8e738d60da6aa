from typing import Annotated

from fastapi import WebSocket
from sqlalchemy import select

from gpuyard.hub.agents import rules, tables
from gpuyard.hub.agents.conversation import converse
from gpuyard.hub.agents.invitation import invite
from gpuyard.hub.agents.schemas import Joined, JoinRequest, JoinToken, JoinTokenRequest, NewJoinToken
from gpuyard.hub.api.call import Call, hub_of, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.store.base import now

router = api_router("joining")


@router.post("/join-tokens", status_code=201)
async def create_join_token(
    call: Annotated[Call, taking(Action.CREATE_JOIN_TOKEN)], body: JoinTokenRequest | None = None
) -> NewJoinToken:
    request, url = body or JoinTokenRequest(), str(call.request.base_url)
    return await call.create(NewJoinToken, lambda db: invite(db, call.act, call.hub, request, url))


@router.get("/join-tokens")
async def list_join_tokens(paging: Paged, call: Annotated[Call, taking(Action.LIST_JOIN_TOKENS)]) -> Page[JoinToken]:
    """Those that can still be used."""
    token = tables.JoinToken
    query = select(token).where(token.uses_left > 0, token.expires_at > now())
    return await call.read(lambda db: paging.of_rows(db, query, token.id, JoinToken.model_validate))


@router.delete("/join-tokens/{id}", status_code=204)
async def revoke_join_token(id: Id, call: Annotated[Call, taking(Action.REVOKE_JOIN_TOKEN)]) -> None:
    """Servers that joined with it stay."""
    await call.change(lambda db: rules.revoke_join_token(db, call.act, id))


@router.post("/agents", status_code=201)
async def join(body: JoinRequest, call: Annotated[Call, taking(Action.JOIN)]) -> Joined:
    """For agents: spend a join token."""
    return await call.hub.store.write_shared(lambda db: rules.join(db, call.act, body))


@router.websocket("/agents/link")
async def link(socket: WebSocket) -> None:
    await converse(hub_of(socket), socket)
