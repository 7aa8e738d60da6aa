import csv
import io
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import pytest
from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.gpu.reading import GpuProcess
from gpuyard.hub.classes.tables import Class
from gpuyard.hub.power.tables import Sleep
from gpuyard.hub.store.base import now
from gpuyard.hub.usage.book import Book, Pages, Scope
from gpuyard.hub.usage.meter import Meter, meter_of
from gpuyard.hub.usage.periods import period_at
from gpuyard.hub.usage.settings import Prices
from gpuyard.hub.usage.tally import FIGURES, Account, new_tally, tally_of
from tests.hub.harness import ok, refused
from tests.lab import wait_until

A100 = "NVIDIA A100-SXM4-40GB"
MARCH = {"since": "2026-03-01", "until": "2026-03-31"}
NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)


def id_of(client):
    return ok(client.get("/me"))["user"]["id"]


def process_of(container=None, user=None):
    return GpuProcess(pid=1, type="C", user=user, container_id=container and f"docker-{container['id']}")


def tally_once(hub, puppet, index, **reading):
    """What the server counts once the hub has this reading, without the zeros."""
    puppet.set_gpu(index, **reading)
    server = hub.inside.fleet.get(puppet.id)
    wait_until(lambda: server.gpus[index] == puppet.gpus[index])
    return {
        (account.user_id or account.linux_user): {
            name: round(figure, 3) for name, figure in zip(FIGURES, figures, strict=True) if figure
        }
        for account, figures in tally_of(server, now()).items()
    }


def count(hub, at, server_id, account, **hours):
    tally = new_tally()
    tally[account] = [3600.0 * hours.get(name, 0) for name in FIGURES]
    Book(hub.data, hub.inside.store.engine).add(period_at(at.timestamp()).start, {server_id: tally}, now().timestamp())


def report(client, **asked):
    return ok(client.get("/usage", params=MARCH | asked))


def table(client, *columns, **asked):
    return {row["name"] or row["kind"]: [row[name] for name in columns] for row in report(client, **asked)["rows"]}


def test_a_gpus_use_and_power_go_to_those_who_compute_on_it_and_the_rest_is_idle(hub):
    puppet, first, second = hub.server(gpus=1), hub.user("member1"), hub.user("member2")
    a, b = id_of(first), id_of(second)
    assert tally_once(hub, puppet, 0, power_w=60, gpu_percent=0) == {"": {"energy": 60}}
    half, quarter = hub.running(puppet, first, gpu_share=0.5), hub.running(puppet, second, gpu_share=0.25)
    assert tally_once(hub, puppet, 0) == {
        a: {"allocated": 0.5, "energy": 30},
        b: {"allocated": 0.25, "energy": 15},
        "": {"energy": 15},
    }
    assert tally_once(hub, puppet, 0, power_w=300, gpu_percent=90, processes=(process_of(quarter),)) == {
        a: {"allocated": 0.5},
        b: {"allocated": 0.25, "used": 0.9, "energy": 300},
    }
    everyone = (process_of(half), process_of(quarter), process_of(user="by-hand"))
    assert tally_once(hub, puppet, 0, processes=everyone) == {
        a: {"allocated": 0.5, "used": 0.45, "energy": 150},
        b: {"allocated": 0.25, "used": 0.225, "energy": 75},
        "by-hand": {"outside": 0.25, "used": 0.225, "energy": 75},
    }
    assert tally_once(hub, puppet, 0, mig_enabled=True, gpu_percent=None, processes=everyone[:1]) == {
        a: {"allocated": 0.5, "use_unknown": 0.5, "energy": 150},
        b: {"allocated": 0.25, "use_unknown": 0.25, "energy": 75},
        "": {"energy": 75},
    }


def test_what_cannot_be_read_is_counted_as_unknown(hub):
    puppet, admin = hub.server(gpus=1), id_of(hub.admin)
    assert tally_once(hub, puppet, 0) == {"": {"power_unknown": 1}}
    hidden = tally_once(hub, puppet, 0, processes=None, memory_used_mib=9000, gpu_percent=50, power_w=200)
    assert hidden == {"?": {"outside": 1, "used": 0.5, "energy": 200}}
    tally_once(hub, puppet, 0, processes=(), memory_used_mib=0)
    hub.running(puppet)
    lost = tally_once(hub, puppet, 0, health="lost", gpu_percent=0, power_w=0)
    assert lost == {admin: {"allocated": 1, "use_unknown": 1, "power_unknown": 1}}
    puppet.close()
    hub.await_status(puppet, "offline")
    assert tally_once(hub, puppet, 0) == {admin: {"offline": 1}}


