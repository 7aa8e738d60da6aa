from typing import Annotated

from sqlalchemy import select

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth import entry, rules, tables
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.auth.schemas import ListedToken, NewToken, PersonalToken, SignIn, Token
from gpuyard.hub.store.base import now

router = api_router("tokens")


@router.post("/tokens", status_code=201)
async def sign_in(body: SignIn, call: Annotated[Call, taking(Action.SIGN_IN)]) -> NewToken:
    """Swap a username and password for a token. A 401 `otp-needed` or `new-password-needed` asks for that field."""
    return await entry.sign_in(call, body)


@router.post("/me/tokens", status_code=201)
async def create_personal_token(body: PersonalToken, call: Annotated[Call, taking(Action.CREATE_TOKEN)]) -> NewToken:
    """It has your rights, but cannot make another."""
    return await call.create(NewToken, lambda db: rules.issue_personal(db, call.act, body))


@router.get("/tokens")
async def list_tokens(paging: Paged, call: Annotated[Call, taking(Action.VIEW_SELF)]) -> Page[ListedToken]:
    """Your own tokens."""

    def view(row: tables.Token) -> ListedToken:
        return ListedToken(**Token.model_validate(row).model_dump(), current=row.id == call.actor.token_id)

    query = select(tables.Token).where(tables.Token.user_id == call.actor.user_id, tables.Token.expires_at > now())
    return await call.read(lambda db: paging.of_rows(db, query, tables.Token.id, view))


@router.delete("/tokens/{id}", status_code=204)
async def revoke_token(id: Id, call: Annotated[Call, taking(Action.REVOKE_TOKEN)]) -> None:
    """The id `current` signs out."""
    await call.change(lambda db: rules.revoke(db, call.act, id))
