"""A redeemed ticket. All that is done under it ends when the hub revokes it."""

import asyncio
from collections.abc import Coroutine
from contextvars import copy_context
from typing import Any, Generic, Self, TypeVar

import msgspec

from gpuyard.gateway.line import Line
from gpuyard.gateway.messages import Redeem, Redeemed, Release, Revoke
from gpuyard.gateway.stalls import USER_ID
from gpuyard.protocol.tunnel import TunnelError

Purpose = TypeVar("Purpose")
T = TypeVar("T")


class Permit(Generic[Purpose]):
    """As a context, it is released at the end."""

    def __init__(
        self, permits: "Permits", ticket: str, user_id: str, purpose: Purpose, revoked: asyncio.Future[TunnelError]
    ) -> None:
        self.user_id, self.purpose = user_id, purpose
        self.revoked = revoked
        self._permits, self._ticket = permits, ticket

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Raises TunnelError, with the hub's reason, once the permit is revoked."""
        context = copy_context()
        context.run(USER_ID.set, self.user_id)
        task = asyncio.create_task(work, context=context)
        try:
            either: list[asyncio.Future[Any]] = [task, self.revoked]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if self.revoked.done():
                raise TunnelError(self.revoked.result().code, str(self.revoked.result()))
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def release(self) -> None:
        self._permits.release(self._ticket)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class Permits:
    def __init__(self, hub: Line) -> None:
        self._hub = hub
        self._open: dict[str, asyncio.Future[TunnelError]] = {}

    async def redeem(self, ticket: str, kind: type[Purpose]) -> Permit[Purpose]:
        """Raises TunnelError."""
        if ticket in self._open:
            raise TunnelError("bad-ticket", "This link has been used already; open it again from gpuyard.")
        revoked = self._open[ticket] = asyncio.get_running_loop().create_future()  # a Revoke can overtake the answer
        try:
            found = await self._hub.ask(Redeem(ticket, kind.__name__), Redeemed)
            return Permit(self, ticket, found.user_id, msgspec.json.decode(found.purpose, type=kind), revoked)
        except BaseException:
            self.release(ticket)
            raise

    def release(self, ticket: str) -> None:
        if self._open.pop(ticket, None):
            self._hub.tell(Release(ticket))

    async def revoke(self, order: Revoke) -> None:
        if revoked := self._open.pop(order.ticket, None):
            revoked.set_result(TunnelError(order.problem.code, order.problem.detail))