def test_samples_add_up_once_and_the_time_without_a_hub_is_offline(hub, tmp_path):
    puppet = hub.server(gpus=1)
    hub.running(puppet)
    tally_once(hub, puppet, 0, gpu_percent=50, power_w=100)
    servers, start, book = hub.inside.fleet.servers(), now(), Book(tmp_path)
    meter = Meter(book)
    for second in (0, 4, 10, 6, 8):  # the clock is set back
        meter.sample(servers, start + timedelta(seconds=second))
    meter.save()
    meter.save()
    Meter(book).sample(servers, start + timedelta(hours=30, seconds=8))
    with book.opened() as pages:
        days = (start - timedelta(1)).timestamp(), (start + timedelta(3)).timestamp()
        [total] = pages.sums(*(period_at(at_s).start for at_s in days), Scope(), "model")
    assert list(total.figures) == pytest.approx([12, 0, 6, 1200, 0, 0, 30 * 3600], abs=0.1)


def test_what_was_counted_outlasts_the_container_and_the_hub(hub):
    container = hub.running(hub.server(gpus=1))
    hub.inside.service(meter_of).sample(hub.inside.fleet.servers(), now() + timedelta(seconds=12))
    ok(hub.admin.delete(f"/containers/{container['id']}"))
    hub.stop()
    hub.start()
    days = {"since": str((now() - timedelta(1)).date()), "until": str((now() + timedelta(1)).date())}
    hours, kwh = table(hub.admin, "allocated_gpu_hours", "kwh", **days)["admin"]
    assert (hours * 3600 > 11, kwh) == (True, None)


@pytest.mark.on_both_databases
def test_each_reader_gets_their_own_part_at_the_admins_prices(hub):
    server, other = hub.puppet(), hub.puppet("gpu-02")
    member, manager = hub.user("member1"), hub.user("manager1", "manager")
    project = ok(manager.post("/projects", json={"name": "=ml-101", "members": ["member1"]}))
    row = Class(project_id=project["id"], template_id="", students_per_gpu=4, lead_minutes=10, folder="ml")
    hub.write(lambda db: db.add(row))
    count(hub, NOON, server.id, Account(A100, id_of(member), project["id"]), allocated=10, used=4, energy=2000)
    count(hub, NOON, other.id, Account("NVIDIA A10", id_of(member)), allocated=2, use_unknown=2, power_unknown=2)
    count(hub, NOON, other.id, Account(A100, linux_user="by-hand"), outside=3, used=3, energy=1000)
    count(hub, NOON, other.id, Account(A100), energy=500)
    assert (report(member)["currency"], report(member)["total"]["cost"]) == (None, None)
    ok(hub.admin.patch("/settings/prices", json={"currency": "eur", "gpu_hour_by_model": {"a100": 2}, "kwh": 0.5}))

    assert table(hub.admin, "allocated_gpu_hours", "outside_gpu_hours", "used_gpu_hours", "kwh", "cost") == {
        "member1": [12, 0, 4, 2, 21],
        "by-hand": [0, 3, 3, 1, 6.5],
        "idle": [0, 0, 0, 0.5, 0.25],
    }
    assert (report(hub.admin)["currency"], report(hub.admin)["unpriced_models"]) == ("EUR", ["NVIDIA A10"])
    assert table(hub.admin, "kwh", by="server") == {"gpu-01": [2], "gpu-02": [1.5]}
    assert table(hub.admin, "kwh", by="class") == {"=ml-101": [2]}
    assert table(hub.admin, "allocated_gpu_hours", user="member1", server_id=other.id) == {"member1": [2]}
    assert table(member, "used_gpu_hours", "kwh", "cost", by="project") == {
        "=ml-101": [4, 2, 21],
        "no-project": [None, None, None],
    }
    assert table(member, "outside_gpu_hours", by="server") == {"gpu-01": [0], "gpu-02": [0]}
    assert table(manager, "allocated_gpu_hours") == {"member1": [10]}
    stranger = hub.user("member2")
    assert table(stranger) == table(stranger, user="member1") == table(stranger, project_id=project["id"]) == {}

    sleep = {"server_id": other.id, "server_name": "gpu-02", "idle_watts": 250, "asked_at": NOON}
    hub.write(lambda db: db.add(Sleep(**sleep, slept_at=NOON, woke_at=NOON + timedelta(hours=8))))
    assert table(hub.admin, "saved_kwh", by="server") == {"gpu-01": [None], "gpu-02": [2]}
    assert (report(hub.admin)["saved_kwh"], report(member)["saved_kwh"]) == (2, None)

    def cli(*words):
        env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": member.headers["Authorization"].removeprefix("Bearer ")}
        result = CliRunner().invoke(main, words, env=env)
        assert result.exit_code == 0, result.output
        return result.stdout

    march = ("usage", "--since", "2026-03-01", "--until", "2026-03-31", "--time-zone", "UTC", "--by", "project")
    assert cli(*march).splitlines()[1].split() == ["=ml-101", "10.00", "0.00", "4.00", "2.00", "21.00"]
    assert json.loads(cli(*march, "--server", "gpu-02", "--json"))["total"]["allocated_gpu_hours"] == 2
    rows = csv.DictReader(io.StringIO(cli(*march, "--daily", "--export", "-").removeprefix("\ufeff")))
    assert [(row["first_day"], row["name"], row["kwh"]) for row in rows] == [
        ("2026-03-10", "'=ml-101", "2.0"),
        ("2026-03-10", "", ""),
    ]
    assert "token.create" in cli("log", "member1", "--since", "1h", "--outcome", "ok")


