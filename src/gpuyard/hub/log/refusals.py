"""Logs refused attempts, without letting anyone fill the disk with them."""

from contextlib import suppress

from gpuyard.hub.auth.throttle import Throttle
from gpuyard.hub.errors import StoreTrouble
from gpuyard.hub.log.act import Act
from gpuyard.hub.store.store import Store

PER_MINUTE = 120


class Refusals:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._counts = Throttle(PER_MINUTE, 60)

    async def record(self, act: Act, reason: str) -> None:
        count = self._counts.count(act.actor.user_id or act.address)
        if count == PER_MINUTE:
            reason += " Further refusals to this caller are not logged for up to a minute."
        if count <= PER_MINUTE:
            with suppress(StoreTrouble):  # its caller must still learn the reason
                await self._store.write(lambda db: act.record(db, "refused", reason))
