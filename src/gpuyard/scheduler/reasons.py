"""Why a request fits nowhere, in one sentence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gpuyard.scheduler.fit import (
    MAX_WORKLOADS_ON_A_SERVER,
    could_hold,
    free_gpus,
    has_driver,
    has_home,
    is_share,
    suitable_gpus,
)
from gpuyard.scheduler.model import Availability, Request, Server, Wait

_BUSY: dict[Availability, str] = {
    "allocated": "allocated",
    "shared": "shared",
    "mig": "in MIG mode",
    "outside": "in use outside gpuyard",
    "cordoned": "closed for maintenance",
    "unavailable": "out of service",
}


def explain(fleet: Sequence[Server], request: Request, elsewhere: Server | None = None) -> Wait:
    """It fits no server now. `elsewhere` is where it would start, were the owner's home there."""
    servers = [server for server in fleet if request.server_id in (None, server.id)]
    if not servers:
        if request.server_id:
            return Wait("server-gone", "Its server was deleted; start a new container instead.", never=True)
        return Wait("no-servers", "No server has joined yet; an admin can add one on the Server page.")
    with_home = [server for server in servers if has_home(server, request)]
    if not with_home:
        return _no_home(fleet, request)
    if not request.home_server_id:
        return _on(with_home, request)
    wait = _on(with_home, replace(request, server_id=request.home_server_id))
    if elsewhere is None:
        return replace(wait, reason=f"{wait.reason} Your home is on that server.") if len(servers) > 1 else wait
    reason = f"{wait.reason} Your home is on {with_home[0].name}; move it to {elsewhere.name} to start now."
    return Wait("home-server-full", reason, elsewhere_server_id=elsewhere.id)


def _no_home(fleet: Sequence[Server], request: Request) -> Wait:
    names = {server.id: server.name for server in fleet}
    if not request.home_server_id:
        return Wait("home-unreachable", f"{_nobody(names, request)} the shared disk that your home is on.")
    if request.home_server_id not in names:
        return Wait("home-unreachable", "The server that your home was on was deleted.")
    home, wanted = names[request.home_server_id], names.get(request.server_id or "", "another server")
    return Wait("home-elsewhere", f"Your home is on {home}; move it to {wanted}, or run this on {home}.")


def _nobody(names: dict[str, str], request: Request) -> str:
    return f"{names[request.server_id]} does not have" if request.server_id else "No server has"


def _unequipped(servers: Sequence[Server], request: Request) -> Wait:
    with_folders = [server for server in servers if request.folders <= server.folders]
    if with_folders and request.cuda:
        newest = max(with_folders, key=lambda server: server.cuda or (0, 0))
        driver = f"driver {newest.driver}" if newest.driver else "driver"
        needed, supported = (".".join(map(str, cuda or ())) for cuda in (request.cuda, newest.cuda))
        whose = f"the {driver} of {newest.name}{', the newest,' if len(with_folders) > 1 else ''}"
        reason = f"The image needs CUDA {needed}, and {whose} supports only {supported}; use an older image."
        return Wait("driver-too-old", reason, never=True)
    missing = sorted(min((request.folders - server.folders for server in servers), key=len))
    folders = f"folder {missing[0]}" if len(missing) == 1 else f"folders {', '.join(missing)}"
    beside = " beside the others" if any(server.folders.issuperset(missing) for server in servers) else ""
    nobody = _nobody({server.id: server.name for server in servers}, request)
    return Wait("no-such-folder", f"{nobody} the shared {folders}{beside}.", never=not any(s.closed for s in servers))


def _on(allowed: Sequence[Server], request: Request) -> Wait:
    servers = [server for server in allowed if has_driver(server, request) and request.folders <= server.folders]
    large_enough = [server for server in allowed if could_hold(server, request)]
    if not servers or (large_enough and not any(could_hold(server, request) for server in servers)):
        return _unequipped(large_enough or allowed, request)
    if request.mig_profile and (wait := _no_mig(servers, request)):
        return wait
    large_enough = [server for server in servers if could_hold(server, request)]
    if not large_enough:
        return _too_large(servers, request)
    open_servers = [server for server in large_enough if server.closed is None]
    if not open_servers:
        first, others = large_enough[0], len(large_enough) - 1
        rest = f", and no other of the {others + 1} servers that could hold it takes work now" if others else ""
        return Wait("server-unavailable", f"{first.name} {first.closed}{rest}.")
    open_servers = [server for server in open_servers if server.workload_count < MAX_WORKLOADS_ON_A_SERVER]
    if not open_servers:
        return Wait("server-crowded", f"A server runs at most {MAX_WORKLOADS_ON_A_SERVER} containers; stop one first.")
    most_free = max(len(free_gpus(server, request)) for server in open_servers)
    if most_free >= request.gpus:
        return Wait("no-free-cpu-or-memory", f"Other work has reserved too much to leave {_size(request)} free.")
    if request.mig_profile:
        return Wait("no-free-slices", f"No GPU in MIG mode has room for {request.mig_profile} now.")
    if is_share(request):
        return Wait("no-free-share", f"No GPU has {_part(request)} free now ({_busy(open_servers, request)}).")
    return _too_few_free(open_servers, request, most_free)


