from types import SimpleNamespace

import pytest

from gpuyard.cli.tasks.tasks_text import remark


@pytest.mark.parametrize(
    ("state", "reason_code", "note"),
    [
        ("failed", "exit-code", "exit code 137"),
        ("failed", "evicted", "The reason."),
        ("failed", "out-of-memory", "The reason."),
        ("starting", "unschedulable", "The reason."),
    ],
)
def test_the_list_gives_an_exit_code_only_where_that_is_the_whole_cause(state, reason_code, note):
    task = SimpleNamespace(state=state, reason_code=reason_code, reason="The reason.", exit_code=137, attempt=1)
    assert remark(task) == note
