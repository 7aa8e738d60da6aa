"""The iptables rules that fence off one bridge. They match that bridge, or its VXLAN's own port, and nothing else."""

import os
import re
import shutil
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, collapse_addresses
from pathlib import Path

import msgspec

from gpuyard.agent.edges import IsolationError
from gpuyard.agent.host.programs import ProgramFailed, run
from gpuyard.protocol.closed import CLOSED, IPMI_PORT, LINK_LOCAL
from gpuyard.protocol.gangs import PORTS
from gpuyard.protocol.link import NetworkRules

_TIMEOUT_S = 30
_NOT_ROOT = "1-4294967294"  # `! --uid-owner 0` would also match the kernel's own packets, which have no owner
_ANSWERS = "-m conntrack --ctstate ESTABLISHED,RELATED -j RETURN"


class _DaemonSettings(msgspec.Struct):
    dns: list[str] = []


class Firewall:
    def __init__(self, reachable: Sequence[IPv4Network]) -> None:
        self._reachable = reachable

    async def fence(self, bridges: Sequence[str], rules: NetworkRules) -> None:
        _check_tools()
        if not bridges:
            return
        interfaces = {name for _, name in socket.if_nameindex()}
        if seen := [bridge for bridge in bridges if bridge in interfaces]:
            present, dns = await _run("iptables-save", "-t", "filter"), resolvers()
            sites = self._site_rules(rules)
            await _restore([line for bridge in seen for line in self._rules(bridge, dns, sites, present)])
        if len(seen) < len(bridges):
            raise IsolationError(
                "bridge-not-here",
                "Docker's networks are out of the agent's sight, so containers are not fenced off; "
                "run the agent on Docker's own host, outside any container.",
            )

    async def unfence(self, bridge: str) -> None:
        _check_tools()
        present = (await _run("iptables-save", "-t", "filter")).splitlines()
        ours = (*_chains(bridge), *_tunnel_chains(bridge))
        chains = [chain for chain in ours if any(line.startswith(f":{chain} ") for line in present)]
        jumps = ["-D" + line[2:] for line in present if line.rpartition(" -j ")[2] in chains]
        if chains:
            await _restore([*jumps, *(f"{verb} {chain}" for verb in ("-F", "-X") for chain in chains)])

    def _site_rules(self, rules: NetworkRules) -> list[str]:
        reachable = [*self._reachable, *_networks(rules.reachable)]
        closed = _networks(CLOSED)
        exposed = [
            bmc
            for bmc in _networks(rules.closed)
            if any(map(bmc.overlaps, reachable)) or not any(map(bmc.overlaps, closed))
        ]
        return [
            *(f"-d {network} -j REJECT" for network in (LINK_LOCAL, *collapse_addresses(exposed))),
            *(f"-d {network} -j RETURN" for network in reachable),
            *(f"-d {network} -j REJECT" for network in closed),
        ]

    def _rules(self, bridge: str, dns: Sequence[IPv4Address], sites: list[str], present: str) -> list[str]:
        to_host, outwards, inwards = _chains(bridge)
        names = [f"-d {address} -p {protocol} --dport 53 -j RETURN" for address in dns for protocol in ("udp", "tcp")]
        rules = {
            to_host: [_ANSWERS, *(rule.replace("RETURN", "ACCEPT") for rule in names), "-j REJECT"],
            outwards: [
                f"-o {bridge} -j RETURN",
                f"-p udp --dport {PORTS[0]}:{PORTS[-1]} -j REJECT",  # it would leave with this server's address
                _ANSWERS,
                *names,
                "-m conntrack --ctstate DNAT -j REJECT",  # a port that another container publishes on the host
                f"-p udp --dport {IPMI_PORT} -j REJECT",
                *sites,
            ],
            inwards: [f"-i {bridge} -j RETURN", _ANSWERS, "-j REJECT"],
        }
        forward = _forward(present)
        jumps = [
            f"INPUT -i {bridge} -j {to_host}",
            f"{forward} -i {bridge} -j {outwards}",
            f"{forward} -o {bridge} -j {inwards}",
        ]
        return _lines(rules, jumps, present)


