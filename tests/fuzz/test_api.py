"""A quick, seeded pass of Schemathesis over every route. bench/fuzz.py has the long one."""

import json
import subprocess

import pytest

from tests.fuzz.enclosure import NotEnclosed, enclosed, require_enclosure
from tests.hub.harness import refused
from tests.lab.network import link
from tests.lab.requirements import need_programs, need_root


@pytest.mark.timeout(600)
def test_no_route_answers_5xx_and_the_hub_logs_no_error(tmp_path):
    need_root("make namespaces")
    need_programs("setpriv", "unshare", "findmnt", "ip")
    done = subprocess.run(
        enclosed(tmp_path, "-m", "tests.fuzz.api", "--valid=1", "--awkward=1", "--files=3", "--callers", "admin"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    found = json.loads(done.stdout)
    assert found["faults"] == [], "\n\n".join(found["faults"])
    # The rest need a directory, a registry or a mishap. A new route that takes a body needs its line in sound.py.
    assert len(found["never_granted"]) < found["routes"] / 10, found["never_granted"]


def test_a_start_time_at_an_end_of_the_calendar_is_refused(hub):
    for at in ("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"):
        answer = hub.admin.post("/tasks", json={"image": "busybox", "start_at": at})
        assert refused(answer, 422, "invalid") == "The start_at must be between the years 1970 and 9000."


def test_nothing_is_sent_from_a_network_that_has_more_than_loopback(make_namespace):
    link(namespace := make_namespace(), make_namespace())
    with pytest.raises(NotEnclosed, match="besides loopback"):
        namespace.call(require_enclosure)
