import getpass
import re
import shlex
import socket

import pytest

from tests.lab import free_port, need_programs, run
from tests.lab.database import new_postgres

ODD = 'a b/100%h/$HOME/"q"/back\\slash/it\'s/数据'
RUNNING = 'case "$*" in *ActiveState*) echo active ;; *NeedDaemonReload*) echo yes ;; esac'


def command_line(settings):
    return shlex.split(re.search(r"Command Line: (.*)", settings)[1].replace("\\$", "$"))


def install_hub(machine, *options):
    base = ["--user", getpass.getuser(), "--data", machine.root / "hub", "--port", free_port()]
    return machine.service("install", "hub", *base, *options)


def install_agent(machine, hub, *options, env=None):
    joining = ["--hub", hub.url, "--token", hub.invite()["token"], "--data", machine.root / "agent"]
    done = machine.service("install", "agent", *joining, *options, env=env)
    assert done.returncode == 0, done.stderr
    return done


def test_a_hubs_database_is_named_in_its_folder_and_not_in_the_unit_which_may_write_its_files(machine):
    url = new_postgres()
    done = install_hub(machine, "--database", url, "--files", files := machine.root / "users files")
    assert done.returncode == 0, done.stderr
    assert f"ReadWritePaths: {machine.root / 'hub'} -{files}\n" in machine.as_systemd_reads("hub")
    assert "postgres" not in (machine.units / "gpuyard-hub.service").read_text()
    assert (machine.root / "hub/database.url").read_text().strip() == url


def test_the_hub_is_confined_to_its_data_folder_however_that_is_spelt(machine):
    data = machine.root / ODD
    done = install_hub(machine, "--data", data)
    assert done.returncode == 0, done.stderr
    settings = machine.as_systemd_reads("hub")
    assert command_line(settings)[4:7] == ["hub", "--data", str(data)]
    for line in (f"ReadWritePaths: {data}", "ProtectSystem: strict", f"User: {getpass.getuser()}"):
        assert f"{line}\n" in settings
    assert machine.changes() == [f"enable --no-reload {machine.units}/gpuyard-hub.service", "start gpuyard-hub.service"]


def test_the_admins_password_is_shown_once_and_kept_out_of_the_unit(machine):
    first, second = install_hub(machine, "--no-start"), install_hub(machine, "--no-start")
    [password] = re.findall(r"with the password (\S+)", first.stdout + second.stdout)
    assert password in first.stdout
    assert password not in (machine.units / "gpuyard-hub.service").read_text()
    assert machine.calls("systemctl") == []


def test_the_hub_gets_a_system_account_of_its_own(machine):
    done = install_hub(machine, "--user", "no-such-account")
    assert (done.returncode, done.stderr) == (1, "useradd failed: refused\n")
    assert re.fullmatch(r"--system .* --shell /usr/sbin/nologin -- no-such-account", *machine.calls("useradd"))


def test_another_users_folder_is_never_handed_to_the_hub(machine, tmp_path):
    owner = tmp_path.owner()
    done = install_hub(machine, "--user", "nobody", "--data", tmp_path)
    assert "holds another user's files" in done.stderr
    assert tmp_path.owner() == owner


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--url", "https://hub\nExecStartPre=true"], "control character"),
        (["--tls-cert", __file__], "go together"),
        (["--tls-cert", __file__, "--tls-key", __file__], "not a PEM certificate"),
        (["--data", f"{__file__}/data"], "Not a directory"),
    ],
)
def test_bad_options_get_one_sentence_and_install_nothing(machine, options, cause):
    done = install_hub(machine, *options)
    [sentence] = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in sentence
    assert not machine.root.exists()
    assert machine.changes() == []


