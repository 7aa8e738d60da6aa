"""Network policies. They add up: the common one closes all but the way out, and a circle's own opens its pods."""

from collections.abc import Iterable
from ipaddress import IPv4Network, collapse_addresses
from typing import Any

from gpuyard.protocol.closed import CLOSED, IPMI_PORT, LINK_LOCAL
from gpuyard.protocol.gangs import PORTS
from gpuyard.protocol.link import NetworkRules

COMMON = "gpuyard"
CIRCLE_LABEL = "gpuyard.io/circle"  # pods with the same value reach each other
_ANYWHERE = IPv4Network("0.0.0.0/0")
_NAME_PORTS = [{"protocol": protocol, "port": 53} for protocol in ("UDP", "TCP")]
# A policy can only allow, so these are all but IPMI and the tunnels between agents.
_OPEN_PORTS = [
    {"protocol": "TCP"},
    *(
        {"protocol": "UDP", "port": first, "endPort": last}
        for first, last in ((1, IPMI_PORT - 1), (IPMI_PORT + 1, PORTS[0] - 1), (PORTS[-1] + 1, 65535))
    ),
]


def common_policy(rules: NetworkRules) -> dict[str, Any]:
    bmcs, link_local = list(map(IPv4Network, rules.closed)), IPv4Network(LINK_LOCAL)
    outwards = _blocks([_ANYWHERE], [*map(IPv4Network, CLOSED), link_local, *bmcs])
    outwards += _blocks(map(IPv4Network, rules.reachable), [link_local, *bmcs])
    # A cluster's name server is a pod, a cache on each node's link-local address, or its cloud's.
    name_servers = [{"namespaceSelector": {}}, *_blocks([_ANYWHERE], bmcs)]
    return _policy(
        COMMON,
        {"matchExpressions": [{"key": CIRCLE_LABEL, "operator": "Exists"}]},
        egress=[{"to": name_servers, "ports": _NAME_PORTS}, {"to": outwards, "ports": _OPEN_PORTS}],
    )


def circle_policy(circle: str) -> dict[str, Any]:
    own = {"matchLabels": {CIRCLE_LABEL: circle}}
    return _policy(circle, own, ingress=[{"from": [{"podSelector": own}]}], egress=[{"to": [{"podSelector": own}]}])


def _policy(name: str, pods: dict[str, Any], **rules: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name},
        "spec": {"podSelector": pods, "policyTypes": ["Ingress", "Egress"], **rules},
    }


def _blocks(networks: Iterable[IPv4Network], closed: list[IPv4Network]) -> list[dict[str, Any]]:
    """Kubernetes takes only exceptions that lie strictly inside their block."""
    closed = list(collapse_addresses(closed))
    return [
        {"ipBlock": {"cidr": str(network), "except": [str(each) for each in closed if each.subnet_of(network)]}}
        for network in networks
        if not any(map(network.subnet_of, closed))
    ]
