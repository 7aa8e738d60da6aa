"""Terminals, commands and SSH, into real containers."""

import asyncio
import contextlib
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import asyncssh
import pytest
from playwright.sync_api import expect

from gpuyard.client import HubError, WaitTimedOut
from gpuyard.client.settings import Settings
from gpuyard.client.tunnels import open_tunnel, run_to_end
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.ssh import JUMP_USER
from tests.access.people import TIMEOUT_S, TOOLS, Person, Screen, make_tools_image, succeeded
from tests.hub.harness import ok
from tests.lab import GPUYARD, free_port, wait_until
from tests.lab.process import run
from tests.lab.requirements import need_programs
from tests.web.pages import button

ECHO_SERVER = ["nc", "-ll", "-p", "7000", "-e", "cat"]
BYTES = os.urandom(3_000_000)


@pytest.fixture(scope="module")
def person(real, tmp_path_factory):
    need_programs("ssh", "rsync")
    with contextlib.ExitStack() as stack:

        def make(name):
            made = Person(real, name, tmp_path_factory.mktemp(name))
            stack.enter_context(made.hub)
            return made

        yield make


@pytest.fixture(scope="module")
def owner(real, person):
    """With the container `My Thesis`, and its entry for SSH."""
    make_tools_image(real.server.engine)
    owner = person("member1")
    owner.box = real.running(owner.api, name="My Thesis", image=TOOLS, command=ECHO_SERVER, env={"SEED": "7"}, gpus=1)
    assert "Connect with: ssh my-thesis.yard" in owner.configure()
    return owner


def processes(real, container):
    return real.server.engine.docker("top", container["docker_id"])


def change_user(real, name, **fields):
    user = next(user for user in ok(real.hub.admin.get("/users"))["items"] if user["username"] == name)
    ok(real.hub.admin.patch(f"/users/{user['id']}", json=fields))


def echoed(connection):
    connection.sendall(b"there and back")
    connection.shutdown(socket.SHUT_WR)
    with connection.makefile("rb") as answer:
        return answer.read() == b"there and back"


def reach(port):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), TIMEOUT_S)

    return wait_until(attempt, "ssh to listen")


def test_exec_carries_bytes_both_ways_with_errors_apart_and_the_true_code(owner):
    done = owner.run(*GPUYARD, "exec", "My Thesis", "--", "sh", "-c", "cat; echo oops >&2; exit 7", input=BYTES)
    assert (done.returncode, done.stderr, done.stdout == BYTES) == (7, b"oops\n", True)


def test_of_two_containers_with_one_name_the_running_one_is_entered(real, owner):
    twin = real.hub.run(owner.api, name="My Thesis", image=TOOLS, command=["false"], gpus=0)
    real.hub.await_state(twin, "failed")
    assert owner.hub.terminals.run("My Thesis", ["sh", "-c", "echo $SEED"]).stdout == b"7\n"
    assert succeeded(owner.ssh("my-thesis.yard", "echo $SEED")) == "7\n"
    ok(owner.api.delete(f"/containers/{twin['id']}"))


def test_the_command_refuses_a_name_whose_alias_is_taken(real, owner):
    done = owner.run(*GPUYARD, "run", TOOLS, "--name", "my-THESIS")
    assert (done.returncode, b"You have a container named My Thesis" in done.stderr) == (1, True)
    real.hub.run(image=TOOLS, name="My Thesis", unique_name=True, command=["true"], gpus=0)  # another owner may


def test_only_a_users_first_channels_get_a_wide_window(owner):
    async def windows():
        port, key = owner.hub.ssh.address().port, asyncssh.generate_private_key("ssh-ed25519")
        ok(owner.api.post("/ssh-keys", json={"public_key": key.export_public_key().decode()}))
        options = {"username": JUMP_USER, "client_keys": [key], "known_hosts": None, "config": None, "agent_path": None}
        async with asyncssh.connect("127.0.0.1", port, **options) as connection:
            opened = [await connection.create_connection(asyncssh.SSHTCPSession, "a.yard", 22) for _ in range(17)]
            return [channel._send_window for channel, _ in opened]

    with ThreadPoolExecutor() as thread:  # Playwright may hold this thread's loop
        first, *_, last = thread.submit(asyncio.run, windows()).result()
    assert (first, last) == (2 * 2**20, 64 * 2**10)


