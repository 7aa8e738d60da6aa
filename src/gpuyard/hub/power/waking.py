"""Gets a magic packet onto the server's network. Routers do not pass broadcasts on, so a neighbour may have to."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Interface

import psutil

from gpuyard.hub.errors import Conflict, Refusal
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.schemas import WakeSuggestion
from gpuyard.hub.power.tables import WakeSetting
from gpuyard.power.wake import send_magic_packet
from gpuyard.protocol.calls import Wake

MOST_NEIGHBOURS = 3  # two sites can use the same private range, so the first may be at the wrong one
ANSWER_TIMEOUT_S = 5


def suggestions(server: LiveServer) -> list[WakeSuggestion]:
    return [
        WakeSuggestion(interface=each.name, mac_address=each.mac_address, address=str(own.network.broadcast_address))
        for each in (server.hello.interfaces if server.hello else ())
        for own in _parsed(each.addresses)
        if each.mac_address
    ]


async def wake(fleet: Fleet, setting: WakeSetting) -> list[str]:
    """Returns who sent it."""
    neighbours = [server for server in fleet.servers() if can_relay(server, setting)]
    request = Wake(mac_address=setting.mac_address, address=setting.address, port=setting.port)
    answers = await asyncio.gather(*(_ask(server, request) for server in neighbours[:MOST_NEIGHBOURS]))
    senders = [name for name in answers if name]
    if senders and not hub_reaches(setting):
        return senders
    try:
        send_magic_packet(setting.mac_address, setting.address, setting.port)
    except OSError as error:
        if senders:
            return senders
        raise Conflict(
            "wake-not-sent",
            f"The hub cannot send to the Wake-on-LAN address ({error.strerror}), and no agent on that network could.",
        ) from error
    return ["the hub", *senders]


def hub_reaches(setting: WakeSetting) -> bool:
    return _reaches(_own_addresses(), IPv4Address(setting.address))


def can_relay(server: LiveServer, setting: WakeSetting) -> bool:
    return server.online and _reaches(_addresses(server), IPv4Address(setting.address))


async def _ask(server: LiveServer, request: Wake) -> str | None:
    with suppress(Refusal):
        await server.require_link().call(request, type(None), ANSWER_TIMEOUT_S)
        return server.name
    return None


def _reaches(own_addresses: Iterable[str], address: IPv4Address) -> bool:
    return any(address in own.network for own in _parsed(own_addresses))


def _addresses(server: LiveServer) -> list[str]:
    return [address for each in (server.hello.interfaces if server.hello else ()) for address in each.addresses]


def _own_addresses() -> list[str]:
    every = (address for addresses in psutil.net_if_addrs().values() for address in addresses)
    return [f"{each.address}/{each.netmask}" for each in every if each.family == socket.AF_INET]


def _parsed(addresses: Iterable[str]) -> list[IPv4Interface]:
    parsed = []
    for address in addresses:
        with suppress(ValueError):
            parsed.append(IPv4Interface(address))
    return parsed
