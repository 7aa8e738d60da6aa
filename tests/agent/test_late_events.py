"""An order of events that a real engine has only now and then."""

import json
from datetime import UTC, datetime

import pytest
from aiohttp import web

from gpuyard.agent.docker.engine import DockerEngine
from tests.agent.test_newer_engines import answering


@pytest.mark.parametrize(("event", "told"), [("oom", True), ("kill", False)])
async def test_a_lack_of_memory_counts_though_docker_heard_of_it_after_the_exit(tmp_path_factory, event, told):
    async def events(request):
        window = float(request.query["since"]) <= at.timestamp() + 0.1 <= float(request.query["until"])
        wanted = json.loads(request.query["filters"]) == {"container": ["1"], "event": [event]}
        return web.Response(text="{}\n" * (window and wanted))

    app, path, at = web.Application(), tmp_path_factory.mktemp("e") / "s", datetime(2026, 1, 5, tzinfo=UTC)
    state = {"Running": False, "Pid": 0, "ExitCode": 137, "OOMKilled": False}
    state |= dict.fromkeys(["StartedAt", "FinishedAt"], at.isoformat())
    inspection = {"Id": "1", "Name": "/n", "Image": "i", "State": state, "Config": {}, "HostConfig": {}}
    app.router.add_get("/version", answering({"Version": "20.10.24", "ApiVersion": "1.41"}))
    app.router.add_get("/v1.41/containers/1/json", answering(inspection))
    app.router.add_get("/v1.41/events", events)
    runner, engine = web.AppRunner(app), DockerEngine(f"unix://{path}")
    await runner.setup()
    await web.UnixSite(runner, path).start()
    try:
        assert (await engine.container("1")).out_of_memory == told
    finally:
        await engine.close()
        await runner.cleanup()
