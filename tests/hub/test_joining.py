import copy
from datetime import timedelta

import msgspec
from sqlalchemy import update

from gpuyard.hub.agents.tables import JoinToken
from gpuyard.hub.store.base import now
from tests.hub.harness import ok, refused
from tests.hub.puppet import Puppet
from tests.lab import wait_until


def names(hub):
    return [server["name"] for server in ok(hub.admin.get("/servers"))["items"]]


def test_a_token_joins_as_many_servers_as_it_has_uses(hub):
    token = ok(hub.admin.post("/join-tokens", json={"uses": 2}))["token"]
    for _ in range(2):
        ok(Puppet(hub.url, "gpu").join(f" {token}\n"))
    assert "already been used" in refused(Puppet(hub.url, "gpu").join(token), 401, "spent-join-token")
    assert names(hub) == ["gpu", "gpu-2"]
    assert [entry["outcome"] for entry in hub.log("server.join")] == ["refused", "ok", "ok"]


def test_a_wrong_cut_revoked_or_expired_token_joins_nothing(hub):
    revoked, expired = (ok(hub.admin.post("/join-tokens")) for _ in range(2))
    ok(hub.admin.delete(f"/join-tokens/{revoked['id']}"))
    hub.write(lambda db: db.execute(update(JoinToken).values(expires_at=now() - timedelta(seconds=1))))
    puppet = Puppet(hub.url, "gpu")
    for token in ("gyj_" + "0" * 32, expired["token"][:-3], revoked["token"]):
        refused(puppet.join(token), 401, "wrong-join-token")
    refused(puppet.join(expired["token"]), 401, "expired-join-token")
    assert names(hub) == ok(hub.admin.get("/join-tokens"))["items"] == []


def test_a_name_that_is_too_long_does_not_spend_the_token(hub):
    token = ok(hub.admin.post("/join-tokens"))["token"]
    puppet = Puppet(hub.url, "gpu")
    puppet.name = "x" * 10_000
    assert refused(puppet.join(token), 422, "invalid") == "The name must have at most 100 characters."
    ok(Puppet(hub.url, "gpu").join(token))


def test_asking_again_after_a_lost_answer_gives_the_same_server(hub):
    token, puppet = ok(hub.admin.post("/join-tokens"))["token"], Puppet(hub.url, "gpu")
    assert ok(puppet.join(token)) == ok(puppet.join(token))
    assert names(hub) == ["gpu"]


def test_deleting_a_server_revokes_its_agent_until_it_joins_anew(hub):
    puppet = hub.server()
    refused(hub.admin.delete(f"/servers/{puppet.id}"), 409, "server-still-online")
    puppet.close()
    hub.await_status(puppet, "offline")
    ok(hub.admin.delete(f"/servers/{puppet.id}"))
    puppet.connect()
    assert wait_until(lambda: puppet.refusal).code == "server-deleted"
    assert names(hub) == []
    assert [(e["target"], e["outcome"]) for e in hub.log("server.delete")] == [("gpu-01", "ok"), ("gpu-01", "refused")]

    ok(puppet.join(ok(hub.admin.post("/join-tokens"))["token"]))
    puppet.connect()
    hub.await_status(puppet, "online")
    assert names(hub) == ["gpu-01"]


def test_an_unknown_credential_is_refused(hub):
    stranger = Puppet(hub.url, "gpu")
    stranger.connect()
    assert wait_until(lambda: stranger.refusal).code == "unknown-agent"
    assert not stranger.refused_for_good
    stranger.close()


def test_a_clone_is_refused_and_reported_while_the_original_stays(hub):
    original = hub.server()
    clone = copy.copy(original)
    clone.connect()
    assert wait_until(lambda: clone.refusal).code == "cloned-agent"
    assert [(entry["target"], entry["outcome"]) for entry in hub.log("server.connect")] == [("gpu-01", "refused")]
    assert hub.log("server.offline") == []
    clone = copy.copy(original)
    clone.connect()
    wait_until(lambda: clone.refusal)
    [notice] = ok(hub.admin.get("/notices"))["items"]
    assert notice["detail"].startswith("An agent at 127.0.0.1 was refused, as its data folder is a copy of the one on")


def test_a_copy_on_another_machine_is_refused_even_when_the_original_is_off(hub):
    clone = hub.puppet()
    clone.host = msgspec.structs.replace(clone.host, machine_id="another")
    clone.connect()
    assert wait_until(lambda: clone.refusal).code == "cloned-agent"


def test_a_restarted_agent_replaces_its_dead_connection(hub):
    before = hub.server()
    before.silent = True
    after = copy.copy(before)
    after.connect()
    wait_until(lambda: len(hub.log("server.online")) == 2)
    assert (after.refusal, hub.row(after)["status"]) == (None, "online")
    after.close()
