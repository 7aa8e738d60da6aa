"""Records what an agent and its hub say to each other, with what a user asks and sees meanwhile."""

import json
from contextlib import ExitStack, closing
from unittest import mock

import msgspec

from gpuyard.agent.link import join, trimming
from gpuyard.agent.link.dialler import Link
from tests.compatibility.stored import BLUEPRINTS, simulated
from tests.hub.harness import RunningHub, ok
from tests.lab import wait_until


def record(folder):
    steps = []
    send, receive, ask_hub = Link.send, Link.receive, join._ask

    async def noting_send(link, message):
        frame = json.loads(trimming.encode(message))
        if frame["type"] != "report" or sum(step.get("agent", {}).get("type") == "report" for step in steps) < 3:
            steps.append({"agent": frame})
        await send(link, message)

    async def noting_receive(link):
        message = await receive(link)
        steps.append({"hub": json.loads(msgspec.json.encode(message))})
        return message

    async def noting_join(session, method, url, **options):
        steps.append({"join": options["json"] | {"token": None, "credential": None}})
        return await ask_hub(session, method, url, **options)

    def ask(method, path, body=None):
        steps.append(step := {"ask": [method, path, body]})
        answer = ok(hub.admin.request(method, path, json=body)) or {}
        step["id"] = answer.get("id")
        return answer

    def see(path, **fields):
        wait_until(lambda: fields.items() <= hub.admin.get(path).json().items(), f"{path} to have {fields}")
        steps.append({"see": [path, fields]})

    with ExitStack() as stack:
        hub = stack.enter_context(closing(RunningHub(folder / "hub")))
        stack.enter_context(mock.patch.multiple(Link, send=noting_send, receive=noting_receive))
        stack.enter_context(mock.patch.object(join, "_ask", noting_join))
        stack.enter_context(simulated(BLUEPRINTS[0], folder / "server", hub.url, hub.invite()["token"]))
        server = f"/servers/{wait_until(hub.servers)[0]['id']}"
        see(server, status="online")
        body = {"name": "notebook", "image": "ubuntu:24.04", "command": ["echo", "hello"], "env": {"SEED": "1"}}
        container = f"/containers/{ask('POST', '/containers', body)['id']}"
        see(container, state="running")
        ask("POST", f"{server}/images/prune", {"dry_run": True})
        ask("POST", f"{server}/checkup")
        for action, state in (("stop", "stopped"), ("start", "running")):
            ask("POST", f"{container}/{action}")
            see(container, state=state)
        body = {"name": "train", "image": "ubuntu:24.04", "command": ["sleep", "1"], "mig_profile": "1g.5gb"}
        see(f"/tasks/{ask('POST', '/tasks', body)['id']}", state="succeeded", exit_code=0)
        ask("DELETE", container)
        see(container, code="no-such-container")
    return steps
