"""What to tell someone before they submit: when it would start, and what would start sooner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpuyard.scheduler.fit import has_driver, has_home, has_image, is_in_pool, suitable_gpus
from gpuyard.scheduler.model import AGENTS, WHOLE, Context, Estimate, Policy, Request, Server, Wait
from gpuyard.scheduler.planning import plan
from gpuyard.scheduler.quotas import Quotas
from gpuyard.scheduler.tenants import UNKNOWN

MOST_TRIES = 6  # each is a whole pass
LIMIT_STEP_S = 300


@dataclass(frozen=True, slots=True)
class Offer:
    request: Request
    wait: Wait | None  # None: it would start now
    estimate: Estimate
    leaves_at: float | None = None  # when someone else's booking would stop it


@dataclass(frozen=True, slots=True)
class Offers:
    asked: Offer
    sooner: tuple[Offer, ...] = ()  # the nearest first; each starts sooner than the one before


def offers(
    fleet: Sequence[Server], queue: Sequence[Request], request: Request, context: Context, tries: int = MOST_TRIES
) -> Offers:
    """The request is not in the queue yet, and needs an id of its own."""

    def offer(variant: Request) -> Offer:
        result = plan(fleet, [*queue, variant], context)
        if start := result.starts.get(variant.id):
            return Offer(variant, None, Estimate(context.now), start.leaves_at)
        return Offer(variant, result.waits[variant.id], result.estimates[variant.id])

    asked = offer(request)
    if asked.wait is None or asked.wait.never:
        return Offers(asked)
    best = [asked]
    for variant in [*_shorter(request, asked.wait, context), *_lesser(request)][:tries]:
        if _start(found := offer(variant)) < _start(best[-1]):
            best.append(found)
        if found.wait is None:
            break
    return Offers(asked, tuple(best[1:]))


def nearest(fleet: Sequence[Server], request: Request, policy: Policy) -> Request | None:
    """For a request that could never start: the most like it that could."""
    context = Context(policy=policy)
    for cut in _cuts(fleet, request, context)[:MOST_TRIES]:
        if not ((wait := plan(fleet, [cut], context).waits.get(cut.id)) and wait.never):
            return cut
    return None


def _start(offer: Offer) -> tuple[float, bool]:
    return UNKNOWN if offer.estimate.at is None else offer.estimate.at, offer.wait is not None


def _shorter(request: Request, wait: Wait, context: Context) -> Iterator[Request]:
    """To end before a booking. A step is left over, so that the offer still holds when it is taken."""
    if wait.booked_from:
        left_s = wait.booked_from - context.now - context.policy.start_and_stop_s - context.policy.pull_s
        if (steps := left_s // LIMIT_STEP_S - 1) > 0:
            yield replace(request, time_limit_s=int(steps * LIMIT_STEP_S))


def _lesser(request: Request) -> Iterator[Request]:
    if request.gpu_models:
        yield replace(request, gpu_models=())
    while request.servers > 1:
        yield (request := replace(request, servers=request.servers // 2))
    while request.gpus > 1:
        yield (request := replace(request, gpus=request.gpus // 2))


def _cuts(fleet: Sequence[Server], request: Request, context: Context) -> list[Request]:
    """The request cut down to each server in turn, with the least cut first."""
    quota = min((most for (kind, _), most in Quotas(context).limits(request) if kind != "sweep"), default=UNKNOWN)
    able: dict[Request, int] = {}
    for server in fleet:
        allowed = request.server_id in (None, server.id) and request.folders <= server.folders
        allowed = allowed and has_image(server, request.local_image)
        if allowed and is_in_pool(server, request) and has_home(server, request) and has_driver(server, request):
            cut = _cut_to(server, request, quota)
            able[cut] = able.get(cut, 0) + server.takes_gangs
    cuts = []
    for cut, count in able.items():
        within_quota = quota / (cut.gpus * (cut.gpu_share or 1) * WHOLE) if cut.gpus else UNKNOWN
        if cut.gpus or not request.gpus:
            cuts.append(replace(cut, servers=max(1, int(min(request.servers, count, within_quota)))))
    return sorted(dict.fromkeys(cuts), key=lambda cut: (-_likeness(cut, request), repr(cut)))


def _cut_to(server: Server, request: Request, quota: float) -> Request:
    cut = request
    if not suitable_gpus(server, replace(cut, mig_profile=None, gpu_memory_mib=None)):
        cut = replace(cut, gpu_models=tuple(sorted({gpu.model for gpu in server.gpus if gpu.model}))[:1])
    if cut.mig_profile and not suitable_gpus(server, cut):
        cut = replace(cut, mig_profile=None)
    if cut.gpu_memory_mib and not suitable_gpus(server, cut):
        cut = replace(cut, gpu_memory_mib=None)
    whole = not (cut.gpu_share or cut.gpu_memory_mib or cut.mig_profile)
    if cut.gpus and server.pool_id == AGENTS and 0 < quota < (WHOLE if whole else (cut.gpu_share or 0) * WHOLE):
        cut = replace(cut, gpus=1, gpu_share=quota / WHOLE)
    elif whole:
        cut = replace(cut, gpus=int(min(cut.gpus, quota / WHOLE)))
    return replace(
        cut,
        gpus=min(cut.gpus, len(suitable_gpus(server, cut))),
        cpus=cut.cpus and min(cut.cpus, server.cpus or cut.cpus),
        memory_mib=cut.memory_mib and min(cut.memory_mib, server.memory_mib or cut.memory_mib),
    )


def _likeness(cut: Request, request: Request) -> float:
    """How much of each thing that was asked for is kept, summed."""
    amounts = (
        (cut.gpus * cut.servers, request.gpus * request.servers),
        (cut.cpus, request.cpus),
        (cut.memory_mib, request.memory_mib),
    )
    same = (
        cut.gpu_models == request.gpu_models,
        cut.mig_profile == request.mig_profile,
        cut.gpu_memory_mib == request.gpu_memory_mib,
    )
    return sum(kept / asked for kept, asked in amounts if kept and asked) + sum(same)
