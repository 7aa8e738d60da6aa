import pytest

from gpuyard.client import AmbiguousName, Client, ContainerFailed, HubError, NotFound, WaitTimedOut
from gpuyard.sim.blueprint import PYTORCH
from tests.lab import wait_until
from tests.sim.yard import PASSWORD, Yard


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    with Yard(tmp_path_factory.mktemp("yard")) as yard:
        yard.simulate(2, "--gpus", 4, "--shared-homes")
        yield yard


@pytest.fixture
def hub(yard):
    yield yard.admin
    yard.clear()


def test_a_container_is_run_read_stopped_started_and_deleted_by_its_name(hub):
    hub.containers.run(PYTORCH, ["python", "train.py"], name="train", env={"SEED": "1"}, server="sim-002")
    running = hub.containers.wait_until_started("train", timeout_s=30)
    assert (running.state, running.server_name, running.command) == ("running", "sim-002", ("python", "train.py"))
    gpu = wait_until(
        lambda: [g for g in hub.servers.gpus("sim-002") if g.uuid in running.gpu_uuids and g.utilization.gpu]
    )
    assert [(p.container_id, p.owner) for p in gpu[0].processes if p.type == "C"] == [(running.docker_id, "admin")]
    assert "loss" in hub.containers.logs("train", tail=1)

    hub.containers.stop("train")
    assert hub.containers.wait_until_ended(running.id, timeout_s=30).state == "stopped"
    hub.containers.start("train")
    assert hub.containers.wait_until_started("train", timeout_s=30).state == "running"
    hub.containers.delete("train")
    wait_until(lambda: hub.containers.list() == [])


def test_a_pull_shows_its_progress(hub):
    seen = []
    hub.containers.wait_until_started(hub.containers.run("team/new:1"), timeout_s=30, on_change=seen.append)
    done = [container.pull.done_bytes for container in seen if container.pull]
    assert len(set(done)) > 1
    assert done == sorted(done)


def test_an_image_that_does_not_exist_fails_with_its_name(hub):
    with pytest.raises(ContainerFailed, match="team/does-not-exist"):
        hub.containers.wait_until_started(hub.containers.run("team/does-not-exist"), timeout_s=30)


def test_following_a_log_gives_all_of_it_and_ends_with_the_container(hub):
    container = hub.containers.run(PYTORCH)
    pieces = hub.containers.follow_logs(container)
    followed = next(pieces) + next(pieces)
    hub.containers.stop(container)
    assert followed + "".join(pieces) == hub.containers.logs(container)


def test_a_wait_gives_up_at_its_timeout(hub):
    container = hub.containers.run(PYTORCH, name="endless")
    with pytest.raises(WaitTimedOut, match="endless is still"):
        hub.containers.wait_until_ended(container, timeout_s=0.1)


def test_the_same_idempotency_key_gives_the_same_container(hub):
    first, second = (hub.containers.run(PYTORCH, idempotency_key="once") for _ in range(2))
    assert [container.id for container in hub.containers.list()] == [first.id] == [second.id]


def test_a_name_that_two_owners_use_is_refused_until_the_owner_is_named(hub, yard):
    ids = [yard.member(name).containers.run(PYTORCH, name="shared", gpus=0).id for name in ("member1", "member2")]
    with pytest.raises(AmbiguousName) as caught:
        hub.containers.stop("shared")
    assert all(container_id in str(caught.value) for container_id in ids)
    assert hub.containers.get("member2/shared").id == ids[1]


@pytest.mark.parametrize("name", ["missing", "", "../users", "a?b#c", "0123456789abcdef", "x" * 10_000])
def test_a_name_that_nothing_has_is_not_found_whatever_it_holds(hub, name):
    for look_up in (hub.containers.get, hub.servers.get, hub.users.get):
        with pytest.raises(NotFound, match="has the name or id") as caught:
            look_up(name)
        assert len(str(caught.value)) < 200


def test_a_refusal_carries_the_hubs_code_and_sentence(hub):
    with pytest.raises(HubError) as caught:
        hub.servers.delete("sim-001")
    assert (caught.value.status, caught.value.code) == (409, "server-still-online")
    assert "sim-001" in caught.value.detail == str(caught.value)


def test_a_server_is_described_and_renamed(hub):
    details = hub.servers.get("SIM-001")
    assert (details.host.hostname, details.simulated, len(details.gpus)) == ("sim-001", True, 4)
    assert hub.servers.rename(details, "other").name == hub.servers.get(details.id).name == "other"
    hub.servers.rename("other", "sim-001")


def test_clearing_images_takes_only_what_was_named(hub):
    preview = hub.servers.clear_images("sim-001")
    assert {"ubuntu:24.04", "ubuntu:latest"} < set(preview.removed)
    assert hub.servers.clear_images("sim-001", dry_run=False, only=[]).removed == ()
    hub.servers.clear_images("sim-001", dry_run=False, only=["ubuntu:24.04", "ubuntu:latest"])
    wait_until(lambda: "ubuntu" not in {image.repository for image in hub.servers.images("sim-001")})
    assert len(hub.servers.clear_images("sim-001").removed) == len(preview.removed) - 2


def test_users_are_changed_and_sign_in_and_out(hub, yard):
    member = yard.member("member3")
    assert hub.users.change("member3", role="viewer", full_name="Member Three").full_name == "Member Three"
    member.users.change_own_password(PASSWORD, "another long password")
    with hub.signed_in_as("member3", "another long password") as again:
        assert again.me().user.role == "viewer"
        assert again.tokens.list()
        again.tokens.revoke()
        with pytest.raises(HubError) as caught:
            again.me()
    assert caught.value.status == 401


def test_a_join_token_is_listed_until_it_is_revoked(hub):
    token = hub.join_tokens.create(uses=3, expires_in_s=600)
    assert {listed.id: listed.uses_left for listed in hub.join_tokens.list()}[token.id] == 3
    hub.join_tokens.revoke(token)
    assert token.id not in [listed.id for listed in hub.join_tokens.list()]


def test_the_log_comes_newest_first(hub):
    hub.users.create("member4", PASSWORD)
    (entry,) = hub.log.entries(1)
    assert (entry.actor, entry.target, entry.outcome) == ("admin", "member4", "ok")
    times = [entry.at for entry in hub.log.entries()]
    assert times == sorted(times, reverse=True)


def test_a_command_given_as_one_string_is_read_as_a_shell_would(hub):
    container = hub.containers.run(PYTORCH, "python train.py --note 'two words'", gpus=0)
    hub.containers.delete(container)
    assert container.command == ("python", "train.py", "--note", "two words")


def test_a_client_never_shows_its_token(yard):
    with Client(yard.url, yard.token) as client:
        assert yard.token not in repr(client)
        assert client.me().user.username == "admin"
