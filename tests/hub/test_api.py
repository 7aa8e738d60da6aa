from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuyard.hub.log.refusals import PER_MINUTE
from tests.hub.harness import PASSWORD, ok, refused

BAD_CONTAINERS = [
    ({"image": None}, "The image must be a valid string."),
    ({"name": "x" * 10_000}, "The name must have at most 100 characters."),
    ({"name": "  "}, "The name must not be empty."),
    ({"name": "a\x1b[2Jb"}, "The name must not hold line breaks or control characters."),
    ({"image": "Not An Image"}, "The image must be a Docker image name in lower case, such as pytorch/pytorch:latest."),
    ({"gpu": 2}, "There is no field gpu."),
    ({"gpus": -1}, "The gpus must be greater than or equal to 0."),
    (
        {"command": "python 'train.py"},
        "The command cannot be read: it has a quote that is never closed, or ends in a backslash.",
    ),
    ({"command": "a " * 16_385}, "The command must have at most 32,768 characters."),
    ({"command": ["a\0b"]}, "The command.0 must not hold a NUL character."),
    ({"env": {"A=B": "1"}}, "The env.A=B is no variable name; use letters, digits and _."),
    (
        {"env": {"NVIDIA_VISIBLE_DEVICES": "all"}},
        "The env.NVIDIA_VISIBLE_DEVICES is set by gpuyard itself; ask for GPUs with `gpus`.",
    ),
    ({"command": ["x" * 30_000] * 3}, "The request must have at most 64 KiB of command and env together."),
]


def test_a_bad_field_gets_one_sentence_that_names_it_and_nothing_is_made(hub):
    hub.server()
    for fields, sentence in BAD_CONTAINERS:
        assert refused(hub.admin.post("/containers", json={"image": "busybox", **fields}), 422, "invalid") == sentence
    assert ok(hub.admin.get("/containers"))["items"] == []
    assert [entry["outcome"] for entry in hub.log("container.create")] == ["refused"] * len(BAD_CONTAINERS)


@pytest.mark.parametrize(
    "body",
    [
        b'{"image": ',
        b"[]",
        b"\xff\xfe{",
        b"[" * 100_000,
        b'{"image": "a", "name": "\\ud800"}',
        b'{"\\ud800": 1}',
        b'{"image": "a", "env": {"\\ud800": "\\ud800"}}',
        b'{"image": "a", "cpus": NaN}',
    ],
    ids=range(8),
)
def test_a_broken_body_gets_a_problem_document(hub, body):
    response = hub.admin.post("/containers", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)
    assert response.json()["detail"].endswith(".")


def test_a_body_past_the_limit_is_refused_with_or_without_its_length(hub):
    body = b" " * (1024 * 1024 + 1)
    assert "1024 KiB" in refused(hub.admin.post("/tokens", content=body), 413, "too-large")
    assert "1024 KiB" in refused(hub.admin.post("/tokens", content=iter([body])), 413, "too-large")
    assert "32 KiB" in refused(hub.client().post("/tokens", content=body), 413, "too-large")


def test_an_unknown_route_or_method_is_a_problem_document(hub):
    refused(hub.admin.get("/nothing"), 404, "not-found")
    refused(hub.admin.put("/servers"), 405, "method-not-allowed")


def test_pages_hold_every_item_once(hub):
    for number in range(5):
        hub.puppet(f"gpu-{number}")
    for path in ("/servers", "/log"):
        whole, paged, params = ok(hub.admin.get(path))["items"], [], {"limit": 2}
        while (page := ok(hub.admin.get(path, params=params)))["next"]:
            paged += page["items"]
            params["cursor"] = page["next"]
        assert paged + page["items"] == whole
        assert len(whole) >= 5
        refused(hub.admin.get(path, params={"cursor": "nonsense"}), 422, "bad-cursor")
        refused(hub.admin.get(path, params={"limit": 1001}), 422, "invalid")


def test_a_repeated_request_creates_once_for_each_user(hub):
    hub.server(gpus=8)

    def post(client, image="busybox"):
        return client.post("/containers", json={"image": image}, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(5) as pool:
        [first] = {ok(response)["id"] for response in pool.map(post, [hub.admin] * 5)}
    assert ok(post(hub.user("member1")))["id"] != first
    assert len(ok(hub.admin.get("/containers"))["items"]) == 2
    refused(post(hub.admin, "alpine"), 422, "idempotency-key-reused")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/join-tokens", {}),
        ("/users", {"username": "member1", "password": PASSWORD}),
        ("/tokens", {"username": "admin", "password": PASSWORD}),
    ],
)
def test_every_creating_route_honours_the_key(hub, path, body):
    first, second = (ok(hub.admin.post(path, json=body, headers={"Idempotency-Key": "k"})) for _ in range(2))
    assert first == second


def test_a_stranger_cannot_fill_the_log(hub):
    stranger = hub.client()
    for _ in range(PER_MINUTE + 10):
        stranger.delete("/servers/0")
    entries = hub.log("server.delete")
    assert len(entries) == PER_MINUTE
    assert "Further refusals" in entries[0]["detail"]


def test_answers_forbid_framing_and_other_hosts(hub):
    policy = hub.admin.get("/me").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy


def test_a_look_that_is_refused_is_logged_only_where_the_right_is_lacking(hub):
    member, viewer, server = hub.user("member1"), hub.user("viewer1", "viewer"), hub.server()
    files = f"/containers/{hub.run(server_id=server.id, home=False)['id']}/files"
    refused(member.post("/me/home/files", json={}), 409, "no-home-yet")
    refused(hub.admin.post(files, json={}), 409, "not-running")
    for what in ("queue", "bookings", "power-operations"):
        refused(hub.admin.post(f"/{what}/preview", json={"gpus": "half typed"}), 422, "invalid")
    for path, broken in (("/users/import", b"PK\3\4"), ("/settings/file", b"[")):
        assert hub.admin.post(path, params={"dry_run": True}, files={"file": broken}).status_code == 422
    assert [entry for entry in hub.log() if entry["outcome"] == "refused"] == []

    refused(viewer.post("/me/home/files", json={}), 403, "forbidden")
    assert member.post(files, json={}).status_code == 404
    refused(hub.admin.post(files, json={"writing": True}), 409, "not-running")
    assert len([entry for entry in hub.log() if entry["outcome"] == "refused"]) == 3