def test_a_taken_port_is_found_before_the_hub_is_installed(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = install_hub(machine, "--port", taken.getsockname()[1])
    assert "Address already in use" in done.stderr
    assert not machine.root.exists()


def test_the_agent_restarts_unless_refused_and_its_unit_holds_no_secret(machine, hub):
    proxy = 'http://member1:pa$$"word@127.0.0.1:1'
    install_agent(machine, hub, "--name", "gpu-01", env={"https_proxy": proxy})
    assert [server["name"] for server in hub.servers()] == ["gpu-01"]
    settings = machine.as_systemd_reads("agent")
    assert command_line(settings)[4:] == ["agent", "--data", str(machine.root / "agent")]
    assert "After: docker.service" in settings
    assert not re.search(r"(Requires|BindsTo|PartOf): docker|ExecStop|\tUser: |member1", settings)
    lines = (machine.units / "gpuyard-agent.service").read_text().splitlines()
    assert {"Restart=always", "RestartPreventExitStatus=3"} <= set(lines)
    saved = machine.units / "gpuyard-agent.service.env"
    assert saved.stat().st_mode & 0o777 == 0o600
    read_back = machine.run(["env", "-i", "sh", "-c", '. "$0"; echo "$https_proxy $DOCKER_HOST"', saved])
    assert read_back.stdout == f"{proxy} {machine.env['DOCKER_HOST']}\n"


def test_installing_again_keeps_the_agents_identity_and_settings(machine, hub):
    storage = ["--homes", machine.root / "homes", "--allow-path", "/data", "--allow-path", "/nfs/lab sets"]
    install_agent(machine, hub, "--allow-network", "192.0.2.0/24", "--allow-network", "198.51.100.0/24", *storage)
    machine.stand_in("systemctl", RUNNING)
    done = machine.service("install", "agent", "--data", machine.root / "agent", env={"DOCKER_HOST": "unix:///moved"})
    assert "old options" not in done.stdout
    saved = (machine.units / "gpuyard-agent.service.env").read_text().splitlines()
    assert 'GPUYARD_ALLOW_NETWORK="192.0.2.0/24 198.51.100.0/24"' in saved
    assert {'GPUYARD_ALLOW_PATH="/data:/nfs/lab sets"', f'GPUYARD_HOMES="{machine.root}/homes"'} <= set(saved)
    assert [line for line in saved if "DOCKER_HOST" in line] == ['DOCKER_HOST="unix:///moved"']
    assert [call.split()[0] for call in machine.changes()] == ["stop", "enable", "start"]
    assert len(hub.servers()) == 1


def test_power_is_allowed_only_on_request_and_stays_so_until_it_is_withdrawn(machine, hub):
    def allowed_after(*flags):
        machine.service("install", "agent", "--data", machine.root / "agent", "--no-start", *flags)
        return "--allow-power" in (machine.units / "gpuyard-agent.service").read_text()

    install_agent(machine, hub)
    assert [allowed_after(*flags) for flags in ([], ["--allow-power"], [], ["--no-allow-power"])] == [
        False,
        True,
        True,
        False,
    ]


def test_the_admins_key_is_lent_to_the_hub_and_a_reload_is_left_to_the_admin(machine, tmp_path):
    need_programs("openssl")
    cert, key = tmp_path / "a 100% cert.pem", tmp_path / "key.pem"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=hub", "-out", cert, "-keyout", key)
    machine.stand_in("systemctl", RUNNING)
    done = install_hub(machine, "--tls-cert", cert, "--tls-key", key)
    assert "still with its old options" in done.stdout
    assert "daemon-reload" not in machine.changes()
    assert "--tls-key=/run/credentials/gpuyard-hub.service/tls-key" in command_line(machine.as_systemd_reads("hub"))
    assert (
        f"LoadCredential=tls-cert:{tmp_path}/a 100%% cert.pem\n" in (machine.units / "gpuyard-hub.service").read_text()
    )


def test_a_wrong_token_installs_nothing_and_leaves_a_running_agent_running(machine, hub):
    machine.stand_in("systemctl", RUNNING)
    done = machine.service("install", "agent", "--hub", hub.url, "--token", "wrong", "--data", machine.root / "agent")
    [sentence] = done.stderr.splitlines()
    assert "token" in sentence
    assert not machine.units.exists()
    assert machine.changes() == ["stop gpuyard-agent.service", "start gpuyard-agent.service"]


def test_uninstalling_removes_the_unit_and_keeps_the_data(machine):
    install_hub(machine, "--no-start")
    assert machine.service("uninstall", "hub").returncode == 0
    assert list(machine.units.iterdir()) == []
    assert list((machine.root / "hub").iterdir())
    assert machine.changes() == ["stop gpuyard-hub.service", "disable --no-reload gpuyard-hub.service"]
    assert "is not installed" in machine.service("uninstall", "hub").stderr
