from tests.hub.harness import ok
from tests.lab import wait_until


def test_the_common_policy_follows_the_setting_and_is_restored(site):
    def policy():
        return (site.cluster.get("networkpolicies", "gpuyard") or {}).get("spec")

    def opened():
        return [peer["ipBlock"]["cidr"] for peer in policy()["egress"][1]["to"][1:]]

    site.add("n1")
    wait_until(policy)
    assert opened() == []
    site.cluster.patch("networkpolicies", "gpuyard", {"spec": {"ingress": [{}]}})
    ok(site.hub.admin.patch(f"/pools/{site.pool['id']}", json={"settings": {"home_gib": 5}}))
    for reachable in (["10.20.0.0/16"], []):
        ok(site.hub.admin.patch("/settings/network", json={"reachable": reachable}))
        wait_until(lambda wanted=reachable: opened() == wanted)
    assert "ingress" not in policy()
    site.cluster.await_use_of("networkpolicies", "create patch")
