import json
import os
import shlex
import subprocess

import msgspec
import pytest
from msgspec.structs import replace

from gpuyard.agent.doctor.checks import Seen, findings
from gpuyard.agent.host.space_child import measure
from gpuyard.agent.setups import EngineSetup, HostSetup, Proxy
from gpuyard.protocol.facts import DockerFacts, Problem
from gpuyard.protocol.health import Disk, DiskUser

HOST = HostSetup(distributions=("ubuntu", "debian"), has_toolkit=True, toolkit_version="1.19.1")
ENGINE = EngineSetup(root="/var/lib/docker", live_restore=True)
WELL = Seen(
    host=HOST,
    hub="https://10.0.0.5:8470",
    driver="580.105.08",
    driver_problem=None,
    docker=DockerFacts(version="28.5.1", api_version="1.51", live_restore=True),
    docker_problem=None,
    engine=ENGINE,
    isolation_problem=None,
    disks=(Disk(path="/", used_bytes=1, free_bytes=9),),
    unread_root=None,
)


def troubles(**changes):
    return [finding for finding in findings(replace(WELL, **changes)) if finding.verdict != "ok"]


def proxy(address="http://proxy.example:3128", no_proxy="localhost,127.0.0.1,10.0.0.5"):
    return Proxy.of({"HTTPS_PROXY": address, "no_proxy": no_proxy})


@pytest.mark.parametrize("distribution", ["ubuntu", "debian", "rhel", "fedora", "amzn", "suse", "arch", "other"])
def test_every_trouble_has_a_cure_and_a_command_that_the_shell_can_read_and_warns_of_a_restart(distribution):
    host = replace(HOST, distributions=(distribution,), has_toolkit=False, toolkit_version=None, shell_proxy=proxy())
    codes = ["no-driver", "driver-mismatch", "docker-unreachable", "docker-too-old", "no-iptables", "anything-else"]
    found = set(troubles(host=host, toolkit_refused=True, engine=replace(ENGINE, live_restore=False)))
    for problem in (Problem(code=code, detail="It failed.") for code in codes):
        found.update(troubles(host=host, driver_problem=problem, docker_problem=problem, isolation_problem=problem))
    for finding in found:
        assert finding.cure
        subprocess.run(["sh", "-n", "-c", finding.command], check=True)
        assert "restart docker" not in finding.command or "stops every container" in finding.cure
        assert "apt-get" not in finding.command or distribution in ("ubuntu", "debian")


@pytest.mark.parametrize(
    ("version", "count"), [("1.9.0", 6), ("1.16.2", 5), ("1.17.4", 2), ("1.17.8", 1), ("1.19.1-rc.1", 1), ("1.20.0", 0)]
)
def test_a_toolkit_is_told_of_the_escapes_that_it_has(version, count):
    found = troubles(host=replace(HOST, toolkit_version=version))
    assert sum(finding.detail.count("CVE-") for finding in found) == count
    assert not any(finding.blocks for finding in found)


@pytest.mark.parametrize(("name", "named"), [("/tmp/it's $(mine)", True), ("/tmp/a\x15b\n", False)])
def test_a_folders_name_is_one_word_of_a_command_unless_a_terminal_would_obey_it(name, named):
    disk = Disk(path="/", used_bytes=9, free_bytes=1, users=(DiskUser(kind="folder", name=name, size_bytes=9),))
    [finding] = troubles(disks=(disk,))
    assert finding.command.isprintable()
    assert (name in shlex.split(finding.command)) == named


def test_a_server_without_a_gpu_is_not_broken_but_one_that_lost_its_driver_is():
    bare, problem = HostSetup(has_nvidia=False), Problem(code="no-driver", detail="No driver.")
    assert [(f.code, f.verdict) for f in troubles(host=bare, driver=None, driver_problem=problem)] == [
        ("no-gpu", "warning")
    ]
    assert [f.blocks for f in troubles(driver=None, driver_problem=problem)] == ["gpu-work"]


@pytest.mark.parametrize(("used", "blocks"), [(7999, []), (8000, [None]), (8999, [None]), (9000, ["all-work"])])
def test_a_disk_warns_at_80_percent_and_blocks_at_90(used, blocks):
    assert [f.blocks for f in troubles(disks=(Disk(path="/", used_bytes=used, free_bytes=10_000 - used),))] == blocks


@pytest.mark.parametrize(
    ("shell", "agent", "docker", "codes"),
    [
        (proxy(), proxy(), proxy("proxy.example:3128/"), []),
        (proxy(), Proxy(), Proxy(), ["proxy-docker-missing"]),
        (Proxy(), proxy(), proxy("http://old.example:80"), ["proxy-differs"]),
        (Proxy(), proxy(no_proxy="10.0.0.0/8"), proxy(), ["proxy-hub"]),
        (proxy(no_proxy=""), Proxy(), proxy(), ["proxy-loopback"]),
        (Proxy(), Proxy(), proxy("http://a b"), ["proxy-unreadable"]),
    ],
)
def test_proxy_settings_are_compared(shell, agent, docker, codes):
    host = replace(HOST, shell_proxy=shell, agent_proxy=agent)
    assert [f.code for f in troubles(host=host, engine=replace(ENGINE, proxy=docker))] == codes


@pytest.mark.parametrize(
    "url", ["http://me:s3cret@p:1", "me:s3cret@p:1", "http://me:s3cret/#@x@p:1/", "http://me:s3cret"]
)
def test_a_proxys_password_is_never_shown(url):
    host = replace(HOST, shell_proxy=proxy(url, ""), agent_proxy=proxy(url, ""))
    shown = msgspec.json.encode(troubles(host=host)).decode()
    assert "proxy-hub" in shown
    assert "s3cret" not in shown


@pytest.mark.parametrize("before", [None, "", '{"runtimes": {"nvidia": {}}, "live-restore": false}', "{broken"])
def test_the_live_restore_command_keeps_what_daemon_json_holds(tmp_path, before):
    [finding] = troubles(engine=replace(ENGINE, live_restore=False))
    path = tmp_path / "daemon.json"
    if before is not None:
        path.write_text(before)
    editing, _, reloading = finding.command.partition(" && sudo ")
    done = subprocess.run(["sh", "-c", editing.removeprefix("sudo ").replace("/etc/docker", str(tmp_path))])
    assert reloading == "systemctl reload docker"
    if before == "{broken":
        assert (done.returncode, path.read_text()) == (1, before)
    else:
        assert json.loads(path.read_text()) == json.loads(before or "{}") | {"live-restore": True}


def test_folders_are_measured_without_following_or_double_counting_links(tmp_path):
    for name in ("big", "linked", "docker"):
        (tmp_path / name / "deep").mkdir(parents=True)
    (tmp_path / "docker/layer").write_bytes(os.urandom(8 * 2**20))
    (tmp_path / "big/deep/data").write_bytes(os.urandom(4 * 2**20))
    (tmp_path / "big/again").hardlink_to(tmp_path / "big/deep/data")
    (tmp_path / "linked/deep/loop").symlink_to(tmp_path)
    users = measure(str(tmp_path), [str(tmp_path / "docker")], budget_s=30)
    assert [(user["name"], round(user["size_bytes"] / 2**20)) for user in users] == [
        (str(tmp_path / "big"), 4),
        (str(tmp_path / "linked"), 0),
    ]
    assert measure(str(tmp_path / "docker"), [str(tmp_path / "docker")], budget_s=30) == []
