"""Where the gateway shows an owner's pages, and where it finds their containers."""

from urllib.parse import urlsplit

from sqlalchemy import select

from gpuyard.gateway.pages.messages import AskLayout, Layout, ListenFor, Locate
from gpuyard.hub.api.call import Call
from gpuyard.hub.errors import Conflict
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.gateway.tickets import gateway_url
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.tables import Workload


async def origin_of(call: Call, owner_id: str, *, borrows: bool) -> str:
    address, main = call.hub.address, urlsplit(await gateway_url(call))
    if domain := address.options.gateway_domain:
        return f"{main.scheme}://{owner_id}.{domain}{f':{main.port}' if main.port else ''}"
    if main.scheme != urlsplit(address.local_url).scheme:
        raise Conflict(
            "no-gateway-domain",
            "Behind a proxy that ends TLS, pages need a subdomain for each owner; give the hub --gateway-domain.",
        )
    port = await call.hub.service(GatewayProcess).ask(ListenFor(owner_id, borrows), int)
    return address.url(main.hostname or address.options.host, port)


async def layout(hub: Hub, _: AskLayout) -> Layout:
    address, options = hub.address, hub.address.options
    return Layout(
        domain=options.gateway_domain,
        scheme=urlsplit((options.gateway_domain and options.gateway_url) or address.local_url).scheme,
        hub_url=address.for_others() if options.url or options.gateway_domain else None,
        hub_port=address.port,
    )


async def locate(hub: Hub, question: Locate) -> str:
    query = select(Workload).where(Workload.id == question.workload_id)
    workload = await hub.store.read(lambda db: db.scalar(query))
    if workload is None:
        raise Conflict("not-running", "The container was deleted.")
    if workload.state == "running" and workload.assigned_server_id:
        return workload.assigned_server_id
    if workload.state == "queued":
        raise Conflict("queued", f"{workload.name} starts once there is room for it.")
    if workload.state == "starting":
        raise Conflict(
            "starting", f"{workload.name} is starting. The first time, its server may have to pull its image."
        )
    raise Conflict("not-running", f"{workload.name} is not running. Its owner can start it in gpuyard.")
