import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.gpu.health import LOST
from tests.alerts.receivers import SECRET
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.lab.folders import holding
from tests.tasks.story import finish, submit

pytestmark = pytest.mark.usefixtures("quick_alerts")


def add(hub, url, name="hook", **fields):
    return hub.admin.post(
        "/alert-channels", json={"name": name, "url": url, **fields}, headers={"Idempotency-Key": name}
    )


def test_a_fault_reaches_the_page_the_mail_and_the_webhook_and_so_does_its_end(hub, webhook, mailbox):
    ok(add(hub, webhook.url))
    ok(add(hub, mailbox.url, "mail"))
    server, viewer = hub.server(), hub.user("viewer1", "viewer")
    server.set_gpu(1, health="lost", fault=LOST)
    (alert,) = wait_until(lambda: ok(viewer.get("/alerts", params={"state": "open"}))["items"])
    assert (alert["kind"], alert["gpu_ordinal"], alert["cure"]) == ("gpu-fault", 2, LOST.cure)
    assert ok(viewer.get("/alerts/summary")) == {"open_count": 1, "open": [alert], "ended": []}
    wait_until(lambda: webhook.messages and mailbox.mails)
    assert LOST.cure in mailbox.mails[0].get_body(["plain"]).get_content()

    server.set_gpu(1, health="ok", fault=None)
    wait_until(lambda: len(webhook.messages) == len(mailbox.mails) == 2, timeout_s=60)
    titles = ["GPU fault: gpu-01, GPU 2", "Ended: GPU fault: gpu-01, GPU 2"]
    assert webhook.titles == [mail["Subject"].removeprefix("gpuyard: ") for mail in mailbox.mails] == titles
    assert [item["id"] for item in ok(viewer.get("/alerts", params={"state": "ended"}))["items"]] == [alert["id"]]


def test_a_channels_url_is_never_shown_logged_or_stored_in_the_clear(hub, webhook):
    channel = ok(add(hub, webhook.url))
    path, webhook.status = f"/alert-channels/{channel['id']}", 500
    assert "500" in refused(hub.admin.post(f"{path}/test"), 409, "not-delivered")
    refused(add(hub, f"nothing://{SECRET}", "other"), 422, "bad-url")
    refused(add(hub, f"{webhook.url} {webhook.url}", "other"), 422, "invalid")
    listed = ok(hub.admin.get("/alert-channels"))["items"]
    assert "500" in listed[0]["last_error"]
    assert SECRET not in json.dumps([channel, listed, hub.log()])
    assert holding(SECRET, hub.data.glob("gpuyard.db*")) == []

    webhook.status = 200
    assert ok(hub.admin.patch(path, json={"name": "renamed", "kinds": ["heat"]}))["kinds"] == ["heat"]
    ok(hub.admin.post(f"{path}/test"))
    assert webhook.titles == ["Test"]
    assert ok(hub.admin.get("/alert-channels"))["items"][0]["last_error"] is None
    refused(hub.admin.post("/alert-channels", json={"name": "renamed", "url": webhook.url}), 409, "channel-name-taken")
    ok(hub.admin.delete(path))
    refused(hub.admin.post(f"{path}/test"), 404, "no-such-channel")


def test_the_commands_set_up_a_channel_and_show_alerts_and_history(hub, webhook):
    environment = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": hub.admin.headers["Authorization"].split()[1]}

    def gpuyard(*args, typed=None, status=0):
        result = CliRunner().invoke(main, args, input=typed, env=environment, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    gpuyard("alerts", "channels", "add", "ops", "--kind", "disk", typed=f"\ufeff{webhook.url} \r\n")
    gpuyard("alerts", "channels", "test", "ops")
    gpuyard("alerts", "channels", "change", "ops", "--name", "team")
    assert gpuyard("alerts", "channels").split()[5:9] == ["team", "JSON", "disk", "delivered"]
    gpuyard("alerts", "channels", "delete", "team", "--yes")
    assert (webhook.titles, json.loads(gpuyard("alerts", "channels", "--json"))) == (["Test"], [])

    assert gpuyard("alerts") == "No alert is open.\n"
    hub.server().set_gpu(1, temperature_c=95)
    wait_until(lambda: "The GPU is at 95 °C." in gpuyard("alerts"))
    assert [alert["kind"] for alert in json.loads(gpuyard("alerts", "--all", "--json"))] == ["heat"]
    wait_until(
        lambda: "Temperature °C 95 95 95" in " ".join(gpuyard("history", "gpu-01", "2", "--range", "5m").split())
    )
    assert json.loads(gpuyard("history", "--until", "2020-01-05 09:00", "--json"))["step_s"] == 86_400
    assert "gpu-01 has no such GPU" in gpuyard("history", "gpu-01", "0", status=1)


def test_a_hub_loads_no_large_library_before_it_needs_it():
    script = "import sys, gpuyard.hub.serve; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert {"aiohttp", "apprise", "charset_normalizer", "psycopg", "sqlalchemy.dialects.postgresql"}.isdisjoint(loaded)


def test_an_owner_alone_is_mailed_when_their_task_ends(hub, mailbox):
    refused(hub.admin.patch("/settings/mail", json={"channel": "mail"}), 422, "no-such-channel")
    ok(add(hub, f"{mailbox.url}&cc=boss@example.org", "mail"))
    ok(hub.admin.patch("/settings/mail", json={"channel": "mail"}))
    server, owner, mailbox.recipient = hub.server(), hub.user("member1"), "member1@example.org"
    ok(hub.admin.patch(f"/users/{ok(owner.get('/me'))['user']['id']}", json={"email": mailbox.recipient}))
    finish(hub, server, submit(owner, name="train"))
    [mail] = wait_until(lambda: mailbox.mails)
    assert mail["Subject"] == "gpuyard: train"
    assert mail.get_body(["plain"]).get_content().startswith("train: The task succeeded.")
