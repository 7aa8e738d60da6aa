"""A teacher runs a first lesson and collects the work."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.lab.jupyter import make_jupyter_image
from tests.walks.site import sign_in

ROSTER = "Name,Email\nStudent One,s1@school.example\nStudent Two,s2@school.example\nStudent Three,s3@school.example\n"
QUESTION, ANSWER = "answer = ...", "answer = 42"
OWN_PASSWORD = "a password of her own"


@pytest.fixture
def hub(machine, person):
    """A new hub on a server with two GPUs. No registry is in reach, so JupyterLab's image is put there by hand."""
    server = machine("gpu-01")
    image, hub = make_jupyter_image(server.engine), server.serve()
    hub.admin = person().login(hub, "admin", hub.password)
    (template,) = (each for each in json.loads(hub.admin("templates", "--json")) if each["name"] == "JupyterLab")
    server.engine.docker("tag", image, template["image"])
    return hub


def prepare_the_lesson(folder):
    (folder / "roster.csv").write_text(ROSTER)
    cell = {"id": "a", "cell_type": "code", "source": QUESTION, "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": [cell]}
    (folder / "lab1.ipynb").write_text(json.dumps(notebook))


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def answer_in_jupyterlab(lab):
    lab.locator(".jp-DirListing-item", has_text="lab1.ipynb").dblclick()
    expect(lab.get_by_text("| Idle")).to_be_visible()
    lab.locator(".jp-Notebook .cm-content", has_text=QUESTION).click()
    lab.keyboard.press("Control+a")
    lab.keyboard.type(ANSWER)
    expect(lab.get_by_text(f"Col {len(ANSWER) + 1}")).to_be_visible()
    expect(unsaved := lab.locator(".lm-TabBar-tab.jp-mod-dirty")).to_be_visible()
    lab.keyboard.press("Control+s")
    expect(unsaved).to_be_hidden()


def answers_in(file):
    with zipfile.ZipFile(file) as collected:
        notebooks = {name: json.loads(collected.read(f"{name}/lab1.ipynb")) for name in ("s1", "s2", "s3")}
    return {name: "".join(notebook["cells"][0]["source"]) for name, notebook in notebooks.items()}


def test_in_the_cli(hub, person, new_page):
    password = re.search(r"Password: (\S+)", hub.admin("users", "add", "teacher1", "--role", "manager"))[1]

    teacher = person().login(hub, "teacher1", password)
    prepare_the_lesson(teacher.folder)
    begun = teacher("classes", "add", "Deep learning", "--roster", "roster.csv", "--lesson", "now")
    assert "Running: 3 of 3 notebooks" in begun
    assert "has reached 3 of 3 students" in teacher("classes", "hand-out", "Deep learning", "lab1.ipynb")

    code = re.search(r"s1 +Student One +(\S+)", begun)[1]
    student = person().login(hub, "s1", f"{code}\n{OWN_PASSWORD}")
    sign_in(lab := new_page(), student("classes", "open").strip(), "s1", OWN_PASSWORD)
    answer_in_jupyterlab(lab)
    assert re.search(r"s1 .* running .* ago", teacher("classes", "board"))

    assert "Saved the work of 3 of 3 students" in teacher("classes", "collect")
    (file,) = teacher.folder.glob("Deep-learning-*.zip")
    assert answers_in(file) == {"s1": ANSWER, "s2": QUESTION, "s3": QUESTION}


def test_in_chromium(hub, new_page, tmp_path):
    sign_in(admin := new_page(), hub.url, "admin", hub.password)
    admin.get_by_role("link", name="Settings").click()
    press(admin, "Add user")
    form = admin.get_by_role("dialog")
    form.get_by_label("Username").fill("teacher1")
    form.get_by_label("Password", exact=True).fill(OWN_PASSWORD)
    form.get_by_role("radio", name="projects and classes").check()
    press(form, "Add user")
    expect(admin.get_by_role("row", name="teacher1")).to_be_visible()

    prepare_the_lesson(tmp_path)
    sign_in(teacher := new_page(), hub.url, "teacher1", OWN_PASSWORD)
    teacher.get_by_role("link", name="Classes").click()
    press(teacher, "Add class")
    teacher.get_by_label("Name").fill("Deep learning")
    teacher.locator("input[type=file]").set_input_files(tmp_path / "roster.csv")
    expect(teacher.get_by_text("3 students need 1 GPU.")).to_be_visible()
    press(teacher, "Begin now")
    press(teacher, "Book the GPUs and add the class")
    slip = teacher.get_by_role("dialog").get_by_role("listitem").filter(has_text="Student One")
    code = slip.locator("code").last.inner_text()
    teacher.keyboard.press("Escape")
    expect(teacher.get_by_role("link", name="Open the notebook of")).to_have_count(3)
    teacher.get_by_role("tab", name="Hand-outs").click()
    with teacher.expect_file_chooser() as chooser:
        press(teacher, "Hand out files")
    chooser.value.set_files(tmp_path / "lab1.ipynb")
    press(teacher.get_by_role("dialog"), "Hand out")
    expect(teacher.get_by_role("row", name="lab1.ipynb")).to_contain_text("3 of 3")

    sign_in(student := new_page(), hub.url, "s1", code)
    student.get_by_label("New password", exact=True).fill(OWN_PASSWORD)
    student.get_by_label("New password again").fill(OWN_PASSWORD)
    press(student, "Sign in")
    with student.context.expect_page() as opened:
        student.get_by_role("link", name="Open my notebook").click()
    answer_in_jupyterlab(opened.value)

    teacher.get_by_role("tab", name="Collections").click()
    with teacher.expect_download() as download:
        press(teacher, "Collect now")
    assert download.value.suggested_filename.startswith("Deep learning")
    assert answers_in(download.value.path()) == {"s1": ANSWER, "s2": QUESTION, "s3": QUESTION}
