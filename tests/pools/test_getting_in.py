"""Terminals, SSH, files, logs and pages of pods, through a real hub, gateway and API server."""

import asyncio
import json
import os
import socket
import subprocess
import zipfile
from datetime import timedelta
from types import SimpleNamespace

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from gpuyard.errors import GpuyardError
from gpuyard.hub.pools import leftovers
from gpuyard.hub.pools.pools import Pools
from gpuyard.kube.objects.helpers import HELPER_LABEL
from tests.access.people import TIMEOUT_S, Person, succeeded
from tests.classes.school import Room, lesson
from tests.hub.harness import ok, refused
from tests.lab import free_port, need_programs, wait_until
from tests.lab.jupyter import JUPYTER
from tests.lab.sandbox import DEBIAN, EMPTY, ONLY_A_SHELL
from tests.tasks.command import client_of, gpuyard, token_of

BYTES = os.urandom(1_500_000)


def running(site, api, name, **fields):
    return site.until(site.hub.run(api, name=name, **{"gpus": 0} | fields), "running")


def socket_of(api, container, **body):
    return connect("ws" + ok(api.post(f"/containers/{container['id']}/exec", json=body))["url"][4:], proxy=None)


def shown(terminal, text):
    seen = b""
    while text not in seen:
        frame = terminal.recv(TIMEOUT_S)
        seen += frame if isinstance(frame, bytes) else frame.encode()
        assert b'"failed"' not in seen, seen


