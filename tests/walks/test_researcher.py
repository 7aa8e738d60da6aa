"""A researcher goes from a folder of code to a finished sweep, and fetches the results."""

import csv
import re
import tarfile
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.lab import BUSYBOX, wait_until
from tests.walks.site import sign_in

TRAIN = """#!/bin/sh
. ./model/score.sh
[ -e data ] && exit 1
if [ "$1 $2 $GPUYARD_ATTEMPT" = "0.01 1 1" ]; then echo "The data loader timed out." >&2; exit 3; fi
score "$1" "$2" > outputs/score.txt
"""
THESIS = {
    "train.sh": TRAIN,
    "model/score.sh": 'score() { echo "lr $1, seed $2"; }\n',
    ".gitignore": "data/\n",
    "data/large.bin": "It stays at home.",
    "outputs/score.txt": "Left by a trial at home.",
}


@pytest.fixture
def lab(machine, person):
    """A hub with one server, and an account that its admin has made."""
    hub = machine("gpu-01").serve()
    admin = person().login(hub, "admin", hub.password)
    password = admin("users", "add", "researcher-01").split()[-1]
    wait_until(lambda: BUSYBOX in admin("images"), "the server to join", timeout_s=90)
    return SimpleNamespace(url=hub.url, fingerprint=hub.fingerprint, username="researcher-01", password=password)


def write_thesis(home):
    for name, text in THESIS.items():
        (home / "thesis" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "thesis" / name).write_text(text)
    (home / "thesis/train.sh").chmod(0o755)
    return home / "thesis"


def check_results(folder):
    (table,) = folder.glob("train-*.csv")
    runs = list(csv.DictReader(table.read_text().splitlines()))
    assert [(run["lr"], run["seed"], run["state"]) for run in runs] == [
        (lr, seed, "succeeded") for lr in ("0.1", "0.01") for seed in ("1", "2")
    ]
    for run in runs:
        assert (folder / run["task"] / "score.txt").read_text() == f"lr {run['lr']}, seed {run['seed']}\n"


def test_in_the_cli(lab, person):
    researcher = person().login(lab, lab.username, lab.password)
    thesis = write_thesis(researcher.folder)

    def as_told(said, start, *more, **options):
        """Types the command that gpuyard has suggested."""
        return researcher(*re.search(f"`gpuyard ({start} [^`]+)`", said)[1].split(), *more, cwd=thesis, **options)

    sweep = ["--grid", "lr=0.1,0.01", "--grid", "seed=1,2", "--follow", "--", "./train.sh", "{lr}", "{seed}"]
    researcher("submit", *sweep, cwd=thesis, fails=True)
    image = re.search(r"the servers have (\S+)\.", researcher.said)[1]
    ending = researcher("submit", "--image", image, *sweep, cwd=thesis, fails=True)
    assert re.fullmatch(r"train-\w+ has ended: 3 succeeded, 1 failed.\n", ending)
    advice = researcher.said
    assert "failed, with lr=0.01 seed=1" in advice

    assert as_told(advice, "tasks logs") == "The data loader timed out.\n"
    assert "4 succeeded" in as_told(advice, "sweeps retry", "--follow")
    assert "Saved 4 files in outputs" in as_told(researcher.said, "sweeps outputs")
    check_results(thesis / "outputs")


def test_in_chromium(lab, new_page, tmp_path):
    page, thesis = new_page(), write_thesis(tmp_path)

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    sign_in(page, lab.url, lab.username, lab.password)
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=re.compile("^Tasks?$")).click()

    press("Submit task")
    form = page.get_by_role("dialog")
    form.get_by_label("Image", exact=True).click()
    page.get_by_text(BUSYBOX).last.click()
    with page.expect_file_chooser() as chooser:
        press("Choose folder")
    chooser.value.set_files(thesis)
    expect(form).to_contain_text("thesis: 3 files")
    form.get_by_label("Command", exact=True).fill("./train.sh {lr} {seed}")
    parameters = form.get_by_label("Parameters", exact=True)
    expect(parameters).to_have_value("lr = \nseed = ")
    parameters.fill("lr = 0.1, 0.01\nseed = 1, 2")
    expect(form).to_contain_text("4 tasks.")
    press("Submit")

    main = page.get_by_role("main")
    expect(main).to_contain_text("4 of 4 ended")
    expect(main).to_contain_text("exit code 3")
    main.get_by_role("row").filter(has_text="Failed").get_by_role("link", name="train-").click()
    expect(page.get_by_role("log")).to_have_text("The data loader timed out.")
    page.go_back()
    press("Retry the failed")
    expect(main).to_contain_text("4 succeeded")

    with page.expect_download() as download:
        press("Download outputs")
    with tarfile.open(download.value.path()) as archive:
        for member in archive:
            (tmp_path / "results" / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "results" / member.name).write_bytes(archive.extractfile(member).read())
    check_results(tmp_path / "results")
