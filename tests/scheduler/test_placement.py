import pytest

from gpuyard.scheduler.model import Request
from gpuyard.scheduler.prices import remainder_worths
from gpuyard.scheduler.worth import learn
from tests.scheduler.yard import Yard, servers_of


def seen(*shapes):
    return learn(Request("", "", **{"gpus": 1, **shape}) for shape in shapes)


def test_a_tasks_gpus_stay_on_one_nvlink_and_single_gpus_break_no_pair():
    yard = Yard({"s": 4})
    yard.change_gpus("s", nvlink_group=["x", "y", "x", "y"])
    for id, gpus in [("one", 1), ("another", 1), ("pair", 2)]:
        yard.queued(id, gpus)
    assert [start.gpu_uuids for start in yard.plan().starts.values()] == [("s/0",), ("s/2",), ("s/1", "s/3")]


def test_nvlink_goes_before_a_pcie_root_and_that_before_a_tight_fit():
    yard = Yard({"apart": 2, "pcie": 4, "nvlink": 4})
    yard.change_gpus("apart", pcie_root="pq")
    yard.change_gpus("pcie", pcie_root="pqqr")
    yard.change_gpus("nvlink", nvlink_group=[None, None, "x", "x"])
    yard.queued("first", 2)
    yard.queued("second", 2)
    assert [start.gpu_uuids for start in yard.plan().starts.values()] == [
        ("nvlink/2", "nvlink/3"),
        ("pcie/1", "pcie/2"),
    ]


def test_a_share_leaves_a_remainder_that_people_ask_for():
    yard = Yard({"a": 1, "b": 1})
    yard.running("half", on="a", gpu_share=0.5)
    yard.running("most", on="b", gpu_share=0.3)
    yard.queued("new", gpu_share=0.2)
    assert servers_of(yard.plan()) == {"new": "a"}
    yard.mix = seen({"gpu_share": 0.5})
    assert servers_of(yard.plan()) == {"new": "b"}


def test_work_that_needs_many_cpus_goes_where_it_strands_no_gpu():
    yard = Yard({"lean": 2, "rich": 4})
    yard.change("lean", cpus=16)
    yard.mix = seen({"cpus": 8})
    yard.queued("loader", cpus=16)
    assert servers_of(yard.plan()) == {"loader": "rich"}


def test_work_for_any_model_leaves_the_model_that_others_insist_on():
    yard = Yard({"a": 1, "b": 2})
    yard.change_gpus("a", model=["H100"])
    yard.mix = seen({"gpu_models": ("H100",)}, {})
    yard.queued("any")
    assert servers_of(yard.plan()) == {"any": "b"}


def test_small_work_breaks_no_empty_server_whatever_was_seen():
    for mix in ((), seen({}), seen({"gpu_share": 0.5}, {"cpus": 4}), seen({}, {"gpus": 4})):
        yard = Yard({"a": 4, "b": 4})
        yard.running("current", 3, on="b")
        yard.mix = mix
        yard.queued("small")
        assert servers_of(yard.plan()) == {"small": "b"}


def test_a_remainder_is_worth_what_would_otherwise_need_a_gpu_of_its_own():
    worths = remainder_worths(((100, 1), (500, 50), (800, 50)))
    assert [worths[size] for size in (200, 500, 800, 1000)] == pytest.approx([0, 500, 1000, 1000], abs=25)


def test_a_pass_too_large_to_weigh_still_fills_the_fleet_and_overbooks_nothing():
    yard = Yard({f"s{number}": 8 for number in range(150)})
    for number in range(1300):
        yard.queued(str(number), cpus=1 + number % 700 / 100)
    assert len(yard.step().starts) == 1200
    assert set(yard.held().values()) == {1000}
