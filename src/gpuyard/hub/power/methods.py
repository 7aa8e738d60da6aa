"""Chooses how an action reaches a server."""

from gpuyard.hub.errors import Conflict
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.records import PowerRecord
from gpuyard.hub.power.status import Method, PowerAction

VERBS: dict[PowerAction, str] = {"on": "power on", "off": "power off", "reboot": "reboot"}


def agent_obeys(server: LiveServer) -> bool:
    return server.online and server.hello is not None and server.hello.allows_power


def method_for(server: LiveServer, record: PowerRecord, action: PowerAction, force: bool) -> Method | None:
    if record.bmc:
        only_the_agent_can = action == "reboot" and not force and record.bmc.protocol == "ipmi"
        return "agent" if only_the_agent_can and agent_obeys(server) else record.bmc.protocol
    if action == "on":
        return "wake-on-lan" if record.wake else None
    return "agent" if agent_obeys(server) else None


def require_switchable(server: LiveServer) -> LiveServer:
    server.require_agent("gpuyard does not switch its power")
    return server


def require_method(server: LiveServer, record: PowerRecord, action: PowerAction, force: bool) -> Method:
    require_switchable(server)
    if method := method_for(server, record, action, force):
        return method
    if action == "on":
        cure = "set up its BMC or Wake-on-LAN"
    elif server.online:
        cure = "set up its BMC, or start its agent with --allow-power"
    else:
        cure = "it is offline and has no BMC set up"
    raise Conflict("no-power-method", f"Nothing can {VERBS[action]} {server.name}; {cure}.")