async def guard_tunnel(bridge: str, port: int, own: IPv4Address, peers: Sequence[IPv4Address]) -> None:
    """A VXLAN believes whatever reaches its port. Only the peers' kernels may send there, and only this one to them."""
    arriving, forwarded, sent, from_host = _tunnel_chains(bridge)
    present = await _run("iptables-save", "-t", "filter")
    rules = {
        arriving: [*(f"-s {peer} -d {own} -j ACCEPT" for peer in peers), "-j DROP"],
        forwarded: [f"-d {peer} -j REJECT" for peer in peers],  # from containers that others started, too
        sent: [f"-d {peer} -m owner --uid-owner {_NOT_ROOT} -j REJECT" for peer in peers],
        from_host: [_ANSWERS, "-j REJECT"],
    }
    to_port = f"-p udp -m udp --dport {port}"
    jumps = [
        f"INPUT {to_port} -j {arriving}",
        f"{_forward(present)} {to_port} -j {forwarded}",
        f"OUTPUT {to_port} -j {sent}",
        f"OUTPUT -o {bridge} -j {from_host}",
    ]
    await _restore(_lines(rules, jumps, present))


def _forward(present: str) -> str:
    """At each start Docker puts its own accepting rules first in FORWARD, after DOCKER-USER alone."""
    return "DOCKER-USER" if "-A FORWARD -j DOCKER-USER\n" in present else "FORWARD"


def _lines(rules: dict[str, list[str]], jumps: list[str], present: str) -> list[str]:
    return [
        *(f":{chain} - [0:0]" for chain in rules),
        *(f"-A {chain} {rule}" for chain in rules for rule in rules[chain]),
        *(f"-I {jump}" for jump in jumps if f"-A {jump}\n" not in present),
    ]


def resolvers() -> list[IPv4Address]:
    """The name servers that Docker may ask on a container's behalf. They are often on a closed network."""
    words = []
    for path in ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"):
        with suppress(OSError):
            words += re.findall(r"^\s*nameserver\s+(\S+)", Path(path).read_text(errors="replace"), re.MULTILINE)
    with suppress(OSError, msgspec.DecodeError):
        words += msgspec.json.decode(Path("/etc/docker/daemon.json").read_bytes(), type=_DaemonSettings).dns
    addresses = set()
    for word in words:
        with suppress(ValueError):
            addresses.add(IPv4Address(word))
    return sorted(address for address in addresses if not address.is_loopback)


def _networks(texts: Sequence[str]) -> list[IPv4Network]:
    """Parsed, so that nothing else that a hub sends can reach iptables."""
    try:
        return list(map(IPv4Network, texts))
    except ValueError as error:
        raise IsolationError("bad-network", f"The hub's network rules cannot be read: {error}.") from error


def _chains(bridge: str) -> tuple[str, str, str]:
    return f"{bridge}-host", f"{bridge}-out", f"{bridge}-in"


def _tunnel_chains(bridge: str) -> tuple[str, ...]:
    return tuple(f"{bridge}-{part}" for part in ("vx-in", "vx-forward", "vx-out", "from-host"))


def _check_tools() -> None:
    if os.geteuid() != 0:
        raise IsolationError("not-root", "Containers are not fenced off, as the agent is not root; run it as root.")
    if shutil.which("iptables-restore") is None:
        raise IsolationError("no-iptables", "Containers are not fenced off, as iptables is missing; install it.")


async def _restore(lines: list[str]) -> None:
    await _run("iptables-restore", "--noflush", "--wait", stdin="\n".join(["*filter", *lines, "COMMIT", ""]))


async def _run(*argv: str, stdin: str = "") -> str:
    try:
        return await run(*argv, timeout_s=_TIMEOUT_S, stdin=stdin)
    except ProgramFailed as cause:
        detail = f"Containers are not fenced off, as {argv[0]} failed ({cause})."
        raise IsolationError("firewall-failed", detail) from cause
