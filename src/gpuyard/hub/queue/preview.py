"""What would become of a request, before it is made."""

import asyncio
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy.orm import Session

from gpuyard.hub.auth.throttle import Throttle
from gpuyard.hub.errors import Invalid, TooOften
from gpuyard.hub.live.waiting import Waiter, outlook_fields
from gpuyard.hub.log.act import Act
from gpuyard.hub.power.sleepers import ONCE_AWAKE, Waking
from gpuyard.hub.queue.decision import NOT_BY_ROOM, decide
from gpuyard.hub.queue.nearest import nearest_to
from gpuyard.hub.queue.requests import waiter_of
from gpuyard.hub.queue.schemas import AskedSize, Draft, Offer, Preview
from gpuyard.hub.queue.situation import Situation, Situations
from gpuyard.hub.queue.wording import label_of
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id, now
from gpuyard.hub.templates.rules import fill_in
from gpuyard.hub.workloads.schemas import Kind, NewContainer
from gpuyard.hub.workloads.tables import Wish, Workload
from gpuyard.hub.workloads.wishes import checked
from gpuyard.scheduler import offers as scheduler
from gpuyard.scheduler.model import Estimate, Request, Wait

MOST_IN_A_MINUTE = 120
MOST_REQUESTS_PLANNED = 20_000  # each offer that is tried is a pass over the whole queue


class Previews:
    """One at a time, with a rest as long as the last took, so that they leave the hub half of its time."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._situations = hub.service(Situations)
        self.asked = Throttle(limit=MOST_IN_A_MINUTE, window_s=60)
        self._turn = asyncio.Lock()
        self._rests_until_s = 0.0

    async def of(self, act: Act, kind: Kind, draft: Draft) -> Preview:
        if self.asked.count(act.actor.user_id) > MOST_IN_A_MINUTE:
            raise TooOften("too-many-previews", f"You can ask for {MOST_IN_A_MINUTE} previews a minute; wait a little.")
        waiter = await self._hub.store.read(lambda db: _waiter(db, act, self._hub, kind, draft))
        async with self._turn:
            await asyncio.sleep(self._rests_until_s - time.monotonic())
            return await asyncio.to_thread(self._work_out, waiter)

    def _work_out(self, waiter: Waiter) -> Preview:
        began_s = time.thread_time()
        preview = _preview(self._situations.now(waiter), waiter)
        self._rests_until_s = time.monotonic() + time.thread_time() - began_s
        return preview


def _waiter(db: Session, act: Act, hub: Hub, kind: Kind, draft: Draft) -> Waiter:
    id_ = new_id()
    if kind == "task":
        wish, project = checked(db, act, hub, draft)
    elif draft.servers > 1:
        raise Invalid("invalid", "Only a task can span servers.")
    else:
        given = {name: getattr(draft, name) for name in draft.model_fields_set & NewContainer.model_fields.keys()}
        new = NewContainer.model_construct(set(given), **given)
        wish, project = checked(db, act, hub, fill_in(db, new, id_)[0])
    workload = Workload(id=id_, name=draft.name or id_, owner_id=act.actor.user_id, wish=wish, queued_at=now())
    workload.project_id, workload.task_id = project.id if project else None, id_ if kind == "task" else None
    return waiter_of(workload)


def _preview(situation: Situation, waiter: Waiter) -> Preview:
    wish, servers, context = waiter.wish, situation.servers, situation.context
    if held := situation.held.get(waiter.id):
        return Preview(**_fields(wish, wish, held, NOT_BY_ROOM), possible=not held.never, sooner=[], nearest=None)
    if situation.sleepers and isinstance(wait := decide(situation, with_forecast=False).plan.waits[waiter.id], Waking):
        return Preview(**_fields(wish, wish, wait, ONCE_AWAKE), possible=True, sooner=[], nearest=None)
    *queue, request = situation.queue

    def worded(offer: scheduler.Offer) -> scheduler.Offer:
        return replace(
            offer, wait=offer.wait and situation.placing.reworded(servers, waiter, offer.request, offer.wait)
        )

    def view(offer: scheduler.Offer) -> Offer:
        return Offer(**_fields(offer.request, wish, offer.wait, offer.estimate, offer.leaves_at))

    tries = min(scheduler.MOST_TRIES, max(1, MOST_REQUESTS_PLANNED // len(situation.queue)))
    found = scheduler.offers(servers, queue, request, context, tries)
    asked, nearest = worded(found.asked), None
    possible = not (asked.wait and asked.wait.never)
    if not possible and (cut := nearest_to(situation, waiter.id)):
        at_home = replace(cut, home_server_id=request.home_server_id)
        nearest = view(worded(scheduler.offers(servers, queue, at_home, context, 0).asked))
    return Preview(
        **_fields(request, wish, asked.wait, asked.estimate, asked.leaves_at),
        possible=possible,
        sooner=[view(worded(each)) for each in found.sooner],
        nearest=nearest,
    )


def _fields(
    size: Request | Wish, asked: Wish, wait: Wait | None, estimate: Estimate, leaves_at: float | None = None
) -> dict[str, Any]:
    own = {"size": AskedSize.model_validate(size), "label": label_of(size, asked), "starts_now": wait is None}
    return (
        outlook_fields(wait, estimate) | own | {"must_leave_at": leaves_at and datetime.fromtimestamp(leaves_at, UTC)}
    )
