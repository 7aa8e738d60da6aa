"""One pass: from a situation to what should be done, and to what people are told. It changes nothing."""

from dataclasses import dataclass, replace

from gpuyard.hub.live.waiting import Outlook
from gpuyard.hub.power.sleepers import name_sleepers
from gpuyard.hub.queue.nearest import refusal_of
from gpuyard.hub.queue.situation import Situation
from gpuyard.scheduler.fit import want_key
from gpuyard.scheduler.forecast import NO_GAP
from gpuyard.scheduler.model import Estimate, Plan, Wait
from gpuyard.scheduler.planning import plan

MOST_NEAREST = 8  # kinds of request in one pass, as each takes some passes of its own
NOT_BY_ROOM = Estimate(None, "It does not wait for other work to end.")
NEXT_UP = Wait("starting-soon", "There is room for it, and it starts in a moment.")


@dataclass(frozen=True)
class Decision:
    situation: Situation
    plan: Plan
    with_forecast: bool
    moves: dict[str, str]  # by owner id, the server to which their home might move unasked
    good_until: float | None  # when the plan can change although nothing else has
    stuck: dict[str, str]  # as in an Outlook; only with a forecast

    def outlook(self, before: Outlook) -> Outlook:
        result = self.plan
        if not self.with_forecast:
            return replace(before, waits=result.waits, kept=result.kept, pulls=result.pulls)
        return Outlook(result.waits, result.estimates, result.forecast, result.kept, result.pulls, self.stuck)


def decide(situation: Situation, *, with_forecast: bool) -> Decision:
    """What it starts has a wait and an estimate too, which show until the start is committed."""
    context, waiters = situation.context, situation.waiters
    if not with_forecast:
        context = replace(context, policy=replace(context.policy, forecast_depth=0))
    result = plan(situation.servers, situation.queue, context)
    name_sleepers(result, situation.sleepers, situation.servers, situation.queue, context)
    waits = result.waits
    moves: dict[str, str] = {}
    for request in situation.queue:
        wait = waits.get(request.id)
        if wait and (request.home_server_id or request.pool_id or wait.code == "no-such-folder"):
            wait = waits[request.id] = situation.placing.reworded(situation.servers, waiters[request.id], request, wait)
            if wait.elsewhere_server_id:
                moves.setdefault(request.owner, wait.elsewhere_server_id)
    for profile in {waiters[each].profile for each in result.starts}:
        if profile.home:
            moves.pop(profile.owner_id, None)
    waits |= situation.held | dict.fromkeys(result.starts, NEXT_UP)
    estimates = dict.fromkeys(result.starts, Estimate(context.now)) | result.estimates
    result = replace(result, estimates=estimates | dict.fromkeys(situation.held, NOT_BY_ROOM))
    stuck = _stuck(situation, result) if with_forecast else {}
    return Decision(situation, result, with_forecast, moves, _next_change(situation, result), stuck)


def _stuck(situation: Situation, result: Plan) -> dict[str, str]:
    """It was possible when it was queued. It stays there, as the server or the quota may come back."""
    stuck = {id_: wait.reason for id_, wait in situation.held.items() if wait.never}
    refusals: dict[tuple[object, ...], str] = {}
    for request in situation.queue:
        if (wait := result.waits[request.id]).never:
            key = want_key(request), request.owner, request.project, wait
            if key not in refusals and len(refusals) < MOST_NEAREST:
                refusals[key] = refusal_of(situation, request.id, wait)
            stuck[request.id] = refusals.get(key, wait.reason)
        elif result.estimates[request.id] is NO_GAP:
            stuck[request.id] = NO_GAP.unknown or ""
    return stuck


def _next_change(situation: Situation, result: Plan) -> float | None:
    """Beside the plan's own: a request runs out of patience, or running work outlasts what was expected of it."""
    context = situation.context
    moments = result.moments[:1]
    moments += [each.queued_at + context.policy.patience_s for each in situation.queue if each.queued_at]
    moments += [end for work in context.running for end in (work.expected_end, work.ends_by) if end]
    return min((moment for moment in moments if moment > context.now), default=None)
