"""Against oidc-provider-mock, and with ID tokens that no honest provider would sign."""

import base64
import hashlib
import json
import time

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey

from gpuyard.hub.directories.oidc import Discovery, checked_claims
from gpuyard.hub.directories.settings import OidcSettings
from gpuyard.hub.errors import Unauthenticated
from tests.hub.harness import ok, refused
from tests.lab.provider import start_provider
from tests.signin.steps import as_holder, cli, kept_anywhere, me, unclaimed


@pytest.fixture(scope="module")
def provider(hub, stack, tmp_path_factory):
    issuer = start_provider(stack, tmp_path_factory.mktemp("provider"))
    provider = stack.enter_context(httpx.Client(base_url=issuer, verify=False))
    redirect_uri = ok(hub.admin.get("/sign-in/setup"))["redirect_uri"]
    client = ok(provider.post("/oauth2/clients", json={"redirect_uris": [redirect_uri]}))
    ok(hub.admin.post("/projects", json={"name": "vision-lab"}))
    values = {"enabled": True, "issuer": issuer, "client_id": client["client_id"], "domain": "example.org"}
    values |= {"groups_claim": "realm.roles", "groups": [{"group": "gpu", "role": "manager", "project": "vision-lab"}]}
    ok(hub.admin.patch("/settings/oidc", json=values))
    assert cli(hub, "sign-in secret oidc --password-stdin", hub.admin, client["client_secret"]).exit_code == 0
    provider.secret = client["client_secret"]
    return provider


def visit(hub, provider, sub, username, **claims):
    """What a browser brings back."""
    ok(provider.put(f"/users/{sub}", json={"preferred_username": username, **claims}))
    start = ok(hub.anonymous.get("/sign-in/oidc"))
    answer = httpx.URL(provider.post(start["url"], data={"sub": sub}).headers["Location"]).params
    return {"flow": start["flow"], "state": answer["state"], "code": answer["code"]}


def finish(hub, returned):
    return hub.anonymous.post("/sign-in/oidc", json=returned)


def test_groups_give_a_role_and_a_project_and_the_account_follows_the_subject(hub, provider):
    claims = {"realm": {"roles": ["gpu"]}, "name": "Tutor One"}
    answer = finish(hub, visit(hub, provider, "1", "Tutor@example.org", **claims))
    tutor = as_holder(hub, answer)
    assert "set-cookie" not in answer.headers
    assert [me(tutor)[key] for key in ("username", "role", "full_name")] == ["tutor", "manager", "Tutor One"]
    assert [project["name"] for project in ok(tutor.get("/projects"))["items"]] == ["vision-lab"]
    assert me(as_holder(hub, finish(hub, visit(hub, provider, "1", "admin", **claims))))["username"] == "tutor"
    assert "as tutor" in cli(hub, "login --token", stdin=cli(hub, "tokens create laptop", tutor).stdout).output
    assert not kept_anywhere(hub, provider.secret)


def test_a_roster_account_is_claimed_once_and_a_local_one_never(hub, provider):
    [id] = unclaimed(hub, hub.admin, "student-01")
    refused(finish(hub, visit(hub, provider, "2", "student-01@elsewhere.example")), 403, "not-admitted")
    assert me(as_holder(hub, finish(hub, visit(hub, provider, "3", "student-01@example.org"))))["id"] == id
    for name in ("student-01", "admin"):
        refused(finish(hub, visit(hub, provider, "4", name)), 403, "name-taken")
    refused(finish(hub, visit(hub, provider, "4", "two words")), 403, "bad-username")


def test_a_sign_in_finishes_only_where_it_began_and_only_once(hub, provider):
    ours, theirs = (visit(hub, provider, "5", "racer", realm={"roles": ["gpu"]}) for _ in range(2))
    for flow in (ours["flow"], "", "é"):
        refused(finish(hub, theirs | {"flow": flow}), 401, "stale-sign-in")
    assert "nonce" in refused(finish(hub, ours | {"code": theirs["code"]}), 401, "bad-id-token")
    ok(finish(hub, ours))
    refused(finish(hub, ours), 401, "oidc-refused")


def test_the_challenge_is_that_of_a_verifier_which_the_browser_cannot_read(hub, provider):
    start = ok(hub.anonymous.get("/sign-in/oidc"))
    verifier, query = json.loads(hub.inside.vault.unseal(start["flow"]))["verifier"], httpx.URL(start["url"]).params
    assert base64.urlsafe_b64decode(query["code_challenge"] + "=") == hashlib.sha256(verifier.encode()).digest()
    assert (query["code_challenge_method"], verifier in str(start)) == ("S256", False)


def test_the_test_button_finds_a_wrong_secret_and_a_wrong_issuer(hub, provider):
    assert cli(hub, "sign-in test oidc", hub.admin).exit_code == 0
    assert "secret" in refused(hub.admin.post("/sign-in/oidc/test", json={"password": "wrong"}), 424, "oidc-failed")
    other = {"settings": {"issuer": hub.url, "client_id": "gpuyard"}}
    assert "status" in refused(hub.admin.post("/sign-in/oidc/test", json=other), 424, "oidc-failed")
    assert "https" in refused(hub.admin.patch("/settings/oidc", json={"issuer": "login.example"}), 422, "invalid")


def test_an_id_token_counts_only_when_all_of_it_is_right():
    key, shared = ECKey.generate_key("P-256", {"kid": "1"}), OctKey.generate_key(256, {"kid": "2"})
    good = {"iss": "issuer", "aud": ["hub"], "sub": "1", "nonce": "n", "iat": time.time(), "exp": time.time() + 60}

    def check(token):
        provider = Discovery("issuer", "", "", "")
        return checked_claims(token, KeySet([key, shared]), provider, OidcSettings(client_id="hub"), "n")

    def signed(claims, key=key, alg="ES256"):
        return jwt.encode({"alg": alg, "kid": key.kid}, claims, key)

    assert check(signed(good)) == good
    wrong = {"iss": "other", "aud": "other", "azp": "other", "nonce": "other", "exp": time.time() - 600}
    forged = [signed(good | {claim: value}) for claim, value in wrong.items()]
    forged += [signed({claim: good[claim] for claim in good if claim != missing}) for missing in good]
    forged += [signed(good, ECKey.generate_key("P-256", {"kid": "1"})), signed(good, shared, "HS256"), "text"]
    forged += [base64.urlsafe_b64encode(b'{"alg":"none","kid":"1"}').decode() + f".{signed(good).split('.')[1]}."]
    for token in forged:
        with pytest.raises(Unauthenticated):
            check(token)
