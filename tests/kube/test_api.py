"""Answers that the tests' own API server does not give: it is never busy, and has no cache to send bookmarks."""

import asyncio
import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.kube.api import TRIES_WHILE_BUSY, Api, ApiError
from gpuyard.kube.credentials import Credentials
from gpuyard.kube.mirror import Mirror
from gpuyard.kube.seen import Pod
from tests.lab.waiting import eventually

BOOKMARK = """{"type":"BOOKMARK","object":{"kind":"Pod","apiVersion":"v1","metadata":{"resourceVersion":"7"},\
"spec":{"containers":null},"status":{}}}\n"""


@pytest.fixture
async def scripted(tmp_path):
    """An Api, the answers that it will get, and what it has asked. After the last answer comes silence."""
    answers, asked, authority = [], [], OwnAuthority(tmp_path, ["127.0.0.1"])

    async def answer(request):
        asked.append((request.path_qs, await request.text()))
        return answers.pop(0) if answers else await asyncio.Future()

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(authority.certificate_file, authority.key_file)
    server = RawTestServer(answer)
    await server.start_server(ssl=tls)
    api = Api(Credentials(server=f"https://127.0.0.1:{server.port}", ca_pem=authority.pem.decode(), token="t"))
    yield api, answers, asked
    await api.close()
    await server.close()


async def test_a_busy_server_is_asked_again_a_few_times(scripted):
    api, answers, asked = scripted

    def busy():
        return web.Response(status=429, text="Too many requests, please try again later.", headers={"Retry-After": "0"})

    answers += [busy(), busy(), web.json_response({"made": True})]
    assert await api.create("/pods", {"a": 1}, dict) == {"made": True}
    assert asked == [("/pods", '{"a":1}')] * 3
    answers += [busy() for _ in range(TRIES_WHILE_BUSY)]
    with pytest.raises(ApiError, match="429"):
        await api.call("GET", "/pods")


async def test_a_conflict_over_a_quota_does_not_pass_for_an_object_that_is_there(scripted):
    api, answers, _ = scripted
    words = 'Operation cannot be fulfilled on resourcequotas "all": the object has been modified'
    answers += [
        web.json_response({"reason": kind, "message": words}, status=409) for kind in ("AlreadyExists", "Conflict")
    ]
    assert await api.create("/secrets", {}) is None
    with pytest.raises(ApiError, match="resourcequotas"):
        await api.create("/secrets", {})


async def test_no_redirect_is_followed(scripted):
    api, answers, asked = scripted
    for request in (api.call("GET", "/here"), api.socket("/here", ["v5"])):
        answers[:] = [web.Response(status=307, headers={"Location": "/there"}), web.Response()]
        with pytest.raises(ApiError, match="307"):
            await request
    assert [path for path, _ in asked] == ["/here"] * 2


async def test_a_watch_goes_on_from_a_bookmark_and_its_silence_is_noticed(scripted, monkeypatch):
    api, answers, asked = scripted
    answers += [web.json_response({"metadata": {"resourceVersion": "5"}}), web.Response(text=BOOKMARK)]
    mirror = Mirror(api, "/pods", Pod, lambda pod: pod, lambda *_: None)
    take = mirror._take
    monkeypatch.setattr(
        mirror, "_take", lambda news: monkeypatch.setattr(f"{Mirror.__module__}.SILENCE_S", 0.05) or take(news)
    )
    task = asyncio.create_task(mirror.run(lambda: None))
    try:
        await eventually(lambda: mirror.problem and len(asked) > 2)
    finally:
        task.cancel()
    assert (mirror.problem, "resourceVersion=7" in asked[2][0]) == ("The API server does not answer in time.", True)


async def test_an_answer_or_an_event_past_its_limit_is_refused(scripted, monkeypatch):
    api, answers, _ = scripted
    monkeypatch.setattr("gpuyard.kube.api.MAX_ANSWER_MIB", 1)
    monkeypatch.setattr("gpuyard.kube.mirror.MAX_EVENT_MIB", 2)
    answers += [web.Response(body=b"{}".ljust(size)) for size in (2**20, 2**20 + 1)]
    assert await api.call("GET", "/pods", None, dict) == {}
    with pytest.raises(ApiError, match="more than 1 MiB"):
        await api.call("GET", "/pods", None, dict)

    answers += [web.json_response({"metadata": {"resourceVersion": "5"}}), web.Response(body=b" " * (2**21 + 1))]
    mirror = Mirror(api, "/pods", Pod, lambda pod: pod, lambda *_: None)
    task = asyncio.create_task(mirror.run(lambda: None))
    try:
        assert "more than 2 MiB" in await eventually(lambda: mirror.problem)
    finally:
        task.cancel()
