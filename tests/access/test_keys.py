import textwrap

import pytest
from click.testing import CliRunner

from gpuyard.cli.containers.ssh_files import write_entries
from gpuyard.cli.main import main
from gpuyard.client import SshAddress
from gpuyard.errors import GpuyardError
from gpuyard.hub.ssh.keys import read_public_key
from tests.hub.harness import RunningHub, ok, refused
from tests.lab.folders import holding
from tests.lab.process import run
from tests.lab.requirements import need_programs

ADDRESS = {"host": "hub.example", "port": 18471, "host_key": "ssh-ed25519 AAAA", "host_key_fingerprint": ""}
FORMS = {
    "crlf": lambda line: f"\ufeff\r\n  {line}  \r\n\r\n",
    "remarks": lambda line: f"# mine\n{line}\n# ssh-rsa AAAAB3NzaC1yc2EAAAAD old\n",
    "options": lambda line: f'no-pty,command="echo a b" {line}',
    "wrapped": lambda line: "\r\n  ".join(textwrap.wrap(line.removesuffix(" my laptop"), 40)) + " my laptop",
    "quoted": lambda line: f'"{line}"',
    "odd spaces": lambda line: line.replace(" ", "\u00a0").replace("AAAA", "AA\u200bAA"),
    "twice": lambda line: f"{line}\n{line}\n",
    "putty": lambda line: "\r\n".join(
        [
            "---- BEGIN SSH2 PUBLIC KEY ----",
            'Comment: "my \\\r\nlaptop"',
            *textwrap.wrap(line.split()[1], 64),
            "---- END SSH2 PUBLIC KEY ----",
        ]
    ),
}


def make_key(path, *flags):
    need_programs("ssh-keygen")
    run("ssh-keygen", "-q", "-N", "", "-C", "my laptop", "-f", path, *(flags or ["-ted25519"]))
    return path.with_suffix(".pub").read_text().strip(), run("ssh-keygen", "-lf", path).split()[1]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    hub = RunningHub(tmp_path_factory.mktemp("hub"))
    yield hub
    hub.close()


@pytest.mark.parametrize("flags", [["-ted25519"], ["-tecdsa", "-b384"], ["-trsa", "-b2048"]])
def test_a_key_reads_the_same_however_it_is_pasted(tmp_path, flags):
    line, fingerprint = make_key(tmp_path / "key", *flags)
    read = {name: read_public_key(form(line)) for name, form in FORMS.items()}
    assert {name: (key.fingerprint, key.comment) for name, key in read.items()} == dict.fromkeys(
        FORMS, (fingerprint, "my laptop")
    )


def test_what_is_not_one_sound_key_is_named(tmp_path):
    (line, fingerprint), (weak, _) = make_key(tmp_path / "a"), make_key(tmp_path / "b", "-trsa", "-b1024")
    for text, cause in [
        (line[:60], "cut off"),
        (weak, "1024 bits is too weak"),
        (f"{line}\n{make_key(tmp_path / 'c')[0]}", "holds 2 keys"),
        (f"cert-authority {line}", "certificate authority"),
        (fingerprint, "fingerprint"),
        ((tmp_path / "a").read_text().partition("\n")[2][:200], "private key"),
        ("PuTTY-User-Key-File-3: ssh-ed25519", "private key"),
        ("", "no SSH public key"),
    ]:
        with pytest.raises(GpuyardError, match=cause):
            read_public_key(text)


def test_a_private_key_is_neither_kept_nor_logged(hub, tmp_path):
    make_key(tmp_path / "key")
    secret = (tmp_path / "key").read_text()
    assert "must stay on your computer" in refused(
        hub.admin.post("/ssh-keys", json={"public_key": secret}), 422, "private-key"
    )
    assert hub.log("ssh-key.add")[0]["outcome"] == "refused"
    assert not any(holding(line, hub.data.glob("gpuyard.db*")) for line in secret.splitlines())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_the_command_adds_a_file_as_windows_saves_it(hub, tmp_path, encoding):
    line, fingerprint = make_key(tmp_path / "key")
    (tmp_path / "saved.pub").write_bytes(f"{line}\r\n".encode(encoding))
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": hub.admin.headers["Authorization"].split()[1]}
    result = CliRunner().invoke(main, ["ssh-keys", "add", str(tmp_path / "saved.pub")], env=env)
    assert result.output == f"Added the key my laptop, {fingerprint}.\n"


