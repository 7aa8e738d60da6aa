"""IPMI over LAN, through pyghmi."""

import socket
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from pyghmi.exceptions import IpmiException
from pyghmi.ipmi.private.session import Session
from pyghmi.ipmi.private.util import get_ipmi_error

from gpuyard.power.errors import (
    ActionRefused,
    BadAnswer,
    Busy,
    LoginRefused,
    NotOffered,
    UnknownHost,
    Unreachable,
    quoted,
)
from gpuyard.power.model import Command, Login, PowerState

# pyghmi's get_power and set_power send several commands in a row, and that crashes some BMCs. These are single ones.
CHASSIS, GET_STATUS, CONTROL = 0x00, 0x01, 0x02
CONTROLS: dict[Command, int] = {"cut": 0, "on": 1, "reset": 3, "shut-down": 5}
# All that these need. Left to itself, pyghmi asks for Administrator, and gives up at "unauthorized role" (0Ah).
OPERATOR = 3
ANSWER_LIMIT_S = 7  # after 8 s pyghmi would log in again and repeat the command, which could be a second reset
IDLE_LIMIT_S = 45  # a BMC forgets a session after about 60 s
LOGIN_LIMIT_S = 20
_FIRST_RETRY_S = 0.5  # pyghmi's earliest
# pyghmi's sessions share one loop, which is not safe for threads. Nobody holds this while waiting for a dead BMC.
_PYGHMI = threading.Lock()
# pyghmi gives a login's status only as text. These are RMCP+'s 01h and 0Bh, and completion codes C0h, D1h and D2h.
_BUSY = ("Insufficient resources", "Node Busy", "Device in firmware update", "BMC initialization")
_OLD = "The BMC speaks only IPMI 1.5, and the hub needs 2.0."
_ADVICE = "check its address and port, and that IPMI over LAN is enabled"


class Ipmi:
    certificate_sha256: str | None = None

    def __init__(self, login: Login) -> None:
        self._login = login
        self._session: Any = None
        self._used_s = 0.0

    def read(self) -> PowerState:
        reused = self._session is not None
        try:
            answer = self._ask(GET_STATUS)
        except Unreachable:
            if not reused:
                raise
            answer = self._ask(GET_STATUS)  # a BMC that has restarted ignores the old session, and says nothing
        if answer["code"] or not answer["data"]:
            raise BadAnswer(f"The BMC would not tell the power state: {quoted(get_ipmi_error(answer) or 'no data')}.")
        return "on" if answer["data"][0] & 1 else "off"

    def send(self, command: Command) -> None:
        if command not in CONTROLS:
            raise NotOffered(command)
        # pyghmi repeats a packet after a second with no answer, and a slow BMC would then reset twice.
        answer = self._ask(CONTROL, CONTROLS[command], repeat=command != "reset")
        if answer["code"]:
            raise ActionRefused(command, get_ipmi_error(answer))

    def log_out(self) -> None:
        session, self._session = self._session, None
        if session and not session.broken:
            with _PYGHMI, suppress(IpmiException):
                session.logout(sessionok=False)

    def _ask(self, command: int, *data: int, repeat: bool = True) -> dict[str, Any]:
        if self._session is None or self._session.broken or time.monotonic() > self._used_s + IDLE_LIMIT_S:
            self.log_out()
            self._session = self._log_in()
        self._used_s, answers = time.monotonic(), list[dict[str, Any]]()
        with suppress(IpmiException):
            with _PYGHMI:
                self._session.raw_command(CHASSIS, command, data=data, retry=repeat, callback=answers.append)
            _wait_for(answers, ANSWER_LIMIT_S)
        self._session.incommand = False  # pyghmi leaves this to whoever gave a callback
        if not answers or "data" not in answers[0]:
            self.log_out()
            raise Unreachable(_ADVICE)
        if (problem := get_ipmi_error(answers[0])) and problem.startswith(_BUSY):
            raise Busy(problem)
        return answers[0]

    def _log_in(self) -> Any:
        login, outcomes = self._login, list[dict[str, Any]]()
        try:
            # Given a name, pyghmi looks it up at each retry, while it holds a lock that every other BMC needs.
            address = socket.getaddrinfo(login.host, login.port, type=socket.SOCK_DGRAM)[0][4][0]
        except OSError as error:
            raise UnknownHost from error
        # Given text, pyghmi never forgets a login, and hands out its dead session at the next one.
        username, password = login.username.encode(), login.password.encode()
        with _PYGHMI:
            session = Session(
                address, username, password, login.port, onlogon=outcomes.append, privlevel=OPERATOR, keepalive=False
            )
            # pyghmi's own raises a TypeError in its shared loop, so on whichever BMC's thread is turning that.
            session._get_session_challenge = lambda: outcomes.append({"error": _OLD})
            session.awaitresponse = partial(_await_answer, session)
        _wait_for(outcomes, LOGIN_LIMIT_S)
        problem = outcomes[0].get("error") if outcomes else "timeout"
        if problem is None:
            return session
        with _PYGHMI:
            session.logout(sessionok=False)
        if problem in ("timeout", "Session failed to initialize"):
            raise Unreachable(_ADVICE)
        if problem == _OLD or problem.startswith("MD5 required"):
            raise BadAnswer(_OLD)
        if problem.startswith(_BUSY):
            raise Busy(problem.partition(" (")[0])
        raise LoginRefused(
            f"The BMC refused the login ({quoted(problem)}); check the username and password, "
            "that the user is at least an Operator, and that it allows cipher suite 17 or 3."
        )


def _await_answer(session: Any, retry: bool, *asked: int) -> None:
    """A login's last step blocks every BMC, and pyghmi sleeps until its retry if the answer came before it looked."""
    deadline_s = time.monotonic() + _FIRST_RETRY_S
    while retry and session.lastresponse is None and time.monotonic() < deadline_s:
        time.sleep(0.002)
        session.process_pktqueue()
    Session.awaitresponse(session, retry, *asked)


def _wait_for(answers: list[dict[str, Any]], limit_s: float) -> None:
    """pyghmi's blocking calls would hold up every other BMC, and they drop the cause of a failure."""
    deadline_s = time.monotonic() + limit_s
    while not answers and time.monotonic() < deadline_s:
        if not _PYGHMI.locked():  # one turn of the loop serves every session, so nobody queues for another
            with _PYGHMI, suppress(IpmiException):
                Session.wait_for_rsp(0)
        time.sleep(0.02)
