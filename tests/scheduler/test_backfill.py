from gpuyard.scheduler.model import Hold
from tests.scheduler.yard import HOUR, Yard, codes, servers_of


def test_small_work_fills_the_wait_only_if_it_ends_in_time():
    yard = Yard({"gpu-01": 8})
    yard.running("current", 4, time_limit_s=2 * HOUR)
    yard.queued("large", 8)
    yard.queued("long", time_limit_s=3 * HOUR)
    yard.queued("endless", expected_s=60)
    yard.queued("short", time_limit_s=2 * HOUR)
    result = yard.plan()
    assert (list(result.starts), result.holds) == (["short"], {"large": Hold(("gpu-01",), 2 * HOUR)})
    assert codes(result) == {"large": "no-free-gpus", "long": "held-for-another", "endless": "held-for-another"}


def test_what_the_head_will_not_need_is_free_for_anyone():
    yard = Yard({"gpu-01": 8})
    yard.running("current", 5, time_limit_s=HOUR)
    yard.queued("large", 6)
    yard.queued("cpu", 0)
    for number in range(3):
        yard.queued(f"endless-{number}")
    assert list(yard.plan().starts) == ["cpu", "endless-0", "endless-1"]


def test_preemptible_work_borrows_held_room_and_is_gone_when_the_head_is_due():
    yard = Yard({"gpu-01": 2})
    yard.running("current", time_limit_s=HOUR)
    yard.queued("large", 2)
    yard.queued("filler", preemptible=True)
    assert yard.step().starts["filler"].on_loan
    assert yard.plan().estimates["large"].at == HOUR
    signals = [yard.now for result in yard.passes_until(2 * HOUR) if "filler" in result.preemptions]
    assert (signals, yard.started_at["large"]) == ([HOUR - yard.policy.grace_s], HOUR)


def test_room_is_not_lent_where_it_could_not_be_recalled_in_time():
    for limit_s in (None, 100):
        yard = Yard({"gpu-01": 2})
        yard.running("current", time_limit_s=limit_s)
        yard.queued("large", 2)
        yard.queued("filler", preemptible=True)
        assert codes(yard.plan())["filler"] == "held-for-another"


def test_backfill_waits_for_its_image_rather_than_pull_it_in_the_heads_time():
    yard = Yard({"gpu-01": 2}, pull_s=600)
    yard.running("current", time_limit_s=9 * HOUR)
    yard.queued("large", 2)
    yard.queued("short", time_limit_s=60)
    result = yard.plan()
    assert (result.starts, result.pulls) == ({}, {("gpu-01", "app:1"): "short"})
    yard.change("gpu-01", images=frozenset({"app:1"}))
    assert list(yard.plan().starts) == ["short"]


def test_only_the_gpus_that_the_head_needs_count_as_kept():
    yard = Yard({"gpu-01": 4})
    yard.running("current", 2, time_limit_s=HOUR)
    yard.queued("large", 3)
    result = yard.plan()
    assert result.kept == {("gpu-01", uuid) for uuid in result.forecast[0].gpu_uuids}
    assert len(result.kept) == 3


def test_on_the_only_server_a_long_wait_for_containers_lets_tasks_pass_but_no_more_containers():
    yard = Yard({"gpu-01": 4})
    yard.running("notebook", container=True)
    yard.queued("large", 4)
    yard.move_to(7 * HOUR)
    yard.queued("endless", container=True)
    yard.queued("limited", container=True, time_limit_s=HOUR)
    yard.queued("task")
    result = yard.plan()
    assert (list(result.starts), codes(result)["endless"]) == (["limited", "task"], "held-for-another")
    assert result.estimates["endless"].at is None


def test_without_time_limits_one_server_is_held_however_many_large_requests_wait():
    yard = Yard({"a": 4, "b": 4, "c": 4})
    for name, gpus in {"a": 2, "b": 1, "c": 2}.items():
        yard.running(f"on-{name}", gpus, on=name)
    for number in range(3):
        yard.queued(f"large-{number}", 4)
    for number in range(5):
        yard.queued(f"small-{number}")
    result = yard.plan()
    assert result.holds == {"large-0": Hold(("b",), None)}
    assert sorted(servers_of(result).values()) == ["a", "a", "c", "c"]


def test_the_head_waits_for_tasks_rather_than_for_a_container():
    yard = Yard({"a": 4, "b": 4})
    yard.running("notebook", on="a", container=True)
    yard.running("task", 3, on="b")
    yard.queued("large", 4)
    assert yard.plan().holds["large"].server_ids == ("b",)


def test_waiting_on_containers_idles_one_server_and_never_the_only_one():
    for names, started in [("a", 3), ("ab", 3), ("abc", 6)]:
        yard = Yard(dict.fromkeys(names, 4))
        for name in names:
            yard.running(f"notebook-{name}", on=name, container=True)
        yard.queued("large", 4)
        yard.queued("also-large", 4, cpus=1)
        for number in range(9):
            yard.queued(f"small-{number}")
        assert len(yard.plan().starts) == started


def test_a_request_for_other_servers_than_the_heads_gets_a_hold_of_its_own():
    yard = Yard({"a": 2, "b": 2})
    for name in "ab":
        yard.running(f"on-{name}", on=name, time_limit_s=HOUR)
        yard.queued(f"for-{name}", 2, home_server_id=name)
    assert list(yard.plan().holds) == ["for-a", "for-b"]


def test_nothing_is_held_for_work_that_the_end_of_other_work_would_not_help():
    yard = Yard({"offline": 8, "cordoned": 4}, user_quotas={"member1": 2000})
    yard.running("current", 2, on="cordoned", owner="member1")
    yard.change("offline", closed="is offline")
    yard.change_gpus("cordoned", availability=["cordoned", "free", "free", "free"])
    yard.queued("for-offline", 8)
    yard.queued("for-cordoned", 4)
    yard.queued("at-quota", 2, owner="member1")
    yard.queued("small")
    result = yard.plan()
    assert (result.holds, list(result.starts)) == ({}, ["small"])


def test_a_gang_starts_whole_or_holds_its_servers():
    yard = Yard({"a": 2, "b": 2, "c": 2, "d": 2})
    yard.change("d", takes_gangs=False)
    yard.running("current", on="c", time_limit_s=HOUR)
    yard.queued("three", 2, servers=3)
    yard.queued("four", 2, servers=4)
    yard.queued("small")
    result = yard.step()
    assert (codes(result), servers_of(result)) == (
        {"three": "no-free-servers", "four": "too-few-servers"},
        {"small": "d"},
    )
    assert result.waits["four"].never
    yard.move_to(HOUR)
    assert [member.server_id for member in yard.plan().starts["three"].members] == ["a", "b", "c"]