def test_a_key_has_one_owner_and_only_an_admin_sees_anothers(hub, tmp_path):
    one, other, body = hub.user("member1"), hub.user("member2"), {"public_key": make_key(tmp_path / "key")[0]}
    key = ok(one.post("/ssh-keys", json=body))
    refused(one.post("/ssh-keys", json=body), 409, "key-exists")
    refused(other.post("/ssh-keys", json=body), 409, "key-taken")
    refused(other.delete(f"/ssh-keys/{key['id']}"), 404, "no-such-key")
    refused(other.get("/ssh-keys?everyone=true"), 403, "forbidden")
    assert ok(other.get("/ssh-keys"))["items"] == []
    assert key in ok(hub.admin.get("/ssh-keys?everyone=true"))["items"]
    ok(hub.admin.delete(f"/ssh-keys/{key['id']}"))
    assert ok(one.get("/ssh-keys"))["items"] == []


def test_an_admins_reset_of_a_password_deletes_that_users_keys(hub, tmp_path):
    member = hub.user("broken-into")
    lost = ok(member.post("/ssh-keys", json={"public_key": make_key(tmp_path / "a")[0]}))
    kept = ok(hub.admin.post("/ssh-keys", json={"public_key": make_key(tmp_path / "b")[0]}))
    ok(hub.admin.patch(f"/users/{ok(member.get('/me'))['user']['id']}", json={"password": "a new long password"}))
    keys = ok(hub.admin.get("/ssh-keys?everyone=true"))["items"]
    assert (lost in keys, kept in keys) == (False, True)
    assert hub.log("user.change")[0]["detail"] == "password: reset; SSH keys deleted: 1"


def test_any_name_gives_an_alias_that_openssh_reads_as_text(hub, tmp_path):
    hub.server()
    member = hub.user("member3")
    names = ['a" ProxyCommand=id *', "-oProxyCommand=id", "论文", "twin", "Twin", "gpuyard-jump"]
    ids = [hub.run(member, name=name, gpus=0, wait=True)["id"] for name in names]
    address = SshAddress(**ok(member.get("/ssh")))
    assert [address.logins[id] for id in ids] == ["a-proxycommand-id", "oproxycommand-id", *ids[2:]]
    folder = tmp_path / "my keys"
    write_entries(folder, "yard", address)
    settings = run("ssh", "-G", "-F", folder / "config", "a-proxycommand-id.yard").splitlines()
    assert {"user a-proxycommand-id", f"port {address.port}", "stricthostkeychecking true"} <= set(settings)
    assert not any(line.startswith(("proxycommand", "proxyjump")) for line in settings)
    with pytest.raises(GpuyardError, match="cannot go into an SSH entry"):
        write_entries(folder, "yard", SshAddress(**ADDRESS, logins={"1": "a\nProxyCommand id"}))


def test_the_host_key_outlives_the_hub(hub):
    before = ok(hub.admin.get("/ssh"))["host_key"]
    hub.stop()
    hub.start()
    assert ok(hub.admin.get("/ssh"))["host_key"] == before


def test_the_users_config_gains_one_line_once_and_keeps_its_link_mode_and_bytes(tmp_path):
    kept, before = tmp_path / "dotfile", b"User caf\xe9\r\nHost work\r\n  Port 2222"
    kept.write_bytes(before)
    kept.chmod(0o644)
    (tmp_path / "config").symlink_to(kept)
    for _ in range(2):
        own = write_entries(tmp_path, "yard", SshAddress(**ADDRESS, logins={}))
    assert kept.read_bytes() == f'Include "{own}"\r\n'.encode() + before
    assert ((tmp_path / "config").is_symlink(), kept.stat().st_mode & 0o777) == (True, 0o644)
