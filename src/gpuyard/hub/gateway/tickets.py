"""A ticket lets one person through the gateway, once, for one purpose. It is watched for as long as it is in use."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import msgspec
from sqlalchemy.orm import Session

from gpuyard.gateway.line import raw
from gpuyard.gateway.messages import Redeem, Redeemed, Release, Revoke
from gpuyard.hub.api.call import Call
from gpuyard.hub.api.fields import Answer
from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.auth.rules import actor_now
from gpuyard.hub.errors import Conflict, DatabaseAway, Refusal, TooOften, Unauthenticated
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.protocol.facts import Problem

TICKET_LIFE_S = 60
RECHECK_S = 60
MAX_TICKETS_OF_A_USER = 256

# Raises a Refusal where the actor, as they are now, may no longer do it.
Check = Callable[[Session, Actor], object]


class Ticket(Answer):
    url: str  # at the gateway; it works once, within a minute


@dataclass
class _Issued:
    actor: Actor
    purpose: msgspec.Struct
    check: Check
    watching: asyncio.Task[None] = field(init=False)
    redeemed: bool = False


class Tickets:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._issued: dict[str, _Issued] = {}
        self._counts: Counter[str | None] = Counter()

    def issue(self, actor: Actor, purpose: msgspec.Struct, check: Check, topics: Iterable[Topic] = ()) -> str:
        """`check` runs again each minute, and when the actor's account or one of the `topics` changes."""
        if self._counts[actor.user_id] >= MAX_TICKETS_OF_A_USER:
            raise TooOften(
                "too-many-connections",
                f"You have {MAX_TICKETS_OF_A_USER} terminals, pages and copies open; close some first.",
            )
        ticket = secrets.token_urlsafe(32)
        issued = self._issued[ticket] = _Issued(actor, purpose, check)
        self._counts[actor.user_id] += 1
        issued.watching = asyncio.create_task(self._watch(ticket, issued, tuple(topics)))
        asyncio.get_running_loop().call_later(TICKET_LIFE_S, self._expire, ticket)
        return ticket

    async def redeem(self, question: Redeem) -> Redeemed:
        issued = self._issued.get(question.ticket)
        if issued is None or issued.redeemed or type(issued.purpose).__name__ != question.kind:
            raise Unauthenticated("bad-ticket", "This link has expired or been used; open it again from gpuyard.")
        issued.redeemed = True
        return Redeemed(issued.actor.user_id or "", raw(issued.purpose))

    async def release(self, news: Release) -> None:
        self._forget(news.ticket)

    def forget_redeemed(self) -> None:
        """They ended with the gateway's process."""
        for ticket in [ticket for ticket, issued in self._issued.items() if issued.redeemed]:
            self._forget(ticket)

    async def _watch(self, ticket: str, issued: _Issued, topics: tuple[Topic, ...]) -> None:
        why = Problem(code="unchecked", detail="The hub could not check your rights; connect again.")
        try:
            with self._hub.bus.watching(Topic("access", issued.actor.user_id), *topics) as changed:
                while True:
                    await self._hub.store.read(lambda db: issued.check(db, actor_now(db, issued.actor)))
                    await changed.wait(RECHECK_S)
        except Refusal as refusal:
            why = refusal.problem
        except DatabaseAway:
            pass
        finally:
            if ticket in self._issued:
                self._hub.service(GatewayProcess).tell(Revoke(ticket, why))
                self._forget(ticket)

    def _expire(self, ticket: str) -> None:
        if ticket in self._issued and not self._issued[ticket].redeemed:
            self._forget(ticket)

    def _forget(self, ticket: str) -> None:
        if issued := self._issued.pop(ticket, None):
            self._counts[issued.actor.user_id] -= 1
            issued.watching.cancel()


async def gateway_url(call: Call) -> str:
    """The gateway's main address, under the name by which this caller reached the hub."""
    address = call.hub.address
    port = await call.hub.service(GatewayProcess).port()
    if address.options.gateway_url:
        return address.options.gateway_url.rstrip("/")
    if (address.options.url or "").startswith("https:") and address.local_url.startswith("http:"):
        raise Conflict(
            "no-gateway-url",
            "Behind a proxy that ends TLS, terminals, pages and files need it too; give the hub --gateway-url.",
        )
    return address.url(urlsplit(str(call.request.base_url)).hostname or address.options.host, port)


async def give_ticket(
    call: Call, purpose: msgspec.Struct, check: Check, topics: Iterable[Topic] = (), path: str = "/tickets"
) -> Ticket:
    """With a Job as its purpose and the default `path`, its holder is joined to that job's tunnel."""
    url = await gateway_url(call)
    return Ticket(url=f"{url}{path}/{call.hub.service(Tickets).issue(call.actor, purpose, check, topics)}")
