from typing import Annotated

from sqlalchemy import select

from gpuyard import __version__
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.passwords import check_password
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.auth.secrets import hash_password
from gpuyard.hub.errors import Forbidden, Unauthenticated
from gpuyard.hub.users import rules, tables
from gpuyard.hub.users.schemas import Me, NewUser, PasswordChange, User, UserChange

router = api_router("users")


@router.get("/me")
async def get_me(call: Annotated[Call, taking(Action.VIEW_SELF)]) -> Me:
    """Who you are, and what you may do."""
    user = await call.read(lambda db: User.model_validate(db.get_one(tables.User, call.actor.user_id)))
    rights = [action.code for action in Action if action.role and call.actor.may(action)]
    return Me(user=user, rights=rights, version=__version__)


@router.put("/me/password", status_code=204)
async def change_password(body: PasswordChange, call: Annotated[Call, taking(Action.CHANGE_PASSWORD)]) -> None:
    """Also revokes your other tokens."""
    try:
        await check_password(call.hub, call.act, call.actor.name, body.current_password)
    except Unauthenticated as error:  # a 401 would tell the browser that its token is bad
        raise Forbidden("wrong-password", "The current password is wrong.") from error
    password_hash = await hash_password(body.new_password)
    await call.change(lambda db: rules.change_own_password(db, call.act, password_hash))


@router.get("/users")
async def list_users(paging: Paged, call: Annotated[Call, taking(Action.LIST_USERS)]) -> Page[User]:
    return await call.read(
        lambda db: paging.of_rows(db, select(tables.User), tables.User.username, User.model_validate)
    )


@router.post("/users", status_code=201)
async def create_user(body: NewUser, call: Annotated[Call, taking(Action.CREATE_USER)]) -> User:
    password_hash = await hash_password(body.password)
    return await call.create(User, lambda db: User.model_validate(rules.add_user(db, call.act, body, password_hash)))


@router.patch("/users/{id}")
async def change_user(id: Id, body: UserChange, call: Annotated[Call, taking(Action.CHANGE_USER)]) -> User:
    """Disabling a user stops their work and keeps their files. That, or a new password, revokes their tokens."""
    password_hash = await hash_password(body.password) if body.password else None
    return await call.change(lambda db: User.model_validate(rules.change_user(db, call.act, id, body, password_hash)))
