"""A class on a real engine: a hand-out goes in, is edited in JupyterLab, and comes back in the zip."""

import csv
import io
import json
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import httpx

from gpuyard.hub.classes.courier import begin_due
from tests.classes.school import HOUR, Room, lesson, notices
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.lab.jupyter import make_jupyter_image
from tests.tasks.command import gpuyard

STUDENTS = [f"student-{number:02}" for number in range(1, 6)]
LAB = "api/contents/lab1/lab.ipynb"
FOLDER = "gpuyard-classes/deep-learning"
LOOK_AROUND = """
import os, socket, sys
seen = [name for name in os.listdir() if name[0] != "."]
print(seen, os.listdir(".."), socket.socket().connect_ex((sys.argv[1], 8000)) == 0)
"""


def inside(real, container, line):
    return real.server.engine.docker("exec", container["docker_id"], "sh", "-c", f"cd && {line}").strip()


def notebook_of(source):
    cell = {"id": "a", "cell_type": "code", "source": source, "metadata": {}, "outputs": [], "execution_count": None}
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [cell]}


def edit(client, notebook, answer):
    """As JupyterLab's page does."""
    url = ok(client.post(f"/containers/{notebook['container_id']}/ports/8888/tickets"))["url"]
    with httpx.Client(verify=False, timeout=30) as web:
        web.base_url = web.get(url).next_request.url
        got = wait_until(lambda: (got := web.get(LAB)).is_success and got.json(), "the hand-out", timeout_s=120)
        assert got["content"]["cells"][0]["source"] == "answer = ..."
        ok(web.put(LAB, json={"type": "notebook", "content": notebook_of(answer)}, headers=_from(web)))


def _from(web):
    web.get("login")
    return {"Origin": str(web.base_url.copy_with(path="")), "X-XSRFToken": web.cookies.get("_xsrf", "")}


def test_five_receive_a_hand_out_edit_it_in_notebooks_and_are_collected_whole(real, tmp_path):
    hub = real.hub
    template = next(each for each in ok(hub.admin.get("/templates"))["items"] if each["kind"])
    id_, image = template.pop("id"), make_jupyter_image(real.server.engine)
    ok(hub.admin.put(f"/templates/{id_}", json=template | {"image": image}))
    room = Room.set_up(hub, STUDENTS[:4], 3)

    def teacher(line):
        verb, _, rest = line.partition(" ")
        return gpuyard(hub, f"classes {verb} 'Deep learning' {rest}", user=room.teacher)

    (lab := tmp_path / "lab1").mkdir()
    (lab / "lab.ipynb").write_text(json.dumps(notebook_of("answer = ...")))
    (lab / "data.bin").write_bytes(data := bytes(range(256)) * 4000)
    assert "student-04 at their first start" in teacher(f"hand-out {lab}").stderr
    ok(room.teacher.post(f"{room.path}/lessons", json=lesson(timedelta(minutes=5))))
    room.enrol(STUDENTS[4])
    for name, notebook in room.await_states("running").items():
        edit(room.student(name), notebook, f"answer = {name!r}")

    own = real.running(room.student(STUDENTS[0]), command=["sh", "-c", "echo mine > diary; exec httpd -f -p 8000"])
    notebook = ok(hub.admin.get(f"/containers/{room.notebook(STUDENTS[0])['container_id']}"))
    assert "student-01" in inside(real, own, f"cat {FOLDER}/lab1/lab.ipynb")
    address = wait_until(lambda: inside(real, own, "netstat -ltn | grep -q 8000 && hostname -i; true"), "its port")
    assert inside(real, notebook, f"python -c '{LOOK_AROUND}' {address}") == "['lab1'] ['student-01'] False"
    inside(real, notebook, "ln -s ../.. up")

    ok(room.teacher.delete(f"{room.path}/lessons/{ok(room.teacher.get(room.path))['lesson']['id']}"))
    room.await_states("stopped")
    (lab / "lab.ipynb").write_text(json.dumps(notebook_of("corrected = ...")))
    assert "has reached 5 of 5 students" in teacher(f"hand-out {lab}").stdout
    assert "lab1/lab (hand-out 2).ipynb" in notices(room.student(STUDENTS[0]))[0]

    room.enrol("absent")
    due_at = datetime.now(timezone(8 * HOUR)) + HOUR
    collection = ok(room.teacher.post(f"{room.path}/collections", json={"name": "Lab 1", "due_at": due_at.isoformat()}))
    assert f"Lab 1, due {due_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC." in [each["detail"] for each in hub.log()]
    refused(room.teacher.post(f"{room.path}/collections/{collection['id']}/download"), 409, "not-collected")
    real.server.agent.stop()
    hub.await_status(real.server, "offline")
    hub.write(lambda db: begin_due(db, due_at))
    assert "The home is on gpu-01, which is offline." in teacher(f"download 'Lab 1' -o {tmp_path}/early.zip").stderr
    real.restart_agent(real.server)
    wait_until(lambda: "Lab 1: 5 of 6 folders are collected." in notices(room.teacher), "the server's return")
    teacher(f"download -o {tmp_path}/lab1.zip")

    archive = zipfile.ZipFile(tmp_path / "lab1.zip")
    for name in STUDENTS:
        sources = [
            json.loads(archive.read(f"{name}/lab1/{file}.ipynb"))["cells"][0]["source"]
            for file in ("lab", "lab (hand-out 2)")
        ]
        assert list(map("".join, sources)) == [f"answer = {name!r}", "corrected = ..."]
        assert archive.read(f"{name}/lab1/data.bin") == data
    report = list(csv.DictReader(io.StringIO(archive.read("report.csv").decode("utf-8-sig"))))
    assert [row["outcome"] for row in report] == ["missing", *["collected"] * 5]
    assert report[0]["why"] == "They have never started a notebook, so they have no home."

    def networks():
        return real.server.engine.docker("network", "ls", "--quiet", "--filter", "name=gy").split()

    wait_until(lambda: len(networks()) == 1, "the stopped notebooks to give their networks back", 120)
    kept = ok(hub.admin.get(f"/containers/{room.notebook(STUDENTS[1])['container_id']}"))
    ok(room.tell("extend", STUDENTS[1]))
    room.await_states("running", STUDENTS[1])
    assert (inside(real, kept, "ls"), len(networks())) == ("lab1", 2)
    ok(room.tell("stop"))

    (up := tmp_path / "up").mkdir()
    (up / ".profile").write_text("the teacher's")
    teacher(f"hand-out {up}")
    assert inside(real, own, "ls -A").split() == ["diary", "gpuyard-classes"]
    inside(real, own, f"mv {FOLDER} kept && ln -s .. {FOLDER}")
    ok(room.tell("extend", STUDENTS[0]))
    assert "is a link or a file" in room.await_states("failed", STUDENTS[0])[STUDENTS[0]]["reason"]
    ok(room.tell("stop"))
    inside(real, own, f"rm {FOLDER} && mv kept {FOLDER}")
    ok(room.student(STUDENTS[0]).post(f"/containers/{notebook['id']}/start", json={"gpus": 0}))  # a new container
    assert inside(real, hub.await_state(notebook, "running"), "echo *") == "lab1 up"
    wait_until(lambda: not any((real.server.data / "pins").iterdir()), "the agent's mount to go")