@pytest.mark.on_both_databases
def test_days_are_the_readers_and_old_ones_go_when_the_admin_says(hub):
    account = Account(A100, id_of(hub.admin))
    for at in ("2026-03-07T18:10", "2026-03-07T18:20", "2026-03-09T03:30", "2026-03-09T04:30"):
        count(hub, datetime.fromisoformat(f"{at}Z"), "gone", account, allocated=1)

    def days(time_zone, **asked):
        whole = report(hub.admin, time_zone=time_zone, **asked)
        found = {int(day["day"][-2:]): day["figures"]["allocated_gpu_hours"] for day in whole["days"] if day["figures"]}
        assert sum(found.values()) == whole["total"]["allocated_gpu_hours"]
        return found

    assert days("UTC") == {7: 2, 9: 2}
    assert days("Asia/Kathmandu") == {7: 1, 8: 1, 9: 2}
    assert days("Asia/Kathmandu", since="2026-03-08") == {8: 1, 9: 2}
    assert days("America/New_York") == {7: 2, 8: 1, 9: 1}  # summer time began on the 8th
    assert days("America/New_York", until="2026-03-08") == {7: 2, 8: 1}
    for bad in ("time_zone=Mars", "since=2026-04-01&until=2026-03-01", "since=2020-01-01", "until=9999-12-31"):
        refused(hub.admin.get(f"/usage?{bad}"), 422, "invalid")

    ok(hub.admin.patch("/settings/log", json={"usage_days": (now() - NOON.replace(day=8, hour=0)).days}))
    wait_until(lambda: days("UTC") == {9: 2})


@pytest.mark.on_both_databases
def test_the_days_add_up_to_the_total_though_the_book_changes_meanwhile(hub, monkeypatch):
    account, sums = Account(A100, id_of(hub.admin)), Pages.sums
    count(hub, NOON, "gone", account, allocated=1)

    def sums_and_count(*asked):
        found = sums(*asked)
        count(hub, NOON, "gone", account, allocated=1)
        return found

    monkeypatch.setattr(Pages, "sums", sums_and_count)
    whole = report(hub.admin, time_zone="UTC", since="2026-03-10", until="2026-03-10")
    assert (whole["total"]["allocated_gpu_hours"], whole["days"][0]["figures"]["allocated_gpu_hours"]) == (1, 1)


def test_every_time_zones_midnight_ends_a_period():
    midnights = {datetime(2027, month, 15, tzinfo=ZoneInfo(zone)) for zone in available_timezones() for month in (1, 7)}
    assert [at for at in midnights if period_at(at.timestamp()).start != at.timestamp()] == []


def test_a_model_takes_the_longest_price_whose_words_it_has():
    prices = Prices(gpu_hour=1, gpu_hour_by_model={"A10": 2, "a100": 3, "A100 SXM4": 4})
    models = ("Tesla T4", "NVIDIA A10", "NVIDIA A100 80GB PCIe", A100)
    assert [prices.of_gpu_hour(model) for model in models] == [1, 2, 3, 4]
