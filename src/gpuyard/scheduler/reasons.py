"""The sentences that tell why work waits or is preempted. Others read them too, so none speaks to the owner."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gpuyard.scheduler.fit import MAX_WORKLOADS_ON_A_SERVER, is_share, need_on, suitable_gpus
from gpuyard.scheduler.model import Availability, Booking, Request, Server, Wait
from gpuyard.shared.quantities import memory_text

_BUSY: dict[Availability, str] = {
    "allocated": "allocated",
    "shared": "shared",
    "mig": "in MIG mode",
    "outside": "in use outside gpuyard",
    "cordoned": "closed for maintenance",
    "unavailable": "out of service",
}

SERVER_GONE = Wait("server-gone", "Its server was deleted; start a new container or task instead.", never=True)
NO_SERVERS = Wait("no-servers", "No server has joined yet; an admin can add one on the Server page.")
EMPTY_POOL = Wait("no-servers", "Its pool has no server with a GPU now.")
OTHER_POOL = Wait("other-pool", "The server that it is tied to is in another pool.", never=True)
CROWDED = Wait("server-crowded", f"A server runs at most {MAX_WORKLOADS_ON_A_SERVER} containers; stop one first.")
GANG_TIED = Wait("gang-tied", "Work on several servers cannot name a server or use a home on one server's disk.", True)
OWN_WORK_FIRST = Wait(
    "own-work-first", "A larger request of the same owner has waited long and goes first; a higher priority passes it."
)
_FAIR_SHARE = Wait("fair-share", "Someone who has used less of the GPUs lately went first.")
_URGENT_FIRST = Wait("urgent-first", "Work that an admin marked as urgent went first.")
_LACKS = ("no-free", "no-such-gpu", "no-such-mig", "mig-off", "never-fits", CROWDED.code)

ON_BORROWED_QUOTA = "It ran beyond its quota, and work within quota needs the room."
IN_LENT_ROOM = "It ran in room that was held for earlier work, which is about to start."


def passed_by(request: Request, other: Request) -> Wait:
    return _URGENT_FIRST if other.urgency > request.urgency else _FAIR_SHARE


def held_for_another(server: Server, until_pulled: bool) -> Wait:
    reason = f"The free room on {server.name} is held for work that is ahead in the queue"
    if until_pulled:
        return Wait("held-for-another", f"{reason}; this would end in time, but its image must be there first.")
    return Wait("held-for-another", f"{reason}; only work that is sure to leave in time may use it.")


def barred(server: Server, booking: Booking | None, now: float) -> Wait:
    if booking is None:
        reason = f"The free room on {server.name} is held for a request that has long waited for containers to stop"
        return Wait("held-for-another", f"{reason}; with a time limit, this could use it.")
    reason = f"The free GPUs on {server.name} are booked for {booking.name}"
    if booking.start <= now:
        return Wait("booked", f"{reason}.")
    return Wait("booked", f"{reason} before this is sure to have ended.", booked_from=booking.start)


def longer_than(booking: Booking) -> Wait:
    minutes = (booking.end - booking.start) // 60
    reason = f"Others are waiting, so the booking takes only a task with a time limit of at most {minutes:,.0f} min"
    return Wait("longer-than-booking", f"{reason}, or a preemptible one.", booked_from=booking.end)


def room_coming(server: Server) -> Wait:
    return Wait("room-coming", f"It starts once the work that is stopping on {server.name} has ended.")


def tied_by_home(wait: Wait, home: Server, elsewhere: Server | None) -> Wait:
    if elsewhere is None:
        return replace(wait, reason=f"{wait.reason} The owner's home ties it to {home.name}.")
    reason = f"{wait.reason} The owner's home is on {home.name}; move it to {elsewhere.name} to start now."
    return Wait("home-server-full", reason, elsewhere_server_id=elsewhere.id)


def tied_to_server(wait: Wait, server: Server) -> Wait:
    if not wait.code.startswith(_LACKS):
        return wait
    return replace(wait, reason=f"{wait.reason} It is tied to {server.name}, and cannot use another server.")


def no_image(tied_to: Server | None) -> Wait:
    where = f"not on {tied_to.name}" if tied_to else "on no server that it may use"
    return Wait("image-elsewhere", f"Its image could not be pulled, and is {where}.", never=True)


def tied_by_image(wait: Wait, holders: Sequence[Server]) -> Wait:
    if len(holders) == 1:
        reason = f"Its image could not be pulled, so only {holders[0].name} can run it."
    else:
        reason = f"Its image could not be pulled, so only {len(holders)} servers can run it."
    return replace(wait, reason=f"{reason} {wait.reason}")


def closed(server: Server, able: int, request: Request) -> Wait:
    rest = f", and no other of the {able} servers that could hold it takes work now" if able > 1 else ""
    if request.servers > 1:
        rest = f", which leaves fewer than {request.servers} servers for it"
    return Wait("server-unavailable", f"{server.name} {server.closed}{rest}.")


def too_few_servers(able: int, request: Request, apart: list[Server]) -> Wait:
    reason = f"It needs {request.servers} servers, and {able} could take a member of that size."
    if apart:
        reason += f" {apart[0].name} cannot join a task's network; its page says why."
    return Wait("too-few-servers", reason, never=True)


def no_free_host(request: Request, names: dict[str, str]) -> Wait:
    if not (request.cpus or request.memory_mib):
        return CROWDED
    there = f" on {names[request.server_id]}" if request.server_id else ""
    return Wait("no-free-cpu-or-memory", f"Other work{there} has reserved too much to leave {_size(request)} free.")


def no_free_gpus(
    request: Request, names: dict[str, str], counts: Counter[Availability], most_free: int, servers: int
) -> Wait:
    """`servers` have enough free GPUs for a member of its gang."""
    busy = ", ".join(f"{counts[state]} {words}" for state, words in _BUSY.items() if counts[state])
    if request.servers > 1:
        return Wait("no-free-servers", f"It needs {request.servers} servers at once, and {servers} can take it now.")
    there = f" on {names[request.server_id]}" if request.server_id else ""
    if request.mig_profile:
        return Wait("no-free-slices", f"No GPU{there} in MIG mode has room for {request.mig_profile} now.")
    if is_share(request):
        return Wait("no-free-share", f"No GPU{there} has {_part(request)} free now{f' ({busy})' if busy else ''}.")
    if request.server_id and most_free:
        lack = f"{names[request.server_id]} does not have {_gpus(request, 'free ')} now ({busy})"
        return Wait("no-free-gpus", f"{lack}; it has {most_free} free.")
    fewer = f"; the most free on one server is {most_free}" if most_free else ""
    return Wait("no-free-gpus", f"{_nobody(names, request)} {_gpus(request, 'free ')} now ({busy}){fewer}.")


def no_home(names: dict[str, str], request: Request) -> Wait:
    if not request.home_server_id:
        return Wait("home-unreachable", f"{_nobody(names, request)} the shared disk that the owner's home is on.")
    if request.home_server_id not in names:
        return Wait("home-unreachable", "The server that the owner's home was on was deleted.")
    home, wanted = names[request.home_server_id], names.get(request.server_id or "", "another server")
    return Wait("home-elsewhere", f"The owner's home is on {home}; move it to {wanted}, or run this on {home}.")


def unequipped(servers: Sequence[Server], request: Request) -> Wait:
    with_folders = [server for server in servers if request.folders <= server.folders]
    if with_folders and (request.cuda or request.own_needs):
        newest = max(with_folders, key=lambda server: server.cuda or (0, 0))
        driver = f"driver {newest.driver}" if newest.driver else "driver"
        needed, supported = (".".join(map(str, cuda or ())) for cuda in (need_on(newest, request).cuda, newest.cuda))
        whose = f"the {driver} of {newest.name}"
        reason = f"The image needs CUDA {needed}, and {whose} supports only {supported}; use an older image."
        return Wait("driver-too-old", reason, never=True)
    missing = min((sorted(request.folders - server.folders) for server in servers), key=len)
    folders = f"folder {missing[0]}" if len(missing) == 1 else f"folders {', '.join(missing)}"
    beside = " beside the others" if any(server.folders.issuperset(missing) for server in servers) else ""
    nobody = _nobody({server.id: server.name for server in servers}, request)
    return Wait("no-such-folder", f"{nobody} the shared {folders}{beside}.", never=not any(s.closed for s in servers))


def no_mig(servers: Sequence[Server], request: Request) -> Wait | None:
    suitable = [gpu for server in servers for gpu in suitable_gpus(server, request)]
    if any(gpu.availability == "mig" for gpu in suitable):
        return None
    known = [gpu.slices for server in servers for gpu in suitable_gpus(server, replace(request, mig_profile=None))]
    names = sorted({profile.name for slices in known if slices for profile in slices.profiles})
    there = f" on {servers[0].name}" if request.server_id else ""
    # Some drivers name a GPU's profiles only once MIG is on, and an offline server names none.
    if suitable or any(slices and not slices.profiles for slices in known) or any(each.closed for each in servers):
        detail = f"No GPU{there} that offers {request.mig_profile} is in service with MIG on; an admin can turn MIG on."
        return Wait("mig-off", detail)
    choice = f"; the profiles are {', '.join(names)}" if names else ""
    detail = f"No GPU{there} offers the MIG profile {request.mig_profile}{choice}."
    return Wait("no-such-mig-profile", detail, never=True)


def too_large(servers: Sequence[Server], request: Request) -> Wait:
    most = max(len(suitable_gpus(server, request)) for server in servers)
    nobody = _nobody({request.server_id or "": servers[0].name}, request)
    if most >= request.gpus:
        return Wait("never-fits", f"{nobody} {_size(request)} beside {_gpus(request)}; ask for less.", never=True)
    whole = replace(request, gpu_memory_mib=None)
    if request.gpu_memory_mib and (gpus := [gpu for server in servers for gpu in suitable_gpus(server, whole)]):
        largest = max(gpu.memory_mib or 0 for gpu in gpus)
        hint = (
            f"the most that can be asked for is {memory_text(largest)}"
            if largest
            else "ask for a share of a GPU instead"
        )
        return Wait("never-fits", f"{nobody} a GPU known to have {_part(request)}; {hint}.", never=True)
    if most == 0 and request.gpu_models:
        models = sorted({gpu.model for server in servers for gpu in server.gpus if gpu.model})
        choice = f"; the models are {', '.join(models)}" if models else ""
        return Wait("no-such-gpu-model", f"{nobody} a GPU of the model {_models(request)}{choice}.", never=True)
    return Wait("never-fits", f"{nobody} {_gpus(request)}; the most that can be asked for is {most}.", never=True)


def _nobody(names: dict[str, str], request: Request) -> str:
    if request.server_id:
        return f"{names[request.server_id]} does not have"
    return "No server in its pool has" if request.pool_id else "No server has"


def _part(request: Request) -> str:
    if request.gpu_memory_mib:
        return f"{memory_text(request.gpu_memory_mib)} of memory"
    return f"a share of {request.gpu_share:g}"


def _gpus(request: Request, adjective: str = "") -> str:
    model = f"{_models(request)} " if request.gpu_models else ""
    return f"a {adjective}{model}GPU" if request.gpus == 1 else f"{request.gpus} {adjective}{model}GPUs"


def _models(request: Request) -> str:
    return " or ".join(request.gpu_models)


def _size(request: Request) -> str:
    cpus = [f"{request.cpus:g} CPUs"] if request.cpus else []
    return " and ".join([*cpus, *([f"{memory_text(request.memory_mib)} of memory"] if request.memory_mib else [])])
