from dataclasses import replace

import pytest

from gpuyard.scheduler.planning import plan
from tests.scheduler.test_planning import ask, server


def with_memory(each, memory_mib):
    return replace(each, gpus=tuple(replace(gpu, memory_mib=memory_mib) for gpu in each.gpus))


def test_three_thirds_share_one_gpu_and_leave_the_other_whole():
    thirds = [ask(str(number), gpu_share=1 / 3) for number in range(3)]
    result = plan([server("s", "..")], [*thirds, ask("whole"), ask("late", gpu_share=0.5)])
    assert [start.gpu_uuids for start in result.starts.values()] == [("s/0",)] * 3 + [("s/1",)]
    assert (result.starts["0"].thousandths, result.starts["0"].cpus) == (333, 5.33)
    assert result.waits["late"].reason == "No GPU has a share of 0.5 free now (1 allocated, 1 shared)."


def test_gpu_memory_is_rounded_up_to_thousandths_of_a_gpu_whose_memory_is_known():
    fleet = [server("unknown", "."), with_memory(server("known", "."), 40960)]
    result = plan(fleet, [ask("fits", gpu_memory_mib=1000), ask("huge", gpu_memory_mib=50000)])
    assert (result.starts["fits"].server_id, result.starts["fits"].thousandths) == ("known", 25)
    assert result.waits["huge"].never
    assert result.waits["huge"].reason.endswith("the most that can be asked for is 40G.")


def test_a_share_never_goes_on_a_gpu_in_mig_mode():
    mig = server("s", ".")
    mig = replace(mig, gpus=(replace(mig.gpus[0], availability="mig"),))
    assert plan([mig], [ask(gpu_share=0.5)]).waits["work"].code == "no-free-share"


def test_an_image_goes_only_where_the_driver_is_new_enough_or_unknown():
    old = server("old", ".", cuda=(12, 2), driver="535.104")
    assert plan([old, server("unknown", "..")], [ask(cuda=(13, 0))]).starts["work"].server_id == "unknown"
    assert plan([old], [ask(cuda=(13, 0))]).waits["work"].reason == (
        "The image needs CUDA 13.0, and the driver 535.104 of old supports only 12.2; use an older image."
    )


def test_a_home_on_a_full_server_says_where_the_work_could_start():
    wait = plan([server("home", "a"), server("other", ".")], [ask(home_server_id="home")]).waits["work"]
    assert (wait.code, wait.elsewhere_server_id) == ("home-server-full", "other")
    wait = plan([server("home", "a"), server("other", "a")], [ask(home_server_id="home")]).waits["work"]
    assert (wait.code, wait.elsewhere_server_id) == ("no-free-gpus", None)


@pytest.mark.parametrize(
    ("asked", "lack"),
    [
        ({"gpus": 2}, "own does not have 2 free GPUs now (1 allocated); it has 1 free."),
        ({"mig_profile": "3g.20gb"}, "No GPU on own offers the MIG profile 3g.20gb."),
        ({"cpus": 4}, "Other work on own has reserved too much to leave 4 CPUs free."),
    ],
)
def test_a_reason_that_is_about_one_server_names_it_and_the_tie(asked, lack):
    def reason(**tie):
        fleet = [server("own", "a.", reserved_cpus=30), server("other", "aa")]
        return plan(fleet, [ask(**asked, **tie)]).waits["work"].reason

    assert reason(server_id="own") == f"{lack} It is tied to own, and cannot use another server."
    assert reason(home_server_id="own") == f"{lack} The owner's home ties it to own."


@pytest.mark.parametrize(
    ("offered", "asked", "code"),
    [
        ({"home_root": "nfs"}, {"home_root": "nfs"}, "home-unreachable"),
        ({"folders": frozenset({"data"})}, {"folders": frozenset({"data"})}, "no-such-folder"),
    ],
)
def test_work_goes_only_where_its_files_are(offered, asked, code):
    assert plan([server("a", "."), server("b", "..", **offered)], [ask(**asked)]).starts["work"].server_id == "b"
    assert plan([server("a", ".")], [ask(**asked)]).waits["work"].code == code
