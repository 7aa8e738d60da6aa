"""Today's hub, and each release's agent, word for word."""

import json
from datetime import UTC, datetime

import httpx
import pytest

from gpuyard.protocol import link
from tests.compatibility.stored import RELEASES, read
from tests.hub.harness import ok
from tests.hub.puppet import Puppet
from tests.lab import wait_until


class OldAgent(Puppet):
    def __init__(self, url, steps):
        super().__init__(url, "unused")
        said = [step["agent"] for step in steps if "agent" in step]
        calls = {step["hub"]["call_id"]: step["hub"]["request"] for step in steps if "call_id" in step.get("hub", ())}
        for reply in (frame for frame in said if frame["type"] == "reply"):
            self.answers[calls[reply["call_id"]]["type"]] = lambda _, reply=reply: reply["result"]
        self.hello, self.last_report, self.ever_ordered = said[0], None, {}

    def send(self, message):
        if isinstance(message, dict) and message["type"] == "report":
            self.last_report = message = message | {"at": datetime.now(UTC)}
        super().send(self.hello if isinstance(message, link.Hello) else message)

    def report(self):
        if self.last_report:
            self.send(self.last_report)

    def _take(self, message):
        if isinstance(message, link.Orders):
            self.ever_ordered |= {(each.spec.name, each.want, each.generation): each for each in message.orders}
        if isinstance(message, link.Call) and json.loads(bytes(message.request))["type"] not in self.answers:
            problem = {"code": "unknown-call", "detail": "This server's agent is too old for that; upgrade it."}
            self.send({"type": "reply", "call_id": message.call_id, "problem": problem})
        else:
            super()._take(message)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_hub_takes_an_older_agent_through_its_recorded_day(hub, cleanup, release):
    steps, ids, removals = read(release, "conversation"), {}, set()
    agent = OldAgent(hub.url, steps)
    cleanup.callback(agent.close)

    def with_todays_ids(value):
        text = json.dumps(value)
        for old, new in ids.items():
            text = text.replace(old, new)
        return json.loads(text)

    for step in steps:
        match with_todays_ids(step):
            case {"join": body}:
                body |= {"token": hub.invite()["token"], "credential": agent.credential}
                agent.id = ok(httpx.post(f"{hub.url}/api/v1/agents", json=body))["server_id"]
            case {"agent": {"type": "hello"}}:
                agent.connect(tell_all=False)
                agent.silent = False
            case {"agent": frame} if frame["type"] != "reply":
                agent.send(frame)
            case {"hub": {"type": "welcome", "server_id": server_id}}:
                ids[server_id] = agent.id
            case {"hub": {"type": "orders"}}:
                for old in step["hub"]["orders"]:
                    key = old["spec"]["name"], old["want"], old["generation"]
                    new = wait_until(lambda key=key: agent.ever_ordered.get(key), f"the order {key}")
                    ids |= {old["workload_id"]: new.workload_id, old["attempt_id"]: new.attempt_id}
                # An agent lists a removed workload until its order has gone, and the hub may read only the last list.
                ordered = {ids[old["workload_id"]] for old in step["hub"]["orders"] if old["want"] == "removed"}
                wait_until(lambda done=removals - ordered: done.isdisjoint(agent.orders), "a removal to be noted")
                removals = ordered
            case {"ask": [method, path, body]}:
                answer = ok(hub.admin.request(method, path, json=body))
                ids |= {step["id"]: answer["id"]} if step["id"] else {}
            case {"see": [path, fields]}:
                wait_until(lambda p=path, f=fields: f.items() <= hub.admin.get(p).json().items(), f"{path}: {fields}")
    assert (agent.refusal, hub.log("server.offline")) == (None, [])
    assert "allocated" not in [gpu["availability"] for gpu in hub.row(agent)["gpus"]]
