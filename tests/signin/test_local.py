"""Sign-in codes, two-step sign-in, personal tokens, the limits on guessing, and recovery."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from sqlalchemy import update

from gpuyard.hub.auth.guessing import WRONG_PER_ADDRESS, WRONG_PER_NAME, Guesses
from gpuyard.hub.auth.passwords import WrongPassword
from gpuyard.hub.auth.tables import SignInCode
from gpuyard.hub.errors import TooOften
from gpuyard.hub.store.base import now
from gpuyard.hub.users.tables import User
from tests.hub.harness import PASSWORD, ok, refused
from tests.lab import GPUYARD, run
from tests.signin.steps import app_code, as_holder, attempt, cli, kept_anywhere, me, unclaimed


@pytest.fixture(scope="module")
def teacher(hub):
    return hub.user("teacher1", "manager")


@pytest.fixture(scope="module")
def rival(hub):
    return hub.user("teacher2", "manager")


def sheet(client, ids, **more):
    return ok(client.post("/sign-in-codes", json={"user_ids": ids, **more}))


def code_for(client, user_id):
    [slip] = sheet(client, [user_id], reset=True)["codes"]
    return slip["code"]


def why_none(client, user_id, reset=True):
    [skipped] = sheet(client, [user_id], reset=reset)["skipped"]
    return skipped["reason"]


def with_totp(client):
    secret = ok(client.get("/me/totp/secret"))["secret"]
    body = {"secret": secret, "otp": app_code(secret), "password": PASSWORD}
    return secret, body["otp"], ok(client.put("/me/totp", json=body))["recovery_codes"]


def test_forty_students_behind_one_address_get_in_at_once_though_many_mistype(hub, teacher):
    slips = sheet(teacher, unclaimed(hub, teacher, *(f"student-{n:02}" for n in range(40))))["codes"]

    def sit_down(slip):
        if slip in slips[::3]:
            refused(attempt(hub, slip["username"], slip["code"][1:]), 401, "wrong-password")
        return attempt(hub, slip["username"], slip["code"], new_password=PASSWORD).status_code

    with ThreadPoolExecutor(40) as room:
        assert list(room.map(sit_down, slips)) == [201] * 40


def test_a_code_works_once_however_it_is_typed_and_is_kept_nowhere(hub, teacher):
    [id] = unclaimed(hub, teacher, "once")
    replaced, code = code_for(teacher, id), code_for(teacher, id)
    refused(attempt(hub, "once", replaced), 401, "wrong-password")
    refused(attempt(hub, "once", code), 401, "new-password-needed")
    refused(attempt(hub, "once", code, new_password=code), 422, "invalid")
    typed = f" {code.lower().replace('-', ' ')}"
    assert me(as_holder(hub, attempt(hub, "once", typed, new_password=PASSWORD)))["signs_in_with"] == "password"
    refused(attempt(hub, "once", code, new_password="another password"), 401, "wrong-password")
    assert "password already" in why_none(teacher, id, reset=False)
    assert not kept_anywhere(hub, code)


def test_a_code_expires(hub, teacher):
    code = code_for(teacher, *unclaimed(hub, teacher, "late"))
    hub.write(lambda db: db.execute(update(SignInCode).values(expires_at=now() - timedelta(seconds=1))))
    refused(attempt(hub, "late", code, new_password=PASSWORD), 401, "code-expired")


def test_adding_someone_to_a_class_gives_no_code_for_their_account(hub, teacher, rival):
    ids = [*unclaimed(hub, teacher, "not-yours"), *unclaimed(hub, hub.admin, "nor-this"), me(hub.admin)["id"]]
    project = ok(rival.post("/projects", json={"name": "grab", "members": ["not-yours", "nor-this", "admin"]}))
    assert ["Someone else made" in why_none(rival, id) for id in ids] == [True, True, False]
    hub.write(lambda db: setattr(db.get(User, ids[1]), "added_for_id", project["id"]))
    assert code_for(rival, ids[1])


@pytest.mark.parametrize("grant", [{"role": "manager"}, {"may_be_root": True}, {"groups": [2000]}])
def test_a_managers_code_dies_when_its_student_gains_rights(hub, teacher, grant):
    name = f"gains-{min(grant)}"
    [id] = unclaimed(hub, teacher, name)
    code = code_for(teacher, id)
    ok(hub.admin.patch(f"/users/{id}", json=grant))
    refused(attempt(hub, name, code, new_password=PASSWORD), 401, "code-expired")
    assert "ask an admin" in why_none(teacher, id)


def test_a_reset_by_code_signs_out_and_tells_the_owner_and_ends_at_anothers_project(hub, teacher, rival):
    id = ok(teacher.post("/users", json={"username": "forgetful", "password": PASSWORD}))["id"]
    code, before = code_for(teacher, id), hub.sign_in("forgetful")
    after = as_holder(hub, attempt(hub, "forgetful", code, new_password="a new password"))
    refused(before.get("/me"), 401, "bad-token")
    assert "teacher1" in ok(after.get("/notices"))["items"][0]["detail"]
    ok(rival.post("/projects", json={"name": "thesis", "members": ["forgetful"]}))
    assert "do not manage" in why_none(teacher, id)


def test_two_step_takes_each_code_once_and_an_admin_lifts_it(hub):
    member = hub.user("careful")
    elsewhere = hub.sign_in("careful")
    secret, first, recovery = with_totp(member)
    refused(elsewhere.get("/me"), 401, "bad-token")
    refused(attempt(hub, "careful", PASSWORD), 401, "otp-needed")
    refused(attempt(hub, "careful", PASSWORD, otp=first), 401, "otp-used")
    refused(attempt(hub, "careful", PASSWORD, otp=app_code(secret, 5)), 401, "wrong-otp")
    refused(attempt(hub, "careful", code_for(hub.admin, me(member)["id"]), new_password="x" * 8), 401, "otp-needed")
    for otp, again in ((app_code(secret, 1), "otp-used"), (recovery[0].lower(), "wrong-otp")):
        ok(attempt(hub, "careful", PASSWORD, otp=otp))
        refused(attempt(hub, "careful", PASSWORD, otp=otp), 401, again)
    assert not any(kept_anywhere(hub, each) for each in [secret, *recovery])
    assert cli(hub, "sign-in totp-off careful", hub.admin).exit_code == 0
    ok(attempt(hub, "careful", PASSWORD))


def test_two_step_codes_cannot_be_guessed_and_turning_it_off_needs_both_steps(hub):
    member = hub.user("guessed")
    _, _, recovery = with_totp(member)
    refused(member.post("/me/totp/off", json={"password": "no", "otp": recovery[0]}), 403, "wrong-password")
    ok(member.post("/me/totp/off", json={"password": PASSWORD, "otp": recovery[0]}))
    secret, _, _ = with_totp(member)
    for _ in range(10):
        refused(attempt(hub, "guessed", PASSWORD, otp="guess"), 401, "wrong-otp")
    refused(attempt(hub, "guessed", PASSWORD, otp=app_code(secret, 1)), 429, "too-many-tries")


def test_the_command_line_signs_in_with_a_code_with_two_steps_and_with_a_token(hub, teacher):
    unclaimed(hub, teacher, "typist")
    ok(teacher.post("/projects", json={"name": "shell", "members": ["typist"]}))
    [slip] = json.loads(cli(hub, "sign-in codes --project shell --json", teacher).stdout)["codes"]
    login = "login -u typist --password-stdin"
    assert "as typist" in cli(hub, login, stdin=f"{slip['code']}\n{PASSWORD}\n").output
    secret, _, _ = with_totp(hub.sign_in("typist"))
    assert "--otp" in cli(hub, login, stdin=PASSWORD).stderr
    assert cli(hub, f"{login} --otp {app_code(secret, 1)}", stdin=PASSWORD).exit_code == 0
    token = cli(hub, "tokens create laptop").stdout
    assert "as typist" in cli(hub, "login --token", stdin=token).output
    assert "cannot make another" in cli(hub, "tokens create more").stderr
    assert cli(hub, "tokens revoke laptop").exit_code == 0
    refused(hub.client(token.strip()).get("/me"), 401, "bad-token")


def test_a_token_lasts_no_longer_than_the_settings_allow(hub):
    ok(hub.admin.patch("/settings/sign-in", json={"longest_token_days": 60}))
    refused(hub.admin.post("/me/tokens", json={"name": "long", "expires_in_s": 61 * 86400}), 422, "token-too-long")


@pytest.mark.parametrize(
    ("guesses", "stranger"),
    [
        ([(f"name{n}", f"2001:db8::{n:x}") for n in range(WRONG_PER_ADDRESS)], ("newcomer", "2001:db8::1")),
        ([("regular", f"192.0.2.{n}") for n in range(WRONG_PER_NAME)], ("regular", "198.51.100.1")),
    ],
    ids=["many names", "many addresses"],
)
def test_spread_out_guessing_is_stopped_and_locks_no_regular_out(guesses, stranger):
    limits = Guesses(None)

    def gets_in(name, address):
        with suppress(TooOften), limits.password(name, None, address):
            return True
        return False

    assert all(gets_in(f"right{n}", "2001:db8::1") for n in range(1000))
    assert gets_in("regular", "2001:db8::1")
    for name, address in guesses:
        with pytest.raises(WrongPassword), limits.password(name, None, address):
            raise WrongPassword
    assert (gets_in(*stranger), gets_in("regular", "2001:db8::1")) == (False, True)


def test_a_lost_admin_password_is_recovered_while_the_hub_runs_or_is_stopped(hub, tmp_path):
    lost = hub.user("lost", "admin")
    with_totp(lost)
    while attempt(hub, "lost", "what was it?").status_code != 429:
        pass
    password = re.search(r"password (\S+)", cli(hub, f"recover-admin lost --data {hub.data}").stdout)[1]
    ok(attempt(hub, "lost", password))
    refused(lost.get("/me"), 401, "bad-token")
    hub.stop()
    # In a process of its own, which has imported only what the command does.
    password = re.search(r"password (\S+)", run(*GPUYARD, "recover-admin", "lost", "--data", hub.data))[1]
    hub.start()
    ok(attempt(hub, "lost", password))
    assert [entry["target"] for entry in hub.log() if entry["actor"] == "(console)"] == ["lost", "lost"]
    assert not kept_anywhere(hub, password)
    assert "admin, lost" in cli(hub, f"recover-admin nobody --data {hub.data}").stderr
    assert "--data" in cli(hub, f"recover-admin --data {tmp_path}").stderr
    assert list(tmp_path.iterdir()) == []
