from tests.scheduler.yard import HOUR, Yard, codes, servers_of


def test_a_quota_counts_shares_and_spares_work_without_a_gpu():
    yard = Yard({"gpu-01": 4}, user_quotas={"member1": 1500})
    yard.queued("whole", owner="member1")
    yard.queued("half", owner="member1", gpu_share=0.5)
    yard.queued("more", owner="member1", gpu_share=0.1)
    yard.queued("cpu", 0, owner="member1")
    result = yard.plan()
    assert (codes(result), result.holds) == ({"more": "user-quota"}, {})
    assert result.waits["more"].reason == (
        "The owner's quota is 1.5 GPUs, with 1.5 in use; only preemptible work may go beyond it."
    )


def test_a_projects_quota_is_shared_by_its_members():
    yard = Yard({"gpu-01": 4}, project_quotas={"vision-lab": 2000})
    yard.running("first", 2, owner="member1", project="vision-lab", time_limit_s=HOUR)
    yard.queued("second", owner="member2", project="vision-lab")
    yard.queued("private", owner="member2")
    result = yard.plan()
    assert (codes(result), result.estimates["second"].at) == ({"second": "project-quota"}, HOUR)


def test_work_larger_than_its_whole_quota_could_never_start():
    yard = Yard({"gpu-01": 4}, user_quotas={"member1": 1000})
    yard.queued("large", 2, owner="member1")
    wait = yard.plan().waits["large"]
    assert (wait.code, wait.never) == ("over-quota", True)


def test_gpu_memory_goes_on_the_gpu_where_it_is_within_quota():
    yard = Yard({"a-small": 1, "b-large": 2}, user_quotas={"member1": 300})
    yard.change_gpus("a-small", memory_mib=[16_000])
    yard.change_gpus("b-large", memory_mib=[80_000] * 2)
    yard.queued("notebook", owner="member1", gpu_memory_mib=8000)
    assert servers_of(yard.plan()) == {"notebook": "b-large"}


def borrowing(gpus=4):
    yard = Yard({"gpu-01": gpus}, user_quotas={"borrower": 1000, "owner": 3000})
    for number in range(gpus):
        yard.move_to(number)
        yard.queued(f"run-{number}", owner="borrower", preemptible=True)
        assert yard.step().starts
    return yard


def test_the_newest_borrowed_work_is_stopped_once_and_its_room_is_kept_for_the_owner():
    yard = borrowing()
    yard.queued("thesis", 2, owner="owner")
    result = yard.step()
    assert sorted(result.preemptions) == ["run-2", "run-3"]
    assert (codes(result), result.estimates["thesis"].at) == ({"thesis": "room-coming"}, yard.now + 60)
    yard.end("run-3")
    result = yard.step()
    assert (result.starts, result.preemptions) == ({}, {})
    yard.end("run-2")
    assert list(yard.step().starts) == ["thesis"]


def test_nothing_is_stopped_unless_that_lets_the_work_start():
    yard = borrowing()
    yard.queued("everything", 4, owner="newcomer")
    assert yard.plan().preemptions == {}


def test_a_borrower_preempts_nobody_and_goes_after_all_within_quota():
    yard = borrowing()
    yard.usage = {"owner": 99_000}
    yard.end("run-3")
    yard.queued("greedy", owner="borrower", preemptible=True)
    yard.queued("thesis", owner="owner")
    result = yard.plan()
    assert (list(result.starts), result.preemptions) == (["thesis"], {})


def test_the_least_work_is_stopped():
    yard = Yard({"a": 4, "b": 4}, user_quotas={"borrower": 0})
    for id, gpus, on in [("four", 4, "a"), ("one", 1, "b"), ("three", 3, "b")]:
        yard.running(id, gpus, on=on, owner="borrower", preemptible=True)
    yard.queued("thesis", 2, owner="owner")
    assert list(yard.plan().preemptions) == ["three"]


def test_work_that_is_not_preemptible_keeps_running_when_its_quota_is_lowered():
    yard = Yard({"gpu-01": 2}, user_quotas={"member1": 0})
    yard.running("firm", 2, owner="member1")
    yard.queued("thesis", owner="owner")
    assert yard.plan().preemptions == {}


def test_one_members_preemptible_sweep_does_not_lock_the_project_out():
    yard = Yard({"gpu-01": 2}, project_quotas={"vision-lab": 1000})
    yard.running("sweep", owner="member1", project="vision-lab", preemptible=True)
    yard.queued("thesis", owner="member2", project="vision-lab")
    assert list(yard.plan().starts) == ["thesis"]


def test_small_work_does_not_refill_a_quota_for_ever_while_a_large_task_waits_for_it():
    for container, started in [(False, []), (True, ["small"])]:
        yard = Yard({"gpu-01": 8}, project_quotas={"vision-lab": 2000})
        yard.running("current", owner="member1", project="vision-lab", container=container)
        yard.queued("large", 2, owner="member2", project="vision-lab")
        yard.queued("small", owner="member1", project="vision-lab")
        assert list(yard.plan().starts) == ["small"]
        yard.move_to(7 * HOUR)
        assert list(yard.plan().starts) == started
