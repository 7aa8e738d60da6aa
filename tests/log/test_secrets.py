"""A secret goes through every route that takes one, both where it is taken and where it is refused."""

import base64
import re
import socket
import time
from collections import defaultdict

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from gpuyard.hub.app import create_app
from gpuyard.hub.log.index import FILE_NAME
from tests.hub.harness import PASSWORD, ok
from tests.lab.folders import holding

SECRET = "hush" + "z" * 28
SECRET_FIELD = re.compile(r".*password|.*secret|token|credential|otp|code|env|args|command|public_key")
CHANNELS = {"POST /alert-channels", "PATCH /alert-channels/{id}"}  # their `url` holds one
FILES = {"POST /settings/file"}


def routes_that_take_one():
    document = create_app().openapi()

    def fields(schema, seen=()):
        if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in seen:
            yield from fields(document["components"]["schemas"][name], (*seen, name))
        inner = schema.get("properties", {})
        yield from inner
        for part in (*inner.values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
            yield from fields(part, seen)

    return {
        f"{verb.upper()} {path.removeprefix('/api/v1')}"
        for path, verbs in document["paths"].items()
        for verb, operation in verbs.items()
        for content in operation.get("requestBody", {}).get("content", {}).values()
        if any(map(SECRET_FIELD.fullmatch, fields(content["schema"])))
    }


@pytest.fixture
def closed_port():
    """It is this test's own, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_no_secret_reaches_the_log(hub, closed_port):
    server, sent, given = hub.server(gpus=8), set(), [SECRET, PASSWORD]
    server.answers = defaultdict(lambda: lambda _: None, server.answers)
    nowhere = f"127.0.0.1:{closed_port}"

    def send(route, body, id="", client=hub.admin, taken=True):
        """First with each secret malformed in two ways."""
        verb, path = route.format(id=id).split()
        sent.add(route)
        for name in [name for name, value in body.items() if SECRET in str(value)]:
            for bad in ([[SECRET]], f"{SECRET} " * 2000):
                assert client.request(verb, path, json=body | {name: bad}).is_client_error, (route, name)
        answer = client.request(verb, path, json=body)
        assert answer.status_code < 500
        return ok(answer) if taken else None

    user = send("POST /users", {"username": "member1", "password": SECRET})
    send("PATCH /users/{id}", {"password": SECRET}, user["id"])
    send("POST /tokens", {"username": SECRET, "password": "member1"}, taken=False)
    send("POST /tokens", {"username": "member1", "password": SECRET[:-1], "otp": SECRET}, taken=False)
    given.append(send("POST /tokens", {"username": "member1", "password": SECRET})["token"])
    member = hub.client(given[-1])
    seed = ok(member.get("/me/totp/secret"))["secret"]
    otp = TOTP(base64.b32decode(seed), 6, SHA1(), 30).generate(time.time()).decode()
    spare = send("PUT /me/totp", {"password": SECRET, "secret": seed, "otp": otp}, client=member)["recovery_codes"]
    send("POST /me/totp/off", {"password": SECRET, "otp": spare[0]}, client=member)
    send("PUT /me/password", {"current_password": SECRET, "new_password": f"{SECRET}2"}, client=member)
    [issued] = ok(hub.admin.post("/sign-in-codes", json={"user_ids": [user["id"]], "reset": True}))["codes"]
    send("POST /tokens", {"username": "member1", "password": issued["code"], "new_password": SECRET})
    given += [seed, *spare, issued["code"], hub.invite()["token"]]
    send("POST /agents", {"token": SECRET, "credential": SECRET, "name": "gpu-02"}, taken=False)
    send("POST /agents", {"token": given[-1], "credential": SECRET, "name": "gpu-02"})

    ldap = {"url": f"ldap://{nowhere}", "user_base": "dc=lab", "bind_dn": "cn=reader,dc=lab"}
    oidc = {"issuer": f"http://{nowhere}", "client_id": "gpuyard"}
    hub.admin.patch("/settings/ldap", json={"url": f"ldap://reader:{SECRET}@{nowhere}"})
    hub.admin.patch("/settings/oidc", json={"issuer": f"https://gpuyard:{SECRET}@{nowhere}"})
    ok(hub.admin.patch("/settings/ldap", json=ldap))
    send("PUT /sign-in/secret", {"section": "ldap", "password": SECRET})
    send("POST /sign-in/ldap/test", {"settings": ldap, "password": SECRET}, taken=False)
    send("POST /sign-in/oidc/test", {"settings": oidc, "password": SECRET}, taken=False)
    send("POST /sign-in/oidc", {"flow": SECRET, "state": SECRET, "code": SECRET}, taken=False)

    registry = send("POST /registries", {"address": nowhere, "username": "robot", "password": SECRET})
    send("PATCH /registries/{id}", {"password": SECRET}, registry["id"])
    bmc = {"protocol": "redfish", "host": "127.0.0.1", "port": closed_port, "username": "root", "password": SECRET}
    spare_server = hub.puppet("gpu-03")
    send("PUT /servers/{id}/bmc", bmc, spare_server.id)
    send("POST /servers/{id}/bmc/test", bmc, spare_server.id, taken=False)
    channel = send("POST /alert-channels", {"name": "ops", "url": f"json://ops:{SECRET}@{nowhere}/{SECRET}"})
    send("PATCH /alert-channels/{id}", {"url": f"json://{nowhere}/{SECRET}"}, channel["id"])
    hub.admin.post(f"/alert-channels/{channel['id']}/test")
    key = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n-----END OPENSSH PRIVATE KEY-----"
    send("POST /ssh-keys", {"public_key": key}, taken=False)

    work = {"image": "busybox", "command": ["train", f"--key={SECRET}"], "env": {"KEY": SECRET}}
    container = send("POST /containers", work)
    server.tell(server.order(container), "running")
    hub.await_state(container, "running")
    send("POST /containers/{id}/exec", {"command": ["login", SECRET]}, container["id"], taken=False)
    send("POST /tasks", work)
    send("POST /queue/preview", work)
    send("POST /sweeps", work | {"command": ["train", "{key}"], "grid": {"key": [SECRET]}})
    send("POST /schedules", work | {"cron": "0 3 * * *"})
    template = send("POST /templates", work | {"name": "keyed"})
    send("PUT /templates/{id}", work | {"name": "keyed"}, template["id"])
    send("POST /own-images", {"name": "mine", "dockerfile": "FROM busybox", "args": {"KEY": SECRET}}, taken=False)
    for text in (
        f"users: [{{username: member2, password: {SECRET}}}]",
        f"templates: [{{name: filed, image: busybox, env: {{KEY: {SECRET}}}}}]",
        f"alert_channels: [{{name: ops, url: 'json://{nowhere}/{SECRET}'}}]",
        f"registries: [{{password: {SECRET}: [}}",
    ):
        assert hub.admin.post("/settings/file", files={"file": text.encode()}).status_code < 500
    hub.client(SECRET).post("/tasks", json=work)

    assert sent | FILES >= routes_that_take_one() | CHANNELS, "Send the secret through the new route too."
    lines = hub.admin.get("/log/export", params={"format": "jsonl"}).text.lower().splitlines()
    assert len(lines) > len(sent)
    assert [line for line in lines if any(secret[:20].lower() in line for secret in given)] == []
    assert ok(hub.admin.get("/log", params={"search": "hush"}))["items"] == []
    assert not holding("hush", hub.data.glob(f"{FILE_NAME}*"))
