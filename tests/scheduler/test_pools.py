"""One queue over several pools."""

from gpuyard.scheduler.model import Place
from tests.scheduler.yard import Yard, codes, servers_of


def two_pools():
    yard = Yard({"own-1": 2, "own-2": 2, "a-node-1": 1, "a-node-2": 1})
    for name in ("a-node-1", "a-node-2"):
        yard.change(name, pool_id="k8s", pool_rank=1, images=frozenset({"app:1"}))
    return yard


def test_work_takes_the_first_pool_that_has_room_unless_it_names_one():
    yard = two_pools()
    yard.queued("named", pool_id="k8s")
    for number in range(5):
        yard.queued(f"any-{number}")
    yard.queued("late", pool_id="agents")
    result = yard.plan()
    assert [name.rpartition("-")[0] for name in servers_of(result).values()] == ["a-node", *["own"] * 4, "a-node"]
    assert result.waits["late"].reason.startswith("No server in its pool has a free GPU")


def test_what_its_pool_could_never_hold_is_refused_although_another_could():
    yard = two_pools()
    yard.queued("large", gpus=2, pool_id="k8s")
    yard.queued("empty", pool_id="new")
    waits = yard.plan().waits
    assert [(wait.code, wait.never) for wait in waits.values()] == [("never-fits", True), ("no-servers", False)]


def test_what_someone_holds_in_one_pool_costs_them_their_turn_in_another():
    yard = two_pools()
    yard.running("held", gpus=2, on="own-1", owner="regular")
    yard.running("busy", on="a-node-1", owner="third")
    for owner in ("regular", "newcomer"):
        yard.queued(owner, owner=owner, pool_id="k8s")
    result = yard.plan()
    assert (servers_of(result), codes(result)) == ({"newcomer": "a-node-2"}, {"regular": "fair-share"})


def test_a_gang_never_spans_pools():
    yard = two_pools()
    yard.running("busy", gpus=2, on="own-1")
    yard.queued("pair", servers=2)
    yard.queued("three", servers=3)
    result = yard.plan()
    assert {member.server_id for member in result.starts["pair"].members} == {"a-node-1", "a-node-2"}
    assert codes(result) == {"three": "too-few-servers"}


def within_a_quota(limit, **policy):
    yard = Yard({"n1": 4, "n2": 4}, **policy)
    for name in yard.servers:
        yard.change(name, pool_id="k8s", pool_rank=1, pool_limit=limit)
    return yard


def test_no_more_starts_in_a_pool_than_its_namespace_may_hold():
    yard = within_a_quota(4)
    yard.running("old", on="n1")
    yard.queued("gang", gpus=2, servers=2)
    for number in range(4):
        yard.queued(f"one-{number}")
    yard.queued("no-gpu", gpus=0)
    result = yard.plan()
    assert codes(result) == {"gang": "pool-quota", "one-3": "pool-quota"}
    assert "0 of its 4 GPUs left" in result.waits["one-3"].reason


def test_a_borrower_makes_way_within_a_namespaces_quota():
    yard = within_a_quota(1, user_quotas={"borrower": 0})
    yard.running("borrowed", owner="borrower", preemptible=True)
    yard.queued("own", owner="other")
    assert list(yard.plan().preemptions) == ["borrowed"]


def test_nothing_is_preempted_for_room_that_a_pod_is_about_to_leave():
    yard = Yard({"n1": 2}, user_quotas={"borrower": 0})
    yard.change_gpus("n1", availability=["free", "allocated"])
    yard.running("borrowed", owner="borrower", preemptible=True)
    yard.change("n1", leaving=Place("n1", ("n1/1",)))
    yard.queued("own", owner="other")
    result = yard.plan()
    assert (result.preemptions, result.kept) == ({}, {("n1", "n1/1")})
