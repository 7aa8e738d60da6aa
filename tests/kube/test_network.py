"""No network plugin runs here, so the policies are evaluated by the rules of the NetworkPolicy API."""

from ipaddress import ip_address, ip_network

import pytest
from msgspec.structs import replace

from gpuyard.kube import objects
from gpuyard.kube.objects.network import common_policy
from gpuyard.protocol.link import NetworkRules
from gpuyard.protocol.mounts import HomePlace
from tests.kube.launches import OWNER, TASK, launch

# The admin has opened far too much: the pods' own network, and a part of link-local.
RULES = NetworkRules(
    reachable=("10.20.0.0/16", "10.244.0.0/16", "169.254.169.0/24", "192.168.7.7/32"),
    closed=("10.20.0.9", "192.168.7.7", "198.51.100.9"),
)
WORK = {
    "mine": {},
    "my-task": {"task": TASK},
    "theirs": {"owner": replace(OWNER, username="student.01", uid=50002)},
    "gang": {"task": TASK, "servers": 2},
    "other-gang": {"task": TASK, "servers": 2},
    "notebook": {"home": HomePlace(), "class_folder": "class"},
}
LAUNCHES = [launch(name, **spec, with_={"rules": RULES}) for name, spec in WORK.items()]
POLICIES = [
    body["spec"]
    for each in LAUNCHES
    for body in objects.lasting(each) + objects.owned(each, "uid")
    if body["kind"] == "NetworkPolicy"
]


def labels_of(launch):
    body = objects.main(launch)
    return body["spec"].get("template", body)["metadata"]["labels"]


# An end of a connection: its address, and for a pod its namespace and labels.
PODS = {each.name: ("10.244.0.5", "pool", labels_of(each)) for each in LAUNCHES}
PODS["bystander"] = ("10.244.0.6", "pool", {})
PODS["impostor"] = ("10.244.0.7", "elsewhere", PODS["mine"][2])
PODS["name-server"] = ("10.96.0.10", "kube-system", {"k8s-app": "kube-dns"})


def selects(selector, labels):
    expressions = selector.get("matchExpressions", [])
    assert {each["operator"] for each in expressions} <= {"Exists"}
    has_keys = all(each["key"] in labels for each in expressions)
    return has_keys and selector.get("matchLabels", {}).items() <= labels.items()


def is_peer(peer, end):
    address, namespace, labels = end
    if block := peer.get("ipBlock"):
        inside = [ip_address(address) in ip_network(each) for each in (block["cidr"], *block["except"])]
        return inside[0] and not any(inside[1:])
    assert not peer.get("namespaceSelector")
    is_there = namespace is not None if "namespaceSelector" in peer else namespace == "pool"
    return is_there and selects(peer.get("podSelector", {}), labels)


def has_port(rule, protocol, port):
    ranges = [
        range(each.get("port", 1), each.get("endPort", each.get("port", 65535)) + 1)
        for each in rule.get("ports") or [{"protocol": protocol}]
        if each["protocol"] == protocol
    ]
    return any(port in each for each in ranges)


def admits(kind, side, own, other, *service):
    """A pod that no policy selects is open. So is a rule with no peers."""
    _, namespace, labels = own
    policies = [each for each in POLICIES if kind in each["policyTypes"] and selects(each["podSelector"], labels)]
    rules = [rule for each in policies for rule in each.get(kind.lower(), []) if has_port(rule, *service)]
    is_allowed = any(not rule.get(side) or any(is_peer(peer, other) for peer in rule[side]) for rule in rules)
    return is_allowed or namespace != "pool" or not policies


def reaches(source, target, protocol="TCP", port=443):
    source, target = (PODS.get(end, (end, None, {})) for end in (source, target))
    return admits("Egress", "to", source, target, protocol, port) and admits(
        "Ingress", "from", target, source, protocol, port
    )


@pytest.mark.parametrize("service", [("TCP", 8888), ("UDP", 53)])
def test_only_an_owners_own_pods_or_a_tasks_own_members_reach_a_pod(service):
    sources = [*PODS, "203.0.113.5", "10.20.0.1"]
    assert {target: {each for each in sources if reaches(each, target, *service)} for target in WORK} == {
        "mine": {"mine", "my-task"},
        "my-task": {"mine", "my-task"},
        **{name: {name} for name in ("theirs", "gang", "other-gang", "notebook")},
    }


@pytest.mark.parametrize("source", WORK)
def test_a_pod_reaches_what_a_container_does(source):
    opened = [
        ("203.0.113.5", "TCP", 443),
        ("203.0.113.5", "TCP", 623),
        *(("203.0.113.5", "UDP", port) for port in (1, 622, 624, 8479, 8544, 65535)),
        ("10.20.3.4", "TCP", 2049),
        *((server, protocol, 53) for server in ("name-server", "169.254.20.10") for protocol in ("UDP", "TCP")),
    ]
    private = ["10.0.0.1", "172.31.0.1", "192.168.0.1", "100.64.0.1", "224.0.0.1", "169.254.169.254", "2001:db8::1"]
    closed = [
        *((address, "TCP", 443) for address in (*private, "name-server")),
        *((bmc, "TCP", port) for bmc in RULES.closed for port in (53, 443)),
        *((address, "UDP", port) for address in ("203.0.113.5", "10.20.3.4") for port in (623, 8480, 8543)),
    ]
    assert [each for each in opened + closed if reaches(source, *each)] == opened


def test_a_pod_of_someone_elses_in_the_namespace_is_left_as_it_was():
    assert reaches("bystander", "10.0.0.1")
    assert reaches("10.0.0.1", "bystander")


def test_the_api_server_takes_any_list_of_networks(cluster):
    for rules in (RULES, NetworkRules(reachable=("0.0.0.0/0",), closed=("169.254.0.2", "10.0.0.1"))):
        made = cluster.create(common_policy(rules), dryRun="All")
        assert made["spec"]["egress"][1]["to"][1]["ipBlock"]["cidr"] == rules.reachable[0]
