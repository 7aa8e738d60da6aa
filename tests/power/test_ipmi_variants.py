"""What real BMCs do and ipmi_sim does not: run out of sessions, speak only IPMI 1.5, and answer late."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import pytest

from gpuyard.power.errors import BadAnswer, Busy, LoginRefused
from gpuyard.power.ipmi import Ipmi
from gpuyard.power.model import Login

RMCP, RMCP_PLUS, OPEN_SESSION = bytes.fromhex("0600ff07"), 6, 0x10


def capabilities(asked, *, version_2):
    body = bytes([0x20, asked[18], 0x38, 0, 1, 0x84 if version_2 else 0x04, 0x04, 2 * version_2, 0, 0, 0, 0])
    message = bytes([0x81, 0x1C, 0x63]) + body + bytes([-sum(body) & 0xFF])
    return RMCP + bytes(9) + bytes([len(message)]) + message


def login_step(asked, status, rest=b""):
    """The answer to Open Session or to RAKP 1."""
    payload = bytes([asked[16], status, 0, 0]) + asked[20:24] + rest
    return RMCP + bytes([RMCP_PLUS, asked[5] + 1]) + bytes(8) + bytes([len(payload), 0]) + payload


def read_from(answer):
    with socket.socket(type=socket.SOCK_DGRAM) as bmc, ThreadPoolExecutor(1) as thread:
        bmc.bind(("127.0.0.1", 0))
        bmc.settimeout(0.05)
        login = Login(protocol="ipmi", host="127.0.0.1", port=bmc.getsockname()[1], username="operator", password="x")
        reading = thread.submit(Ipmi(login).read)
        while not reading.done():
            with suppress(TimeoutError):
                asked, hub = bmc.recvfrom(200)
                bmc.sendto(answer(asked), hub)
        return reading.result()


@pytest.mark.parametrize(
    ("version_2", "error", "words"),
    [(True, Busy, "Insufficient resources"), (False, BadAnswer, r"only IPMI 1\.5")],
)
def test_a_login_that_fails_for_the_bmcs_own_reasons_is_no_wrong_password(version_2, error, words):
    def answer(asked):
        return login_step(asked, 1) if asked[4] == RMCP_PLUS else capabilities(asked, version_2=version_2)

    with pytest.raises(error, match=words):
        read_from(answer)


def test_a_login_asks_for_no_higher_role_than_operator():
    roles = set()

    def answer(asked):
        if asked[4] != RMCP_PLUS:
            roles.add(asked[21])
            return capabilities(asked, version_2=True)
        if asked[5] == OPEN_SESSION:
            return login_step(asked, 0, b"\1\0\0\0")
        roles.add(asked[40] & 0x0F)
        return login_step(asked, 0x0A)

    with pytest.raises(LoginRefused, match=r"Unauthorized role.* at least an Operator"):
        read_from(answer)
    assert roles == {3}


@pytest.mark.parametrize("code", [0xC0, 0xD1, 0xD2])
def test_a_bmc_that_is_busy_or_starting_has_refused_nothing(code):
    driver, answer = Ipmi(None), {"netfn": 1, "command": 1, "code": code, "data": []}
    driver._log_in = lambda: Mock(broken=False, raw_command=lambda *_, callback, **__: callback(answer))
    for call in (driver.read, lambda: driver.send("on")):
        with pytest.raises(Busy):
            call()


def test_a_reset_that_is_answered_late_is_sent_once(ipmi):
    script = ipmi.folder / "chassis"
    script.write_text(script.read_text() + "sleep 1.5\n")
    driver = Ipmi(Login(**ipmi.body))
    driver.send("reset")
    assert driver.read() == "on"  # answered after any repeated packet
    driver.log_out()
    assert ipmi.commands() == ["reset 1"]
