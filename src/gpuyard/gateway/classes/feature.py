from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from gpuyard.gateway.classes import uploads, zipping
from gpuyard.gateway.classes.collecting import collect
from gpuyard.gateway.classes.handing import hand_out
from gpuyard.gateway.classes.messages import COLLECTIONS_PATH, HANDOUTS_PATH, Collect, HandOut, HandoutUpload
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.tickets import take_tickets
from gpuyard.protocol.files.session import Session, TunnelSession

_PATIENCE_S = 120


async def _in_folder(
    gateway: Gateway, work: Callable[[Session, Any], Awaitable[object]], order: HandOut | Collect
) -> object:
    async with gateway.tunnels.open(order.folder) as tunnel, TunnelSession(tunnel, _PATIENCE_S) as session:
        return await work(session, order)


async def add_to(gateway: Gateway) -> None:
    gateway.answerers[HandOut] = partial(_in_folder, gateway, hand_out)
    gateway.answerers[Collect] = partial(_in_folder, gateway, collect)
    take_tickets(gateway, HANDOUTS_PATH, HandoutUpload, uploads.upload)
    gateway.main.router.add_get(f"{COLLECTIONS_PATH}/{{ticket}}", partial(zipping.download, gateway), allow_head=False)
