"""A real agent that meets real hubs which are not the one that it joined."""

import json
from contextlib import closing

from tests.hub.harness import RunningHub
from tests.lab import GPUYARD, free_port


def test_a_new_address_is_stored_only_if_it_answers_and_a_hub_that_forgot_the_agent_does_not_end_it(
    spawn, cleanup, tmp_path
):
    def agent(*flags):
        env = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
        return spawn([*GPUYARD, "agent", "--data", tmp_path / "agent", *flags], env=env)

    def stored_address():
        return json.loads((tmp_path / "agent/membership.json").read_text())["content"]["hubs"][0]

    own, empty = (cleanup.enter_context(closing(RunningHub(tmp_path / name))) for name in ("own", "empty"))
    assert agent("--hub", own.url, "--token", own.invite()["token"], "--join-only").wait() == 0

    mistyped = agent("--hub", f"http://127.0.0.1:{free_port()}", "--join-only")
    assert (mistyped.wait(), stored_address()) == (1, own.url)
    assert "cannot be reached" in mistyped.output()
    assert (agent("--hub", empty.url, "--join-only").wait(), stored_address()) == (0, empty.url)

    waiting = agent()
    waiting.wait_for("The hub does not know this agent; give it a new join token. Trying again.")
    assert waiting.running
