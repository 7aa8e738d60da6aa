from datetime import timedelta

from sqlalchemy import text, update

from gpuyard.hub.auth.tables import Token
from gpuyard.hub.store.base import Table, now
from tests.hub.harness import PASSWORD, ok, refused
from tests.lab.folders import holding


def sign_in(hub, username, password):
    return hub.client().post("/tokens", json={"username": username, "password": password})


def change(hub, client, **fields):
    return hub.admin.patch(f"/users/{ok(client.get('/me'))['user']['id']}", json=fields)


def test_a_wrong_name_and_a_wrong_password_get_the_same_answer(hub):
    wrong_name = refused(sign_in(hub, "my secret password", PASSWORD), 401, "wrong-password")
    assert refused(sign_in(hub, "admin", "wrong"), 401, "wrong-password") == wrong_name
    attempts = [(entry["target"], entry["outcome"]) for entry in hub.log("token.create")]
    assert attempts == [("admin", "refused"), (None, "refused"), ("admin", "ok")]


def test_a_username_signs_in_however_it_is_capitalised_or_padded(hub):
    hub.user("Student.01")
    assert ok(hub.sign_in(" STUDENT.01 ").get("/me"))["user"]["username"] == "student.01"
    refused(hub.admin.post("/users", json={"username": "student.01", "password": PASSWORD}), 409, "username-taken")


def test_guessing_stops_that_name_and_no_other(hub):
    hub.user("member1")
    for _ in range(10):
        refused(sign_in(hub, "member1", "guess"), 401, "wrong-password")
    body, forged = {"username": "member1", "password": PASSWORD}, {"X-Forwarded-For": "192.0.2.1"}
    refused(hub.client().post("/tokens", json=body, headers=forged), 429, "too-many-tries")
    ok(sign_in(hub, "admin", PASSWORD))


def test_a_token_ends_on_sign_out_and_on_expiry(hub):
    second = hub.sign_in("admin")
    assert len(ok(second.get("/tokens"))["items"]) == 2
    ok(second.delete("/tokens/current"))
    refused(second.get("/me"), 401, "bad-token")
    hub.write(lambda db: db.execute(update(Token).values(expires_at=now() - timedelta(seconds=1))))
    refused(hub.admin.get("/me"), 401, "bad-token")


def test_a_member_cannot_revoke_the_token_of_another(hub):
    [token] = ok(hub.admin.get("/tokens"))["items"]
    refused(hub.user("member1").delete(f"/tokens/{token['id']}"), 404, "no-such-token")


def test_a_disabled_user_loses_their_tokens_and_cannot_sign_in(hub):
    member = hub.user("member1")
    user = ok(change(hub, member, disabled=True))
    refused(sign_in(hub, "member1", PASSWORD), 401, "user-disabled")
    ok(hub.admin.patch(f"/users/{user['id']}", json={"disabled": False}))
    refused(member.get("/me"), 401, "bad-token")
    ok(sign_in(hub, "member1", PASSWORD))


def test_a_new_role_holds_for_tokens_that_exist(hub):
    member = hub.user("member1")
    ok(change(hub, member, role="viewer"))
    refused(member.post("/containers", json={"image": "busybox"}), 403, "forbidden")


def test_the_last_admin_stays(hub):
    refused(change(hub, hub.admin, role="member"), 409, "last-admin")
    refused(change(hub, hub.admin, disabled=True), 409, "last-admin")
    assert ok(hub.admin.get("/me"))["user"]["role"] == "admin"


def test_a_new_password_needs_the_old_one_and_revokes_the_other_tokens(hub):
    other = hub.sign_in("admin")
    body = {"current_password": "wrong", "new_password": "another password"}
    refused(hub.admin.put("/me/password", json=body), 403, "wrong-password")
    ok(hub.admin.put("/me/password", json=body | {"current_password": PASSWORD}))
    refused(other.get("/me"), 401, "bad-token")
    ok(hub.admin.get("/me"))
    ok(sign_in(hub, "admin", "another password"))


def test_no_secret_is_stored_as_it_is(hub):
    key = {"Idempotency-Key": "one"}
    join_token = ok(hub.admin.post("/join-tokens", headers=key))["token"]
    credential = hub.server().credential
    hub.run(env={"HF_TOKEN": "a variable's value"})
    secrets = [PASSWORD, join_token, credential, "a variable's value", hub.admin.headers["Authorization"].split()[1]]
    tables = (text(f'SELECT * FROM "{name}"') for name in Table.metadata.tables)  # they may lie in PostgreSQL
    stored = repr(hub.write(lambda db: [list(map(tuple, db.execute(rows))) for rows in tables]))
    assert "gpu-01" in stored
    assert [secret for secret in secrets if secret in stored or holding(secret, hub.data.iterdir())] == []
    readable = {file.name for file in hub.data.iterdir() if file.stat().st_mode & 0o077 and file.stat().st_size}
    assert readable <= {"files-id"}  # which only names the folder