def test_a_command_is_the_owner_at_home_and_sees_only_the_containers_gpu(owner):
    script = 'id -u; [ "$PWD" = "$HOME" ] && echo $SEED $NVIDIA_VISIBLE_DEVICES; bash -lc conda'
    done = owner.hub.terminals.run("My Thesis", ["sh", "-c", script])
    uid = ok(owner.api.get("/me"))["user"]["uid"]
    assert done.stdout.decode() == f"{uid}\n7 {owner.box['gpu_uuids'][0]}\nconda-found\n"
    assert succeeded(owner.ssh("my-thesis.yard", script)) == done.stdout.decode()


def test_a_command_that_is_missing_reads_little_or_takes_too_long(real, owner):
    run_there = owner.hub.terminals.run
    missing = run_there("My Thesis", ["no-such; echo words"])
    assert (missing.exit_code, missing.stdout, b"not found" in missing.stderr) == (127, b"", True)
    assert run_there("My Thesis", ["head", "-c", "5"], input=BYTES * 5).stdout == BYTES[:5]
    assert run_there("My Thesis", ["sh", "-c", "exec cat >quiet 2>&1"], input=BYTES).exit_code == 0
    assert run_there("My Thesis", ["cat", "quiet"]).stdout == BYTES
    with pytest.raises(HubError, match="at most 100,000 bytes"):
        run_there("My Thesis", ["echo", "x" * 100_000])
    with pytest.raises(WaitTimedOut):
        run_there("My Thesis", ["sh", "-c", "sleep 701; true"], timeout_s=0.3)
    wait_until(lambda: "sleep 701" not in processes(real, owner.box), "the hang-up")


def test_a_ticket_works_once_and_ends_with_its_token(real, owner):
    api = real.hub.sign_in("member1")
    url = ok(api.post(f"/containers/{owner.box['id']}/exec", json={"command": ["cat"]}))["url"]

    async def story():
        async with open_tunnel(Settings(url=real.hub.url), url) as first:
            with pytest.raises(TunnelError, match="used already"):
                await open_tunnel(Settings(url=real.hub.url), url).__aenter__()
            await first.send(b"still open")
            assert await first.receive() == b"still open"
            ok(api.delete("/tokens/current"))
            with pytest.raises(TunnelError, match="was revoked"):
                await first.receive()
        with pytest.raises(TunnelError, match="expired or been used"):
            await open_tunnel(Settings(url=real.hub.url), url).__aenter__()

    run_to_end(story())


@pytest.mark.parametrize("way", ["gpuyard", "ssh"])
def test_a_shell_follows_its_window_and_ends_with_it_while_nohup_goes_on(real, owner, way):
    argv = [*GPUYARD, "shell", "My Thesis"] if way == "gpuyard" else owner.ssh_argv("my-thesis.yard")
    with Screen(argv, owner.env) as screen:
        screen.expect("$ ")
        screen.type("echo $(stty size) $TERM $SITE $(conda) ${BASH##*/}\r")
        screen.expect("30 100 xterm read conda-found bash")
        screen.resize(40, 120)
        screen.type(
            f"until [ \"$(stty size)\" = '40 120' ]; do sleep 0.05; done; nohup sleep 7{len(way)}2 & sleep 703\r"
        )
        wait_until(lambda: "sleep 703" in processes(real, owner.box), "the window to change")
        screen.process.terminate()
        screen.process.wait(TIMEOUT_S)
        assert screen.modes() == screen.modes_before
    wait_until(lambda: not any(word in processes(real, owner.box) for word in ("sleep 703", "bash")), "the hang-up")
    assert f"sleep 7{len(way)}2" in processes(real, owner.box)


def test_ssh_carries_bytes_both_ways_with_errors_apart_and_the_true_code(real, owner):
    done = owner.ssh("my-thesis.yard", "cat; echo oops >&2; exit 7", input=BYTES)
    assert (done.returncode, done.stderr, done.stdout == BYTES) == (7, b"oops\n", True)
    entry = real.hub.log("container.enter")[0]
    assert (entry["actor"], entry["target"], entry["detail"]) == ("member1", "My Thesis", "SSH, with the key laptop.")


