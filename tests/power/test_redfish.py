"""The hub against sushy-tools."""

from tests.hub.harness import ok
from tests.lab import free_port, wait_until
from tests.power.desk import ask, done, machine, power, put_bmc, reaches, try_bmc


def test_a_server_is_switched_off_and_on_and_each_operation_waits_for_the_state(hub, make_redfish):
    bmc = make_redfish()
    server = machine(hub, bmc=bmc.body)
    done(hub, server, "off")
    assert not bmc.is_on()
    assert reaches(hub, ok(ask(hub, server, "reboot")), "failed")["reason_code"] == "server-powered-off"
    done(hub, server, "on")
    assert bmc.is_on()
    assert bmc.commands() == ["GracefulShutdown", "On"]


def test_a_graceful_reboot_that_nothing_can_confirm_is_not_said_to_have_happened(hub, make_redfish):
    server = machine(hub, bmc=make_redfish().body)
    server.halt()
    assert "cannot tell whether" in done(hub, server, "reboot")["detail"]


def test_a_wrong_password_a_refused_action_and_a_dead_bmc_each_get_their_own_sentence(hub, make_redfish):
    bmc = make_redfish(refuses_power_off=True)
    server = machine(hub, bmc=bmc.body | {"password": "not the password"})
    wrong = reaches(hub, ok(ask(hub, server, "off")), "failed")
    assert wrong["detail"] == "The BMC refused the login; check the username and password."
    ok(put_bmc(hub, server, bmc.body))
    refusal = reaches(hub, ok(ask(hub, server, "off")), "failed")
    assert refusal["detail"].startswith("The BMC refused to shut the server down gracefully: Can not request power off")
    assert try_bmc(hub, server, bmc.body, port=hub.port)["detail"].startswith("The BMC does not speak HTTPS")
    assert try_bmc(hub, server, bmc.body, port=free_port())["code"] == "bmc-unreachable"
    bmc.process.stop()
    assert try_bmc(hub, server)["detail"] == "The BMC does not answer; check its address, port and cable."


def test_the_first_certificate_is_pinned_and_another_gets_no_request_until_it_is_trusted(hub, make_redfish):
    bmc = make_redfish()
    server = machine(hub, bmc=bmc.body)
    first = wait_until(lambda: ok(hub.admin.get(f"/servers/{server.id}/bmc"))["certificate_sha256"])
    bmc.process.stop()
    bmc.start(certificate="second")
    requests = bmc.process.output().count("/redfish")
    changed = try_bmc(hub, server)
    assert (changed["code"], changed["certificate_sha256"] == first) == ("bmc-certificate-changed", False)
    ok(put_bmc(hub, server, bmc.body))
    assert reaches(hub, ok(ask(hub, server, "off")), "failed")["detail"] == changed["detail"]
    assert bmc.process.output().count("/redfish") == requests

    ok(put_bmc(hub, server, bmc.body, password=None, certificate_sha256=changed["certificate_sha256"].upper()))
    power(hub, server, state="on", bmc_problem=None)


def test_of_several_systems_the_admin_chooses_one_and_only_that_is_switched(hub, make_redfish):
    bmc = make_redfish(systems=("node-a", "node-b"))
    server = machine(hub, bmc=bmc.body)
    assert sorted(try_bmc(hub, server)["systems"]) == ["node-a", "node-b"]
    assert reaches(hub, ok(ask(hub, server, "off")), "failed")["reason_code"] == "bmc-system-not-chosen"
    ok(put_bmc(hub, server, bmc.body, system="node-b"))
    done(hub, server, "off", force=True)
    assert (bmc.is_on("node-a"), bmc.is_on("node-b"), bmc.commands()) == (True, False, ["ForceOff"])
