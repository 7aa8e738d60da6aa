"""The queue page: who waits, who holds how much, and what each GPU does until when."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select

from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.classes import notebooks
from gpuyard.hub.live import waiting
from gpuyard.hub.live.records import Holding
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.queue.booked import in_sight
from gpuyard.hub.queue.schemas import AskedSize, BookedSpan, GpuLine, Queue, ServerLines, Span, Standing, Waiter, Wanted
from gpuyard.hub.queue.situation import Situations
from gpuyard.hub.queue.wording import label_of
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.views import work_fields
from gpuyard.scheduler.bookings import can_be_stopped, is_for
from gpuyard.scheduler.fairness import size_of
from gpuyard.scheduler.model import WHOLE, Booking, Server, Slot

MOST_STANDINGS = 200
TIMELINE_S = 7 * 86400
LEAST_RECENT_USE = 10  # thousandths; with less, someone who neither holds nor waits is left out


class QueueView:
    """For any thread but the event loop's."""

    def __init__(self, hub: Hub, situations: Situations, actor: Actor) -> None:
        self._actor = actor
        self._outlook, self._waiters = hub.queue.outlook, hub.queue.in_turn()
        self._fleet, self._context = situations.running()
        self._running = {work.id: work for work in self._context.running}
        self._booked = list(in_sight(situations.calendar.ahead, self._context.now, TIMELINE_S))
        self._bookings_on: defaultdict[tuple[str, str], list[Booking]] = defaultdict(list)
        for booking in self._context.bookings:
            for gpu in booking.gpus:
                self._bookings_on[gpu].append(booking)
        self._stops = hub.store.read_here(lambda db: notebooks.stops(db, _time(self._context.now)))
        self._users, self._projects = hub.store.read_here(
            lambda db: [dict(db.execute(names).all()) for names in _NAMES]
        )

    def of(self, wanted: Wanted) -> Queue:
        owner, text = wanted.owner and wanted.owner.lower(), wanted.server.strip().lower()
        line = [each for each in enumerate(self._waiters, 1) if owner in (None, self._users[each[1].profile.owner_id])]
        fleet = sorted((each for each in self._fleet if _matches(each[0], text)), key=lambda each: each[0].name)
        return Queue(
            at=_time(self._context.now),
            waiting=[self._waiter(*each) for each in line[wanted.offset :][: wanted.limit]],
            waiting_count=len(line),
            users=self._user_standings(),
            projects=self._project_standings(),
            timeline=self._timeline(fleet[wanted.server_offset :][: wanted.server_limit]),
            server_count=len(fleet),
        )

    def _work(self, workload_id: str, task_id: str | None, name: str, owner_id: str) -> dict[str, Any]:
        return work_fields(workload_id, task_id, name, self._users[owner_id]) | {
            "mine": self._actor.may_handle(owner_id)
        }

    def _waiter(self, position: int, waiter: waiting.Waiter) -> Waiter:
        wish = waiter.wish
        return Waiter(
            **self._work(waiter.id, waiter.task_id, waiter.name, waiter.profile.owner_id),
            **self._outlook.fields_of(waiter.id),
            **{name: getattr(wish, name) for name in ("priority", "urgent", "preemptible", "time_limit_s")},
            position=position,
            project_name=self._projects.get(waiter.profile.project_id or ""),
            sweep_id=wish.sweep_id,
            size=AskedSize.model_validate(wish),
            label=label_of(wish),
            since=waiter.queued_at,
        )

    def _user_standings(self) -> list[Standing]:
        usage, me = self._context.usage, self._actor.user_id
        held = _sums([(work.owner, size_of(work)) for work in self._context.running])
        waits = Counter[str | None](waiter.profile.owner_id for waiter in self._waiters)
        ids = {me, *held, *waits, *(owner for owner, use in usage.items() if use >= LEAST_RECENT_USE)}
        standings = _standings(ids, self._users, held, waits, self._context.policy.user_quotas)
        for standing in standings:
            standing.recent_gpus = round(usage.get(standing.id, 0) / WHOLE, 3)
        return [each for number, each in enumerate(standings) if number < MOST_STANDINGS or each.id == me]

    def _project_standings(self) -> list[Standing]:
        quotas = self._context.policy.project_quotas
        held = _sums([(work.project, size_of(work)) for work in self._context.running])
        waits = Counter(waiter.profile.project_id for waiter in self._waiters)
        return _standings({*held, *waits, *quotas}, self._projects, held, waits, quotas)[:MOST_STANDINGS]

    def _timeline(self, fleet: Sequence[tuple[Server, tuple[Holding, ...]]]) -> list[ServerLines]:
        spans: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        for server, holdings in fleet:
            for holding in holdings:
                for uuid in holding.gpu_uuids:
                    spans[server.id, uuid].append(self._held(server.id, holding))
        shown, waiters = {server.id for server, _ in fleet}, {waiter.id: waiter for waiter in self._waiters}
        for slot in sorted(self._outlook.forecast, key=lambda slot: slot.start):
            if slot.server_id in shown and slot.request_id in waiters:
                for uuid in slot.gpu_uuids:
                    spans[slot.server_id, uuid].append(self._foreseen(slot, waiters[slot.request_id]))
        booked: defaultdict[tuple[str, str], list[BookedSpan]] = defaultdict(list)
        for each in self._booked:
            names = {"booking_id": each.booking_id, "name": each.name, "holder": each.holder}
            for gpu in each.gpus:
                if gpu.server_id in shown:
                    booked[gpu.server_id, gpu.uuid].append(BookedSpan(**names, start=each.holds_from, end=each.ends_at))
        kept = self._outlook.kept
        return [
            ServerLines(
                id=server.id,
                name=server.name,
                closed=server.closed,
                gpus=[
                    GpuLine(
                        uuid=gpu.uuid,
                        model=gpu.model,
                        state="held"
                        if gpu.availability == "free" and (server.id, gpu.uuid) in kept
                        else gpu.availability,
                        spans=spans[server.id, gpu.uuid],
                        bookings=booked[server.id, gpu.uuid],
                    )
                    for gpu in server.gpus
                ],
            )
            for server, _ in fleet
        ]

    def _held(self, server_id: str, holding: Holding) -> Span:
        work, now = self._running[holding.work_id], self._context.now
        ends = [max(work.ends_by, now)] if work.ends_by else []
        ends += [work.expected_end] if work.expected_end and work.expected_end >= now else []
        if stop := self._stops.get(holding.workload_id):
            ends.append(stop.timestamp())
        if can_be_stopped(work):
            bookings = (booking for uuid in holding.gpu_uuids for booking in self._bookings_on[server_id, uuid])
            ends += [max(booking.start, now) for booking in bookings if not is_for(booking, work)]
        return Span(
            **self._work(holding.workload_id, holding.task_id, holding.name, holding.owner_id),
            forecast=False,
            start=holding.placed_at,
            end=_time(min(ends)) if ends else None,
            share=holding.thousandths / WHOLE,
            preemptible=work.preemptible,
        )

    def _foreseen(self, slot: Slot, waiter: waiting.Waiter) -> Span:
        return Span(
            **self._work(waiter.id, waiter.task_id, waiter.name, waiter.profile.owner_id),
            forecast=True,
            start=_time(slot.start),
            end=None if slot.end is None else _time(slot.end),
            share=slot.thousandths / WHOLE,
            preemptible=waiter.wish.preemptible,
        )


_NAMES = (select(User.id, User.username), select(Project.id, Project.name))


def _time(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC)


def _matches(server: Server, text: str) -> bool:
    return text in server.name.lower() or any(text in (gpu.model or "").lower() for gpu in server.gpus)


def _sums(amounts: Sequence[tuple[str | None, int]]) -> Counter[str | None]:
    sums: Counter[str | None] = Counter()
    for key, amount in amounts:
        sums[key] += amount
    return sums


def _standings(
    ids: set[str | None],
    names: Mapping[str, str],
    held: Counter[str | None],
    waits: Counter[str | None],
    quotas: Mapping[str, int],
) -> list[Standing]:
    standings = [
        Standing(
            id=id_,
            name=names[id_],
            gpus=held[id_] / WHOLE,
            quota_gpus=quotas[id_] / WHOLE if id_ in quotas else None,
            waiting=waits[id_],
            recent_gpus=None,
        )
        for id_ in ids
        if id_
    ]
    return sorted(standings, key=lambda standing: (-standing.gpus, -standing.waiting, standing.name))
