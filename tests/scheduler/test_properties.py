"""Seeded days of random work, checked against the yard's own ledger after every pass."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from gpuyard.scheduler.fairness import size_of
from gpuyard.scheduler.planning import plan
from gpuyard.scheduler.worth import learn
from tests.scheduler.yard import HOUR, Yard

SEEDS = range(6)


def random_work(yard, chance, id, **fields):
    takes_s = chance.randint(600, 4 * HOUR)
    gpus = chance.choice([0, 1, 1, 1, 1, 2, 2, 4])
    drawn = {
        "gpu_share": chance.choice([None, 0.25, 0.6]) if gpus == 1 else None,
        "servers": chance.choice([1, 1, 1, 1, 2]),
        "cpus": chance.choice([None, 4, 30]),
        "memory_mib": chance.choice([None, 200_000]),
        "owner": chance.choice("abc"),
        "project": chance.choice([None, "lab"]),
        "sweep_id": chance.choice([None, None, "sweep"]),
        "max_running": 2,
        "priority": chance.choice([0, 1]),
        "preemptible": chance.random() < 0.4,
        "time_limit_s": chance.choice([None, takes_s, 2 * takes_s]),
    }
    yard.queued(id, gpus, takes_s, **drawn | fields)


def days(seed):
    chance = random.Random(seed)
    yard = Yard({"s1": 4, "s2": 4, "s3": 2}, user_quotas={"a": 2000, "b": 4000}, project_quotas={"lab": 5000})
    for number in range(6 * (seed % 2)):
        holder, start = chance.choice([{"owner": "c"}, {"project": "lab"}]), (4 * number + chance.random()) * HOUR
        yard.book(chance.sample(["s1/0", "s1/1", "s1/2", "s1/3", "s2/0", "s3/1"], 4), start, start + 2 * HOUR, **holder)
    for number in range(40):
        random_work(yard, chance, str(number), container=bool(seed % 2) and chance.random() < 0.2)
        if number == 10:
            yard.mix = learn(yard.requests.values())
        for result in yard.passes_until(yard.now + chance.randint(1, HOUR // 2)):
            yield yard, result
    for result in yard.passes_until(10_000 * HOUR):
        yield yard, result


@pytest.mark.parametrize("seed", SEEDS)
def test_never_overbooked_or_over_quota_gangs_are_whole_and_all_that_can_run_does(seed):
    for yard, result in days(seed):
        assert max(yard.held().values(), default=0) <= 1000
        assert all(each.reserved_cpus <= 64 and each.reserved_memory_mib <= 500_000 for each in yard.fleet())
        firm = Counter()
        for id, work in yard.work.items():
            request = yard.requests[id]
            assert len({place.server_id for place in work.places}) == request.servers
            assert {len(set(place.gpu_uuids)) for place in work.places} == {request.gpus}
            lesson = any(
                b.project == work.project == "lab" and b.start <= work.started_at < b.end for b in yard.bookings
            )
            accounts = [work.project] if lesson else [work.owner, work.project]
            firm.update(dict.fromkeys(accounts, 0 if work.preemptible else size_of(work)))
        assert yard.intruders() == []
        assert all(firm[who] <= most for who, most in {**yard.policy.user_quotas, "lab": 5000}.items())
        assert sum(work.sweep_id == "sweep" for work in yard.work.values()) <= 2
        assert all(yard.work[id].preemptible for id in result.preemptions)
        assert result.waits.keys() == result.estimates.keys() == yard.queue.keys()
        assert all((each.at is None) == bool(each.unknown) for each in result.estimates.values())
        assert all(each.at is None or each.at > yard.now for each in result.estimates.values())
    assert all(wait.never for wait in result.waits.values())


@pytest.mark.parametrize("seed", range(2))
def test_the_same_input_gives_the_same_plan_in_whatever_order_servers_and_running_work_come(seed):
    for yard, _ in days(seed):
        context = replace(yard.context(), running=list(yard.work.values())[::-1])
        assert plan(yard.fleet()[::-1], list(yard.queue.values()), context) == yard.plan()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_second_pass_with_nothing_new_preempts_nothing_more_for_the_same_request(seed):
    for yard, result in days(seed):
        if served := {each.for_request_id for each in result.preemptions.values()}:
            assert served.isdisjoint(each.for_request_id for each in yard.plan().preemptions.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_backfill_never_delays_the_head(seed):
    chance, yard = random.Random(seed), Yard({"s1": 4, "s2": 4, "s3": 2})
    plain = {"owner": "a", "sweep_id": None, "priority": 0}
    promised, began = {}, {}
    for number in range(41):
        random_work(yard, chance, str(number), **plain, **({"time_limit_s": 4 * HOUR} if number % 5 else {}))
        for result in yard.passes_until(yard.now + (chance.randint(1, HOUR // 2) if number < 40 else 10_000 * HOUR)):
            for id in promised.keys() & result.starts.keys():
                began.setdefault(id, yard.now)
            hold = result.holds.get(head := next(iter(yard.queue), None))
            if hold and hold.until and head not in began:
                promised.setdefault(head, hold.until)
    assert len(promised) > 5
    assert [id for id, until in promised.items() if began[id] > until] == []


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_no_booked_gpu_stays_empty_while_its_holders_work_could_run_there(seed):
    seen = 0
    for yard, result in days(seed):
        for booking in (each for each in yard.bookings if each.start <= yard.now < each.end):
            seen += 1
            empty = any(not yard.held()[uuid] and (server, uuid) not in result.kept for server, uuid in booking.gpus)
            yard.queued("probe", owner=booking.owner or "d", project=booking.project, preemptible=True, priority=-1)
            assert "probe" in yard.plan().starts or not empty
            del yard.queue["probe"]
    assert seen > 10


@pytest.mark.parametrize("seed", range(3))
def test_large_work_does_not_starve_behind_endless_containers_on_the_only_server(seed):
    chance, yard = random.Random(seed), Yard({"s1": 8})
    for hour in range(72):
        if len(yard.queue) < 3:
            yard.queued(f"notebook-{hour}", container=True, takes_s=chance.randint(3 * HOUR, 12 * HOUR))
        if hour == 5:
            yard.queued("large", 8, takes_s=HOUR)
        list(yard.passes_until((hour + 1) * HOUR))
    assert yard.started_at["large"] < 24 * HOUR


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("owner", ["a", "newcomer"])
def test_large_work_does_not_starve_behind_endless_small_work_without_time_limits(seed, owner):
    chance, yard = random.Random(seed), Yard({"s1": 4, "s2": 4})
    for hour in range(48):
        for each in "ab":
            for number in range(4 - sum(request.owner == each for request in yard.queue.values())):
                yard.queued(f"{each}-{hour}-{number}", owner=each, takes_s=chance.randint(HOUR, 4 * HOUR))
        if hour == 5:
            yard.queued("large", 4, owner=owner, servers=1 + seed % 2, takes_s=HOUR)
        list(yard.passes_until((hour + 1) * HOUR))
    assert yard.started_at["large"] < 24 * HOUR
