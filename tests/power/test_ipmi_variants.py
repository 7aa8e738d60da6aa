"""What real BMCs do and ipmi_sim does not: run out of sessions, speak only IPMI 1.5, and answer late."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from gpuyard.power.errors import BadAnswer, Busy
from gpuyard.power.ipmi import Ipmi
from gpuyard.power.model import Login

RMCP, RMCP_PLUS = bytes.fromhex("0600ff07"), 6


def capabilities(asked, *, version_2):
    body = bytes([0x20, asked[18], 0x38, 0, 1, 0x84 if version_2 else 0x04, 0x04, 2 * version_2, 0, 0, 0, 0])
    message = bytes([0x81, 0x1C, 0x63]) + body + bytes([-sum(body) & 0xFF])
    return RMCP + bytes(9) + bytes([len(message)]) + message


def no_room_for_a_session(asked):
    return RMCP + bytes([RMCP_PLUS, 0x11]) + bytes(8) + bytes([8, 0, asked[16], 1, 0, 0]) + asked[20:24]


@pytest.mark.parametrize(
    ("version_2", "error", "words"),
    [(True, Busy, "Insufficient resources"), (False, BadAnswer, r"only IPMI 1\.5")],
)
def test_a_login_that_fails_for_the_bmcs_own_reasons_is_no_wrong_password(version_2, error, words):
    with socket.socket(type=socket.SOCK_DGRAM) as bmc, ThreadPoolExecutor(1) as thread:
        bmc.bind(("127.0.0.1", 0))
        bmc.settimeout(0.05)
        login = Login(protocol="ipmi", host="127.0.0.1", port=bmc.getsockname()[1], username="operator", password="x")
        reading = thread.submit(Ipmi(login).read)
        while not reading.done():
            with suppress(TimeoutError):
                asked, hub = bmc.recvfrom(200)
                opening = asked[4] == RMCP_PLUS
                bmc.sendto(no_room_for_a_session(asked) if opening else capabilities(asked, version_2=version_2), hub)
        with pytest.raises(error, match=words):
            reading.result()


def test_a_reset_that_is_answered_late_is_sent_once(ipmi):
    script = ipmi.folder / "chassis"
    script.write_text(script.read_text() + "sleep 1.5\n")
    driver = Ipmi(Login(**ipmi.body))
    driver.send("reset")
    assert driver.read() == "on"  # answered after any repeated packet
    driver.log_out()
    assert ipmi.commands() == ["reset 1"]
