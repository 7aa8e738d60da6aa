"""What Engine 29 and its containerd store answer, by Moby's source. The engine that runs here is older."""

import asyncio
import io
import json
import tarfile
from unittest.mock import AsyncMock, Mock

import msgspec
import pytest
from aiohttp import web

from gpuyard.agent.builds.arrivals import Arrivals, require_open
from gpuyard.agent.docker.api import Api
from gpuyard.agent.docker.inspection import Inspection
from gpuyard.agent.docker.maker import DockerMaker
from gpuyard.agent.docker.pull import Puller, explain
from gpuyard.agent.docker.system import stored
from gpuyard.agent.edges import EngineRefused
from gpuyard.protocol.builds import tag_of


async def stalled_pull(request):
    answer = web.StreamResponse()
    await answer.prepare(request)
    while True:
        for layer in "ab":
            step = {"id": layer, "status": "Downloading", "progressDetail": {"current": 5, "total": 9}}
            await answer.write(json.dumps(step).encode() + b"\r\n")
        await asyncio.sleep(0.02)


def answering(document):
    async def answer(request):
        await request.read()
        return web.Response(text=json.dumps(document) + "\r\n")

    return answer


@pytest.fixture
async def api(tmp_path_factory):
    app, path = web.Application(), tmp_path_factory.mktemp("e") / "s"
    version = {"Version": "29.0.0", "ApiVersion": "1.52", "MinAPIVersion": "1.44"}
    volumes = [{"Name": "local", "UsageData": {"Size": 7}}, {"Name": "remote", "UsageData": {"Size": -1}}]
    app.router.add_get("/version", answering(version))
    app.router.add_get("/v1.44/system/df", answering({"Volumes": volumes}))
    app.router.add_post("/v1.44/images/create", stalled_pull)
    app.router.add_post("/v1.44/images/load", answering({"stream": "Error unpacking image x: no space left\n"}))
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.UnixSite(runner, path).start()
    api = Api(f"unix://{path}")
    yield api
    await api.close()
    await runner.cleanup()


async def test_a_pull_that_only_repeats_its_progress_has_stalled(api):
    with pytest.raises(EngineRefused, match="made no progress"):
        async with asyncio.timeout(30):
            await Puller(api, stall_s=0.2).pull("app:1", lambda _: None, None)


async def test_an_image_that_could_not_be_unpacked_has_not_arrived(api):
    async def chunks():
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
            tar.addfile(tarfile.TarInfo("oci-layout"))
        yield archive.getvalue()

    with pytest.raises(EngineRefused, match="no space left"):
        await DockerMaker(api).load(chunks())


async def test_a_volume_that_docker_cannot_measure_has_no_negative_size(api):
    assert [(each.name, each.size_bytes) for each in await stored(api) if each.kind == "volume"] == [("local", 7)]


def test_a_registrys_refusal_is_known_without_its_code():
    said = {
        "You have reached your unauthenticated pull rate limit": "registry-busy",
        "authentication required": "registry-denied",
    }
    assert {words: explain("app:1", f"error from registry: {words}").problem.code for words in said} == said


@pytest.mark.parametrize(
    ("asked", "gpus"),
    [
        ({"Driver": "nvidia.cdi", "DeviceIDs": ["nvidia.com/gpu=1"]}, ("1",)),
        ({"Driver": "nvidia.runtime-hook", "Count": -1}, ("all",)),
        ({"Capabilities": [["compute", "utility"]], "Count": 1}, ("0",)),
        ({"Driver": "amd", "Capabilities": [["gpu"]], "Count": -1}, ()),
    ],
)
def test_an_outside_container_holds_its_gpus_however_it_asked(asked, gpus):
    at = "2026-01-01T00:00:00Z"
    state = {"Running": True, "Pid": 1, "ExitCode": 0, "StartedAt": at, "FinishedAt": at, "OOMKilled": False}
    document = {"Id": "1", "Name": "/n", "Image": "i", "State": state, "Config": {}}
    assert msgspec.convert(document | {"HostConfig": {"DeviceRequests": [asked]}}, Inspection).container().gpus == gpus


def engine_with(image_id, layer="sha256:1", **settings):
    settings = {"Cmd": ["sh"], "Labels": {"gpuyard.own": "1"}, **settings}
    image = {"Id": image_id, "RootFS": {"Layers": [layer]}, "Config": settings}
    api = AsyncMock(**{"ask.side_effect": lambda kind, *_: msgspec.convert(image, kind)})
    return Mock(maker=DockerMaker(api), api=api)


async def test_an_own_image_is_known_in_the_other_store_though_its_id_differs():
    overlay2 = engine_with("sha256:settings", Hostname="", Image="sha256:parent", User="", Env=None, OnBuild=[])
    containerd = engine_with("sha256:manifest")
    for maker, taker in [(overlay2, containerd), (containerd, overlay2)]:
        content_id = (await maker.maker.details("made")).content_id
        await Arrivals(taker, Mock()).admit("b", "loaded", content_id)
        await require_open(taker, tag_of("b"), content_id)
        assert taker.api.tell.call_args.args[2]["tag"] == "b"


@pytest.mark.parametrize("change", [{"layer": "sha256:2"}, {"Env": ["A=1"]}, {"Healthcheck": {"Test": ["CMD", "x"]}}])
async def test_an_image_with_other_files_or_settings_does_not_get_an_own_images_name(change):
    content_id, taker = (await engine_with("made").maker.details("made")).content_id, engine_with("other", **change)
    with pytest.raises(EngineRefused, match="not the image that was made"):
        await Arrivals(taker, Mock()).admit("b", "loaded", content_id)
    taker.api.tell.assert_not_called()
