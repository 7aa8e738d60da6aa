"""The one way into the hub for a route: it names its action, and gets a `Call` by someone who may take it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.orm import Session
from starlette.requests import HTTPConnection

from gpuyard.hub.api.repeats import Model, Repeatable
from gpuyard.hub.auth.rights import ANONYMOUS, Action, Actor
from gpuyard.hub.auth.rules import authenticate
from gpuyard.hub.errors import Invalid, Unauthenticated
from gpuyard.hub.log.act import Act
from gpuyard.hub.state import Hub

T = TypeVar("T")
MAX_KEY_LENGTH = 255
_bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True)
class Call:
    hub: Hub
    act: Act
    request: Request

    @property
    def actor(self) -> Actor:
        return self.act.actor

    async def read(self, query: Callable[[Session], T]) -> T:
        return await self.hub.store.read(query)

    async def change(self, rule: Callable[[Session], T]) -> T:
        """Apply the rule and log it, in one transaction."""
        return await self.hub.store.write(lambda db: self.act.carry_out(db, rule))

    async def create(self, shape: type[Model], rule: Callable[[Session], Model], content: bytes | None = None) -> Model:
        """`change`, at most once for each `Idempotency-Key`. `content` stands for a multipart body, which varies."""
        key = self.request.headers.get("Idempotency-Key")
        if not key or self.actor.user_id is None:
            return await self.change(rule)
        if len(key) > MAX_KEY_LENGTH:
            raise Invalid("invalid", f"Idempotency-Key must have at most {MAX_KEY_LENGTH} characters.")
        request = f"{self.request.url.path}\n".encode() + (content or await self.request.body())
        repeatable = Repeatable(self.hub.vault, self.actor.user_id, key, request)
        return await self.hub.store.write(lambda db: repeatable.once(db, shape, lambda: self.act.carry_out(db, rule)))


def hub_of(connection: HTTPConnection) -> Hub:
    hub: Hub = connection.scope["hub"]
    return hub


def address_of(connection: HTTPConnection) -> str | None:
    return connection.client.host if connection.client else None


def taking(action: Action, *, only_looks: bool = False) -> Any:
    async def anyone(request: Request) -> Call:
        request.state.act = Act(action, ANONYMOUS, address_of(request))  # the error handler logs a refusal from this
        request.state.act.only_looks = only_looks or request.method == "GET"
        return Call(hub_of(request), request.state.act, request)

    async def signed_in(
        request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
    ) -> Call:
        call = await anyone(request)
        if bearer is None:
            raise Unauthenticated("no-token", "Sign in first, and send the token as `Authorization: Bearer TOKEN`.")
        call.act.actor = await call.read(lambda db: authenticate(db, bearer.credentials))
        request.state.stay.begin_request(call.actor)
        call.actor.require(action)
        return call

    return Depends(signed_in if action.role else anyone)