def sleeps(seconds):
    lines = (each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"]))
    return any(line[-2:] == ["sleep", str(seconds)] for line in lines)


def test_the_owner_runs_commands_copies_files_and_forwards_ports_and_nobody_else_does(live_site, tmp_path):
    need_programs("ssh")
    site, hub = live_site, live_site.hub
    as_yard = SimpleNamespace(hub=hub, env=lambda api: {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(api)})
    owner = Person(as_yard, "member1", tmp_path)
    box = running(site, owner.api, "box", command=["nc", "-ll", "-p", "7000", "-e", "cat"], env={"SEED": "7"})
    with owner.hub as client:
        done = client.terminals.run("box", ["sh", "-c", 'cat; echo $SEED "$PWD" $(id -un) >&2; exit 7'], input=BYTES)
        assert (done.exit_code, done.stderr, done.stdout == BYTES) == (7, b"7 /home/member1 member1\n", True)
        for _ in range(3):  # it ends with input on its way
            done = client.terminals.run("box", ["head", "-c", "5"], input=BYTES * 3)
            assert (done.exit_code, done.stdout, done.stderr) == (0, BYTES[:5], b"")
        with socket_of(owner.api, box, command=["sh", "-c", "kill -9 $$"]) as never_ending_input:
            assert [never_ending_input.recv(TIMEOUT_S) for _ in range(2)][1] == '{"type":"exited","code":137}'
        assert client.terminals.run("box", ["no-such; echo words"]).exit_code == 127

        with socket_of(owner.api, box, terminal={"rows": 30, "columns": 100, "term": "vt100"}) as terminal:
            terminal.send(b"echo $(stty size) $TERM\r")
            shown(terminal, b"30 100 vt100")
            terminal.send(json.dumps({"type": "size", "rows": 40, "columns": 120}))
            terminal.send(b"until [ \"$(stty size)\" = '40 120' ]; do sleep 0.05; done; exit 9\r")
            shown(terminal, b'{"type":"exited","code":9}')
        with socket_of(owner.api, box, command=["sh", "-c", "sleep 7015; true"]):
            wait_until(lambda: sleeps(7015), "the command")
        wait_until(lambda: not sleeps(7015), "the hang-up")

        (tmp_path / "out").mkdir()
        (tmp_path / "out/a b.bin").write_bytes(BYTES)
        client.files.upload(tmp_path / "out", "copied", container="box")
        owner.configure()
        succeeded(owner.run("scp", "-s", "-r", "-F", owner.config, "box.yard:copied", tmp_path / "back"))
        assert (tmp_path / "back/a b.bin").read_bytes() == BYTES
        assert [file.name for file in client.files.list("copied")] == ["a b.bin"], "the home, through a pod of its own"

    port = free_port()
    forwarding = owner.ssh_argv("-L", f"127.0.0.1:{port}:localhost:7000", "box.yard", "echo $SEED; cat")
    with subprocess.Popen(forwarding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ssh:
        assert ssh.stdout.readline() == b"7\n"
        with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as end, end.makefile("rb") as answer:
            end.sendall(BYTES[:50_000])
            end.shutdown(socket.SHUT_WR)
            assert answer.read(50_000) == BYTES[:50_000]
        ssh.kill()

    other, path = hub.user("member2"), f"/containers/{box['id']}"
    for asking in (other.get(f"{path}/logs"), *(other.post(f"{path}/{way}", json={}) for way in ("exec", "files"))):
        refused(asking, 404, "no-such-container")
    refused(other.post(f"{path}/ports/7000/tickets", json={}), 404, "no-such-container")
    refused(other.post("/me/home/files", json={}), 409, "no-home-yet")
    assert 403 not in {status for _, _, status in site.cluster.requests()}
    site.cluster.await_use_of("pods", "get")
    site.cluster.await_use_of("pods/exec", "get")
    site.cluster.await_use_of("pods/portforward", "get")


def test_a_containers_log_is_followed_until_its_pod_goes_and_a_missing_program_is_named(live_site):
    site, admin = live_site, live_site.hub.admin
    script = "seq 5; until [ -e /tmp/go ]; do sleep 0.05; done; echo more; exec sleep 1d"
    talker = running(site, admin, "talker", image=DEBIAN, command=["sh", "-c", script], home=False)
    for image in (ONLY_A_SHELL, EMPTY):
        running(site, admin, image[4:-2], image=image, home=False)

    def log(**params):
        return admin.get(f"/containers/{talker['id']}/logs", params=params)

    cursor = wait_until(lambda: (got := log(tail=2)).text == "4\n5\n" and got.headers["X-Log-Cursor"], "the tail")
    assert log(after=cursor).text == ""
    with client_of(site.hub) as client:
        assert client.terminals.run("talker", ["touch", "/tmp/go"]).exit_code == 0
        assert wait_until(lambda: log(after=cursor).text) == "more\n"
        refused(log(after=f"{cursor}.z"), 409, "bad-cursor")
        assert "tmp" in [file.name for file in client.files.list("/", container="talker")]
        with pytest.raises(GpuyardError, match="this one has no chmod"):
            client.files.list(container="only-a-shell")
        with pytest.raises(GpuyardError, match="need /bin/sh, and this image has none"):
            client.terminals.run("empty", ["true"])
    ok(admin.post(f"/containers/{talker['id']}/stop"))
    site.until(talker, "stopped")
    gone = wait_until(lambda: "goes with its pod" in (got := log(after=cursor)).text and got, "the pod to go")
    assert log(after=gone.headers["X-Log-Cursor"]).text == ""
    site.cluster.await_use_of("pods/log", "get")


def test_a_home_whose_pod_cannot_start_says_why_and_that_pod_is_cleared_once_it_has_ended(site):
    site.add("n1")
    running(site, site.hub.admin, "first")
    site.kubelet.on_bound = site.kubelet.fail_pull
    with client_of(site.hub) as client, pytest.raises(GpuyardError, match=r"could not be pulled.*busybox:1\.37"):
        client.files.list()

    async def clear():
        await leftovers.clear(site.hub.inside.service(Pools).get(site.pool["id"]))

    def after_clearing():
        asyncio.run_coroutine_threadsafe(clear(), site.hub._loop).result()
        return site.cluster.list("pods", labelSelector=HELPER_LABEL)

    (helper,) = after_clearing()
    site.kubelet.end(helper)
    wait_until(lambda: not after_clearing(), "it to go")
    assert len(site.cluster.list("pods")) == 1


def test_a_students_jupyterlab_gets_a_hand_out_runs_a_cell_and_is_collected(live_site, tmp_path):
    site, hub = live_site, live_site.hub
    template = next(each for each in ok(hub.admin.get("/templates"))["items"] if each["kind"])
    ok(hub.admin.put(f"/templates/{template.pop('id')}", json=template | {"image": JUPYTER}))
    room = Room.set_up(hub, ["student-01"], 1)

    def teacher(verb, rest):
        return gpuyard(hub, f"classes {verb} 'Deep learning' {rest}", user=room.teacher)

    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/task.txt").write_text("6 * 7")
    teacher("hand-out", tmp_path / "lab")
    ok(room.teacher.post(f"{room.path}/lessons", json=lesson(timedelta(minutes=5))))
    path = f"/containers/{room.await_states('running', timeout_s=120)['student-01']['container_id']}"
    student = room.student("student-01")

    with httpx.Client(timeout=TIMEOUT_S) as web:
        closed = web.get(ok(student.post(f"{path}/ports/8000/tickets"))["url"]).next_request.url
        assert "Waiting for the app" in web.get(closed, headers={"Accept": "text/html"}).text
        assert web.post(closed, content=b"early").text == "Nothing in the container listens on port 8000.\n"

        entered = web.get(ok(student.post(f"{path}/ports/8888/tickets"))["url"])
        web.base_url, cookie = entered.next_request.url, entered.headers["Set-Cookie"].partition(";")[0]
        wait_until(lambda: web.get("api/contents/lab/task.txt").is_success, "JupyterLab and the hand-out", 120)
        assert "jupyter-config-data" in web.get("lab").text
        origin = str(web.base_url.copy_with(path=""))
        kernel = ok(web.post("api/kernels", headers={"Origin": origin, "X-XSRFToken": web.cookies.get("_xsrf", "")}))
        channels = f"ws{str(web.base_url)[4:]}api/kernels/{kernel['id']}/channels"
        assert httpx.get(web.base_url.join("api/kernels")).status_code == 401
    with connect(channels, origin=origin, additional_headers={"Cookie": cookie}, proxy=None, open_timeout=60) as cell:
        code = (
            "import os; os.symlink('..', 'up'); print(eval(open('lab/task.txt').read()), file=open('answer.txt', 'w'))"
        )
        header = {"msg_id": "1", "msg_type": "execute_request", "session": "s", "version": "5.3"}
        request = {"header": header, "parent_header": {}, "metadata": {}, "content": {"code": code, "silent": False}}
        cell.send(json.dumps(request | {"channel": "shell"}))
        shown(cell, b'"execute_reply"')

    ok(room.tell("stop"))
    room.await_states("stopped")
    (tmp_path / "up").mkdir()
    (tmp_path / "up/.profile").write_text("the teacher's")
    teacher("hand-out", tmp_path / "up")
    wait_until(lambda: (row := room.board()["student-01"])["handout_problem"] or not row["handouts_owed"], "the try")
    assert not [path for path in site.nodes.claims()[0].rglob(".profile") if "deep-learning" not in path.parts]
    ok(room.teacher.post(f"{room.path}/collections", json={"name": "Lab"}))
    wait_until(lambda: ok(room.teacher.get(f"{room.path}/collections"))["items"][0]["state"] == "done", "collecting")
    teacher("download", f"Lab -o {tmp_path}/lab.zip")
    assert zipfile.ZipFile(tmp_path / "lab.zip").read("student-01/answer.txt") == b"42\n"
