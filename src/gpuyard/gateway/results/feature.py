from functools import partial

from gpuyard.gateway.results import code, outputs
from gpuyard.gateway.results.logs import Logs
from gpuyard.gateway.results.messages import OUTPUTS_PATH, UPLOADS_PATH, CodeUpload, GiveCode, TakeLog, TakeOutputs
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.tickets import take_tickets


async def add_to(gateway: Gateway) -> None:
    gateway.answerers[TakeLog] = Logs(gateway.tunnels).take
    gateway.answerers[TakeOutputs] = partial(outputs.take, gateway)
    gateway.answerers[GiveCode] = partial(code.give, gateway)
    take_tickets(gateway, UPLOADS_PATH, CodeUpload, code.upload)
    gateway.main.router.add_get(f"{OUTPUTS_PATH}/{{ticket}}", partial(outputs.download, gateway), allow_head=False)
