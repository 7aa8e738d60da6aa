"""The hub against ipmi_sim."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import update

from gpuyard.hub.power.tables import Operation
from gpuyard.hub.store.folder import database_url
from gpuyard.hub.store.store import Store
from gpuyard.power.ipmi import Ipmi
from gpuyard.power.model import Login
from tests.hub.harness import ok, refused
from tests.lab import free_port
from tests.lab.bmc import PASSWORD, IpmiSimulator
from tests.power.desk import ask, current, done, machine, power, put_bmc, reaches, rewrite, try_bmc


def test_the_bmc_decides_the_state_even_while_the_agent_keeps_talking(hub, ipmi):
    ipmi.ignore_shutdowns()
    server = machine(hub, bmc=ipmi.body)
    answer = ask(hub, server, "off")
    assert (answer.status_code, answer.headers["Location"]) == (202, f"/api/v1/power-operations/{answer.json()['id']}")
    assert hub.row(server)["power"]["closed"] == "is about to power off"
    reaches(hub, answer.json(), "settling")
    ipmi.press_button(on=False)
    assert reaches(hub, answer.json(), "succeeded")["method"] == "ipmi"
    power(hub, server, state="off", closed="is powered off", down_on_purpose=True)
    assert "powered off" in hub.admin.post("/containers", json={"image": "busybox", "server_id": server.id}).text
    assert done(hub, server, "off")["detail"] == "It was already off."

    done(hub, server, "on")
    power(hub, server, state="on", closed=None, down_on_purpose=False)
    assert ipmi.commands() == ["shutdown 1", "power 1"]
    assert [entry["detail"] for entry in hub.log("server.power")] == ["Power on.", *["Power off, gracefully."] * 2]


def test_a_shutdown_that_is_ignored_fails_and_is_never_forced(hub, ipmi):
    ipmi.ignore_shutdowns()
    server = machine(hub, bmc=ipmi.body)
    operation = reaches(hub, ok(ask(hub, server, "off")), "settling")
    rewrite(hub, operation, deadline_at=datetime.now(UTC))
    assert "nothing was forced" in reaches(hub, operation, "failed")["detail"]
    assert (ipmi.is_on(), ipmi.commands()) == (True, ["shutdown 1"])
    assert power(hub, server, closed=None)["operation"]["state"] == "failed"
    assert hub.log("power.failed")[0]["outcome"] == "failed"


def test_force_takes_over_from_a_drain_and_cuts_the_power_under_running_work(hub, ipmi):
    server = machine(hub, bmc=ipmi.body)
    hub.run()
    waiting = ok(ask(hub, server, "off", when_drained=True))
    done(hub, server, "off", force=True)
    assert current(hub, waiting)["state"] == "cancelled"
    assert ipmi.commands() == ["power 0"]


def test_a_graceful_reboot_goes_through_the_agent_and_a_forced_one_resets(hub, ipmi):
    server = machine(hub, allows_power=True, bmc=ipmi.body)
    operation = reaches(hub, ok(ask(hub, server, "reboot")), "settling")
    server.halt()
    server.boot()
    assert reaches(hub, operation, "succeeded")["method"] == "agent"
    assert ipmi.commands() == []

    server.silent = True  # a reset closes no connection
    server.halt()
    done(hub, server, "reboot", force=True)
    assert ipmi.commands() == ["reset 1"]
    power(hub, server, closed="is starting up", down_on_purpose=True)


def test_with_no_agent_to_ask_a_graceful_reboot_shuts_down_and_powers_on(hub, ipmi):
    done(hub, machine(hub, bmc=ipmi.body), "reboot")
    assert ipmi.commands() == ["shutdown 1", "power 1"]


def test_a_hub_that_returns_too_late_does_not_finish_a_reboot_by_powering_on(hub, ipmi):
    ipmi.ignore_shutdowns()
    operation = reaches(hub, ok(ask(hub, machine(hub, bmc=ipmi.body), "reboot")), "settling")
    hub.stop()
    with closing(Store(database_url(hub.data, None))) as store, store.engine.begin() as db:
        db.execute(update(Operation).values(deadline_at=datetime.now(UTC)))
    ipmi.press_button(on=False)
    hub.start()
    assert "too late" in reaches(hub, operation, "failed")["detail"]
    assert ipmi.commands() == ["shutdown 1"]


def test_a_drain_ends_when_the_server_is_found_powered_off_with_work_on_its_books(hub, ipmi):
    server = machine(hub, bmc=ipmi.body)
    hub.run()
    operation = ok(ask(hub, server, "off", when_drained=True))
    ipmi.press_button(on=False)
    server.halt()
    assert reaches(hub, operation, "succeeded")["detail"] == "It was already off."
    assert ipmi.commands() == []


def test_power_on_for_a_crashed_server_that_is_already_on_does_not_excuse_its_silence(hub, ipmi):
    server = machine(hub, bmc=ipmi.body)
    server.halt()
    assert done(hub, server, "on")["detail"] == "It was already on."
    assert not hub.row(server)["power"]["down_on_purpose"]


def test_a_bmc_that_was_set_for_two_servers_is_pointed_out_and_stops_no_work_on_the_other(hub, ipmi):
    busy = machine(hub, "gpu-01", bmc=ipmi.body)
    hub.run(name="train")
    idle = machine(hub, "gpu-02", bmc=ipmi.body)
    assert "as gpu-01, where work runs (train" in refused(ask(hub, idle, "off"), 409, "bmc-shared")
    assert "gpu-02 has this BMC too" in try_bmc(hub, busy)["detail"]
    assert ipmi.commands() == []


def test_a_wrong_password_a_refused_action_and_a_dead_bmc_each_get_their_own_sentence(hub, ipmi):
    server = machine(hub)
    wrong = try_bmc(hub, server, ipmi.body, password="not the password")
    assert (wrong["ok"], wrong["code"]) == (False, "bmc-login-refused")
    assert "password" in wrong["detail"]
    assert "cipher suite" in wrong["detail"]

    ipmi.refuse_commands()
    ok(put_bmc(hub, server, ipmi.body))
    refusal = reaches(hub, ok(ask(hub, server, "off")), "failed")
    assert refusal["reason_code"] == "bmc-action-refused"
    assert refusal["detail"].startswith("The BMC refused to shut the server down gracefully: ")

    ipmi.process.stop()
    dead = try_bmc(hub, server)
    assert (dead["code"], dead["detail"].split(";")[0]) == ("bmc-unreachable", "The BMC does not answer")
    power(hub, server, state=None, bmc_problem=dead["detail"])
    assert PASSWORD not in str(hub.log())


def test_a_bmc_that_has_restarted_gets_a_new_session_and_a_pressed_button_shows(hub, ipmi):
    server = machine(hub, bmc=ipmi.body)
    power(hub, server, state="on")
    ipmi.process.stop()
    ipmi.press_button(on=False)
    ipmi.start()
    assert try_bmc(hub, server)["state"] == "off"
    power(hub, server, state="off", closed="is powered off", down_on_purpose=False)


def test_many_bmcs_are_logged_in_to_and_out_of_at_once(spawn, tmp_path):
    bmcs = [IpmiSimulator(spawn, tmp_path / str(number), on=number % 2) for number in range(12)]

    def states(bmc):
        driver, seen = Ipmi(Login(**bmc.body)), set()
        for _ in range(5):
            seen.add(driver.read())
            driver.log_out()
        return seen

    with ThreadPoolExecutor(len(bmcs)) as threads:
        assert list(threads.map(states, bmcs)) == [{"off"}, {"on"}] * 6


def test_a_rack_of_dead_bmcs_holds_up_neither_the_hub_nor_a_live_bmc(hub, ipmi):
    dead = [hub.puppet(f"dead-{number}") for number in range(40)]
    for server in dead:
        ok(put_bmc(hub, server, ipmi.body, port=free_port()))
    alive = machine(hub)
    started = ok(hub.admin.post("/power-operations", json={"action": "on", "server_ids": [each.id for each in dead]}))
    assert try_bmc(hub, alive, ipmi.body)["state"] == "on"
    assert ok(hub.admin.get("/power-operations", params={"under_way": True}))["items"] != []
    assert {reaches(hub, each, "failed")["reason_code"] for each in started["operations"]} == {"bmc-unreachable"}
    refused(hub.admin.post(f"/power-operations/{started['operations'][0]['id']}/cancel"), 409, "operation-ended")
