"""What could never start is refused at once, with the nearest request that could."""

from dataclasses import replace

from sqlalchemy.orm import Session

from gpuyard.hub.errors import Invalid
from gpuyard.hub.queue.requests import request_of, waiter_of
from gpuyard.hub.queue.situation import Situation, Situations
from gpuyard.hub.queue.wording import label_of
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.tables import Workload
from gpuyard.scheduler.model import Context, Request, Wait
from gpuyard.scheduler.offers import nearest
from gpuyard.scheduler.planning import plan


def require_possible(db: Session, hub: Hub, workload: Workload) -> None:
    """For work that is not stored yet."""
    waiter = waiter_of(workload)
    policy, placing, needs = hub.service(Situations).surroundings(db, waiter.profile)
    request, context = request_of(waiter, needs), Context(policy=replace(policy, forecast_depth=0))
    every = [server.with_holdings()[0] for server in hub.fleet.servers()]
    # What some of the servers could hold, the fleet could. That spares most requests a look at a thousand.
    some = list({(len(each.gpus), each.gpus and each.gpus[0].model, each.cpus): each for each in every}.values())
    for tried in (some, every):
        servers = [placing.server(server, request.folders) for server in tried]
        wait = needs.held or plan(servers, [request], context).waits.get(request.id)
        if not (wait and wait.never):
            return
    assert wait
    wait = needs.held or placing.reworded(servers, waiter, request, wait)
    if wait.never:
        situation = Situation({waiter.id: waiter}, {waiter.profile: needs}, placing, servers, [], {}, context)
        raise Invalid(wait.code, refusal_of(situation, waiter.id, wait))


def nearest_to(situation: Situation, workload_id: str) -> Request | None:
    """The home is left out, as it can move."""
    waiter = situation.waiters[workload_id]
    request = replace(request_of(waiter, situation.needs[waiter.profile]), home_server_id=None)
    return nearest(situation.servers, request, situation.context.policy)


def refusal_of(situation: Situation, workload_id: str, wait: Wait) -> str:
    cut, wish = nearest_to(situation, workload_id), situation.waiters[workload_id].wish
    return f"{wait.reason} The nearest that could start is {label_of(cut, wish)}." if cut else wait.reason
