"""A gang: the members of one attempt of a task on several servers, and the network between them."""

from ipaddress import IPv4Network
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gpuyard.protocol.facts import Problem

# A port for each gang on a server, so that a firewall rule can tell whose frames are whose without looking inside.
PORTS = range(8480, 8544)
# Three ranges, as a site often routes the whole of one private block.
POOLS = tuple(map(IPv4Network, ["10.214.0.0/16", "172.28.0.0/16", "192.168.160.0/19"]))
MAX_MEMBERS = 126  # a /24 holds an address for each member, and one for its server
MAX_VNI = 2**24 - 1
VXLAN_BYTES = 50  # the headers around each packet

# Each member takes the step that the hub names, and the hub names the next one once all have reported it done.
Step = Literal["prepare", "reach", "start"]


class Member(Struct, frozen=True, kw_only=True):
    server_name: str
    server_address: str
    ended: bool = False  # nothing more is accepted from its server


class Gang(Struct, frozen=True, kw_only=True):
    rank: Annotated[int, Meta(ge=0, lt=MAX_MEMBERS)]
    members: Annotated[tuple[Member, ...], Meta(max_length=MAX_MEMBERS)]  # by rank
    vni: Annotated[int, Meta(ge=1, le=MAX_VNI)]
    port: int
    subnet: str
    mtu: int  # inside it
    step: Step = "prepare"

    @property
    def peers(self) -> dict[int, Member]:
        return {rank: member for rank, member in enumerate(self.members) if rank != self.rank and not member.ended}

    def address(self, rank: int) -> str:
        return str(IPv4Network(self.subnet)[1 + rank])

    def gateway(self, rank: int) -> str:
        """Each member leaves for the internet through its own server."""
        return str(IPv4Network(self.subnet)[129 + rank])


class Uplink(Struct, frozen=True, kw_only=True):
    """Where a server meets the others."""

    address: str
    mtu: Annotated[int, Meta(ge=1280, le=65535)]
    taken: Annotated[tuple[str, ...], Meta(max_length=4096)] = ()  # its routes that overlap POOLS


class GangSupport(Struct, frozen=True, kw_only=True):
    """At most one of the two."""

    uplink: Uplink | None = None
    problem: Problem | None = None


def host_name(rank: int) -> str:
    return f"member-{rank}"