def _no_mig(servers: Sequence[Server], request: Request) -> Wait | None:
    suitable = [gpu for server in servers for gpu in suitable_gpus(server, request)]
    if any(gpu.availability == "mig" for gpu in suitable):
        return None
    known = [gpu.slices for server in servers for gpu in suitable_gpus(server, replace(request, mig_profile=None))]
    names = sorted({profile.name for slices in known if slices for profile in slices.profiles})
    # Some drivers name a GPU's profiles only once MIG is on, and an offline server names none.
    if suitable or any(slices and not slices.profiles for slices in known) or any(each.closed for each in servers):
        detail = f"No GPU that offers {request.mig_profile} is in service with MIG on; an admin can turn MIG on."
        return Wait("mig-off", detail)
    choice = f"; the profiles are {', '.join(names)}" if names else ""
    return Wait("no-such-mig-profile", f"No GPU offers the MIG profile {request.mig_profile}{choice}.", never=True)


def _too_large(servers: Sequence[Server], request: Request) -> Wait:
    most = max(len(suitable_gpus(server, request)) for server in servers)
    nobody = f"{servers[0].name} does not have" if request.server_id else "No server has"
    if most >= request.gpus:
        return Wait("never-fits", f"{nobody} {_size(request)} beside {_gpus(request)}; ask for less.", never=True)
    whole = replace(request, gpu_memory_mib=None)
    if request.gpu_memory_mib and (gpus := [gpu for server in servers for gpu in suitable_gpus(server, whole)]):
        largest = max(gpu.memory_mib or 0 for gpu in gpus)
        hint = f"the most that you can ask for is {largest} MiB" if largest else "ask for a share of a GPU instead"
        return Wait("never-fits", f"{nobody} a GPU known to have {_part(request)}; {hint}.", never=True)
    if most == 0 and request.gpu_models:
        models = sorted({gpu.model for server in servers for gpu in server.gpus if gpu.model})
        choice = f"; the models are {', '.join(models)}" if models else ""
        return Wait("no-such-gpu-model", f"{nobody} a GPU of the model {_models(request)}{choice}.", never=True)
    return Wait("never-fits", f"{nobody} {_gpus(request)}; the most that you can ask for is {most}.", never=True)


def _part(request: Request) -> str:
    if request.gpu_memory_mib:
        return f"{request.gpu_memory_mib} MiB of memory"
    return f"a share of {request.gpu_share:g}"


def _busy(servers: Sequence[Server], request: Request) -> str:
    counts = Counter(gpu.availability for server in servers for gpu in suitable_gpus(server, request))
    return ", ".join(f"{counts[state]} {words}" for state, words in _BUSY.items() if counts[state])


def _too_few_free(servers: Sequence[Server], request: Request, most_free: int) -> Wait:
    busy = _busy(servers, request)
    nobody = f"{servers[0].name} does not have" if request.server_id else "No server has"
    fewer = f"; the most free on one server is {most_free}" if most_free else ""
    return Wait("no-free-gpus", f"{nobody} {_gpus(request, 'free ')} now ({busy}){fewer}.")


def _gpus(request: Request, adjective: str = "") -> str:
    model = f"{_models(request)} " if request.gpu_models else ""
    return f"a {adjective}{model}GPU" if request.gpus == 1 else f"{request.gpus} {adjective}{model}GPUs"


def _models(request: Request) -> str:
    return " or ".join(request.gpu_models)


def _size(request: Request) -> str:
    cpus = [f"{request.cpus:g} CPUs"] if request.cpus else []
    return " and ".join([*cpus, *([f"{request.memory_mib} MiB of memory"] if request.memory_mib else [])])
