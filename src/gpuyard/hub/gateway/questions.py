"""What the gateway can ask the hub, and the chore that answers it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from gpuyard.gateway.classes.messages import HandoutArrived
from gpuyard.gateway.messages import Carried, Dial, Redeem, Release
from gpuyard.gateway.pages.messages import AskLayout, Locate
from gpuyard.gateway.pods.messages import AwaitEnd, FindPod, Spent, Way
from gpuyard.gateway.results.messages import CodeUpload
from gpuyard.gateway.ssh.messages import Admit, WhoseKey
from gpuyard.hub.classes.files import handout_arrived
from gpuyard.hub.code.rules import arrived
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.gateway.tickets import Tickets
from gpuyard.hub.pools import reach
from gpuyard.hub.ports import addresses
from gpuyard.hub.results import pods
from gpuyard.hub.ssh.admission import admit, whose_key
from gpuyard.hub.state import Hub
from gpuyard.protocol.calls import OpenTunnel

DIAL_TIMEOUT_S = 20


async def _dial(hub: Hub, question: Dial) -> Way | None:
    if way := await reach.way_for(hub, question.job):
        return way
    port, url = await hub.service(GatewayProcess).port(), hub.address.options.gateway_url
    request = OpenTunnel(port=port, url=url, secret=question.secret, errand=question.job.errand)
    await hub.fleet.get(question.job.server_id).require_link().call(request, type(None), DIAL_TIMEOUT_S)
    return None


ANSWERERS: dict[type, Callable[[Hub, Any], Awaitable[object]]] = {
    Dial: _dial,
    FindPod: reach.find_pod,
    AwaitEnd: pods.await_end,
    Spent: pods.spent,
    WhoseKey: whose_key,
    Admit: admit,
    CodeUpload: arrived,
    HandoutArrived: handout_arrived,
    AskLayout: addresses.layout,
    Locate: addresses.locate,
    Redeem: lambda hub, question: hub.service(Tickets).redeem(question),
    Release: lambda hub, news: hub.service(Tickets).release(news),
    Carried: lambda hub, news: hub.service(GatewayProcess).carried(news),
}


async def keep_gateway(hub: Hub) -> None:
    try:
        await hub.service(GatewayProcess).run_once({kind: partial(answer, hub) for kind, answer in ANSWERERS.items()})
    finally:
        hub.service(Tickets).forget_redeemed()