def test_rsync_copies_a_folder_there_and_back(owner, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a b.bin").write_bytes(BYTES)
    rsync = ["rsync", "-rt", "-e", f"ssh -F {owner.config}"]
    succeeded(owner.run(*rsync, f"{tmp_path}/out/", "my-thesis.yard:synced"))
    succeeded(owner.run(*rsync, "my-thesis.yard:synced/", tmp_path / "back"))
    assert (tmp_path / "back/a b.bin").read_bytes() == BYTES


@pytest.mark.parametrize("flags", [["-s"], ["-O"]], ids=["sftp", "older"])
def test_scp_copies_a_folder_there_and_back_with_no_scp_in_the_image(owner, tmp_path, flags):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a b.bin").write_bytes(BYTES)
    scp, there = ["scp", *flags, "-rp", "-F", owner.config], f"copied{flags[0]}"
    succeeded(owner.run(*scp, tmp_path / "out", f"my-thesis.yard:~/{there}"))
    assert owner.hub.terminals.run("My Thesis", ["cat", f"{there}/a b.bin"]).stdout == BYTES
    succeeded(owner.run(*scp, f"my-thesis.yard:{there}", tmp_path / "back"))
    assert (tmp_path / "back/a b.bin").read_bytes() == BYTES
    missing = owner.run(*scp, "my-thesis.yard:missing", tmp_path)
    assert (missing.returncode, b"No such file" in missing.stderr) == (1, True), missing.stderr


def test_sftp_sees_the_containers_files_and_none_of_the_hubs(owner, tmp_path):
    steps = f"put {owner.config} first\nrename first second\nget second {tmp_path}\nls /\n-ls {owner.config}\n"
    done = owner.run("sftp", "-F", owner.config, "-b", "-", "my-thesis.yard", input=steps.encode())
    assert (done.returncode, b"/lab-image" in done.stdout, b"not found" in done.stderr) == (0, True, True)
    assert (tmp_path / "second").read_bytes() == owner.config.read_bytes()


def test_a_script_on_standard_input_with_forwarded_ports_as_vs_code_has_it(real, owner):
    socks, local, elsewhere = free_port(), free_port(), free_port()
    forwards = ["-D", f"127.0.0.1:{socks}", "-L", f"127.0.0.1:{local}:localhost:7000"]
    forwards += ["-L", f"127.0.0.1:{elsewhere}:127.0.0.2:7000"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(owner.ssh_argv("-T", *forwards, "my-thesis.yard", "bash"), **pipes) as ssh:
        ssh.stdin.write(b'echo "listeningOn==$((7 * 1000))=="\n')
        ssh.stdin.flush()
        assert ssh.stdout.readline() == b"listeningOn==7000==\n"
        with reach(socks) as connection:
            connection.sendall(b"\x04\x01" + (7000).to_bytes(2) + socket.inet_aton("127.0.0.1") + b"\0")
            assert connection.recv(8)[1] == 0x5A
            assert echoed(connection)
        with reach(local) as connection:
            assert echoed(connection)
        with reach(elsewhere) as connection:
            assert connection.recv(1) == b""
        _, complaints = ssh.communicate(timeout=TIMEOUT_S)
    assert (ssh.returncode, b"Only the container's own ports are forwarded" in complaints) == (0, True)
    backwards = owner.ssh(
        "-o", "ExitOnForwardFailure=yes", "-R", f"{local}:localhost:{socks}", "my-thesis.yard", "true"
    )
    assert b"remote port forwarding failed" in backwards.stderr


def test_a_container_made_later_keeps_its_alias_and_host_key_on_another_gpu(real, owner):
    def switch(container, verb, state):
        ok(real.hub.admin.post(f"/containers/{container['id']}/{verb}"))
        container.update(real.hub.await_state(container, state))

    later = real.running(owner.api, name="later", gpus=1)
    first = succeeded(owner.ssh("later.yard", "echo $NVIDIA_VISIBLE_DEVICES; echo kept > /tmp/note"))
    switch(later, "stop", "stopped")
    stopped = owner.ssh("later.yard", "true")
    assert (stopped.returncode, stopped.stderr) == (255, b"later is not running; start it first.\n")
    taker = real.running(gpus=1)
    switch(owner.box, "stop", "stopped")
    switch(later, "start", "running")
    switch(taker, "stop", "stopped")
    switch(owner.box, "start", "running")
    second = succeeded(owner.ssh("later.yard", "echo $NVIDIA_VISIBLE_DEVICES; cat /tmp/note"))
    assert second == f"{later['gpu_uuids'][0]}\nkept\n" != f"{first}kept\n"


def test_another_member_cannot_get_in_and_loses_their_own_session_with_their_key(real, owner, person):
    other = person("member2")
    real.running(other.api, name="mine")
    other.configure()
    for name in ("my-thesis", owner.box["id"]):
        refused = other.ssh(f"{name}.yard", "echo in")
        assert (refused.stdout, refused.stderr.decode()) == (b"", f'member2 has no container named "{name}".\n')
    assert real.hub.log("container.enter")[0]["outcome"] == "refused"
    with Screen(other.ssh_argv("mine.yard"), other.env) as screen:
        screen.expect("$ ")
        other.hub.ssh.delete_key("laptop")
        screen.expect("Your SSH key was deleted")
        assert screen.process.wait(TIMEOUT_S) == 255
    assert b"Permission denied (publickey)" in other.ssh("mine.yard", "true").stderr


def test_strangers_get_only_so_many_connections_and_tries(owner, tmp_path):
    address = ("127.0.0.1", owner.hub.ssh.address().port)
    source = ("127.0.0.2", 0)  # of its own, since earlier tests' refused logins can still hold places

    def from_there():
        return owner.ssh(f"-b{source[0]}", "my-thesis.yard", "true")

    with contextlib.ExitStack() as stack:
        for count in range(50):
            if count == 49:
                succeeded(from_there())
            assert stack.enter_context(socket.create_connection(address, TIMEOUT_S, source)).recv(4) == b"SSH-"
        assert b"Too many SSH connections are signing in" in from_there().stderr
        assert succeeded(owner.ssh("my-thesis.yard", "echo from another address")) == "from another address\n"
    wait_until(lambda: from_there().returncode == 0, "a place to be free again")
    for number in range(31):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / str(number))
    tried = owner.ssh(*(f"-i{tmp_path}/{number}" for number in range(31)), "my-thesis.yard", "true")
    assert b"Too many keys" in tried.stderr


def test_a_disabled_users_terminals_close_and_say_why(real, person, page):
    leaver = person("member3")
    container = real.running(leaver.api, name="notes")
    leaver.configure()
    page.goto(f"{real.hub.url}/containers/{container['id']}#token={leaver.token}")
    page.get_by_role("tab", name="Terminal").click()
    rows = page.locator(".xterm-rows")
    expect(rows).to_contain_text("$")
    page.keyboard.type("kept=$((6 * 7))\n")
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".xterm-helper-textarea")).not_to_be_focused()
    page.get_by_role("tab", name="SSH").click()
    expect(page.get_by_text("ssh notes.yard")).to_be_visible()
    page.get_by_role("tab", name="Terminal").click()
    expect(page.locator(".xterm-helper-textarea")).to_be_focused()
    page.keyboard.type("echo is-$kept; exit 3\n")
    expect(rows).to_contain_text("is-42")
    expect(page.get_by_role("alert")).to_contain_text("The shell ended with the code 3.")
    button(page, "Reconnect").click()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("[aria-busy=true]")).to_be_hidden()
    page.keyboard.type("sleep 704\n")
    wait_until(lambda: "sleep 704" in processes(real, container), "the command to run")
    with Screen(leaver.ssh_argv("notes.yard"), leaver.env) as screen:
        screen.expect("$ ")
        with real.server.agent.frozen():  # or the container's stop might end them first
            change_user(real, "member3", disabled=True)
            screen.expect("The account member3 is disabled")
            expect(page.get_by_text("The account member3 is disabled; ask an admin.")).to_be_visible()
    assert real.hub.await_state(container, "stopped")["reason_code"] == "owner-disabled"
