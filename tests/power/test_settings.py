"""Saving a BMC or Wake-on-LAN. Every BMC here is a closed loopback port."""

import pytest
from sqlalchemy import select

from gpuyard.hub.power import typed
from gpuyard.hub.power.tables import BmcSetting, WakeSetting
from tests.hub.harness import ok, refused
from tests.lab import free_port, wait_until
from tests.lab.folders import holding
from tests.power.desk import put_bmc

SECRET = "a-bmc-password"


@pytest.fixture
def body():
    return {"protocol": "redfish", "host": "127.0.0.1", "port": free_port(), "username": "operator", "password": SECRET}


def test_the_password_is_in_no_answer_log_entry_or_file(hub, body):
    server = hub.server()
    answers = [put_bmc(hub, server, body), put_bmc(hub, server, body, port=0)]
    answers.append(hub.admin.post(f"/servers/{server.id}/bmc/test", json=body))
    answers += [hub.admin.get(f"/servers/{server.id}{part}") for part in ("", "/bmc", "/power")]
    assert [answer.status_code for answer in answers] == [200, 422, 200, 200, 200, 200]
    assert SECRET not in "".join(answer.text for answer in answers) + str(hub.log())
    assert holding(SECRET, hub.data.rglob("*")) == []
    assert str(body["port"]) not in str(hub.row(server)["power"])


def test_the_stored_password_is_kept_for_its_address_and_used_for_no_other(hub, body):
    server = hub.server()
    without = body | {"password": None}
    refused(put_bmc(hub, server, without), 422, "bmc-password-needed")
    ok(put_bmc(hub, server, body))
    assert ok(put_bmc(hub, server, without, username="another"))["username"] == "another"
    for moved in ({"host": "localhost"}, {"port": free_port()}, {"protocol": "ipmi"}):
        assert "another address" in refused(put_bmc(hub, server, without | moved), 422, "bmc-password-needed")
        refused(hub.admin.post(f"/servers/{server.id}/bmc/test", json=without | moved), 422, "bmc-password-needed")


def test_a_login_that_ipmi_cannot_carry_is_refused(hub, body):
    server = hub.server()
    assert "20 bytes" in refused(put_bmc(hub, server, body, protocol="ipmi", password="x" * 21), 422, "invalid")
    assert "16 bytes" in refused(put_bmc(hub, server, body, protocol="ipmi", username="é" * 9), 422, "invalid")


def test_removing_a_bmc_or_deleting_its_server_deletes_the_secret(hub, body):
    kept, deleted = hub.puppet("gpu-01"), hub.puppet("gpu-02")
    for server in (kept, deleted):
        ok(put_bmc(hub, server, body))
    ok(
        hub.admin.put(
            f"/servers/{deleted.id}/wake-on-lan", json={"mac_address": "020000000001", "address": "127.0.0.1"}
        )
    )
    ok(hub.admin.delete(f"/servers/{kept.id}/bmc"))
    refused(hub.admin.get(f"/servers/{kept.id}/bmc"), 404, "no-bmc")
    ok(hub.admin.delete(f"/servers/{deleted.id}"))
    wait_until(lambda: hub.write(lambda db: [*db.scalars(select(BmcSetting)), *db.scalars(select(WakeSetting))]) == [])


@pytest.mark.parametrize(
    "text",
    ["0a:0b:cc:dd:ee:0f", "0A-0B-CC-DD-EE-0F", "0a0b.ccdd.ee0f", "0a0bcc-ddee0f", " 0A0BCCDDEE0F\n", "a:b:cc:dd:ee:f"],
)
def test_a_mac_address_is_read_in_every_usual_form(text):
    assert typed.mac_address(text) == "0a:0b:cc:dd:ee:0f"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("BMC-01.Example.org", ("bmc-01.example.org", None)),
        ("https://192.0.2.21/#/login", ("192.0.2.21", None)),
        ("192.0.2.21:8443", ("192.0.2.21", 8443)),
        ("2001:db8::21", ("2001:db8::21", None)),
        ("https://[2001:db8::21]:8443/redfish/v1", ("2001:db8::21", 8443)),
    ],
)
def test_a_bmcs_address_is_read_as_it_is_pasted(text, meant):
    assert typed.host_and_port(text) == meant


@pytest.mark.parametrize(
    ("read", "text"),
    [
        *[
            (typed.mac_address, text)
            for text in ("", "0a:0b:cc:dd:ee", "0a:0b:cc:dd:ee:", "ff:ff:ff:ff:ff:ff", "0" * 12)
        ],
        *[(typed.wake_address, text) for text in ("", "lab.example.org", "192.0.2.0/24", "0.0.0.0", "2001:db8::1")],
        *[
            (typed.host_and_port, text)
            for text in ("", "http://bmc", "root:x@bmc", "a b", "192.0.2", "a..b", "a:70000")
        ],
    ],
)
def test_what_is_no_address_is_refused(read, text):
    with pytest.raises(ValueError, match=r"^must be"):
        read(text)
