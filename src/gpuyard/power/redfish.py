"""Redfish, through sushy."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

import sushy
from sushy import exceptions
from sushy.auth import SessionOrBasicAuth
from sushy.utils import get_members_identities

from gpuyard.power import errors
from gpuyard.power.model import Command, Login, PowerState
from gpuyard.power.pinning import PinnedConnector, certificate_shown

# sushy logs each failure that it also raises, and each poll of a dead BMC would fill the hub's output.
logging.getLogger("sushy").setLevel(logging.CRITICAL)

# The first that the BMC allows is sent. PushPowerButton is absent because it toggles, and may cut the power.
RESET_TYPES: dict[Command, tuple[str, ...]] = {
    "on": ("On", "ForceOn"),
    "shut-down": ("GracefulShutdown",),
    "restart": ("GracefulRestart",),
    "cut": ("ForceOff",),
    "reset": ("ForceRestart", "PowerCycle"),
}
STATES: dict[str, PowerState] = {
    "On": "on",
    "Paused": "on",
    "Off": "off",
    "PoweringOn": "powering-on",
    "PoweringOff": "powering-off",
}
MAX_PAGES = 100  # of the Systems collection
TASK_WAIT_S = 5  # after that, the power state alone tells how a command went
_TASK_LOOK_S = 0.5
_FAILED_TASKS = ("Exception", "Killed", "Cancelled")


class _OneSession(SessionOrBasicAuth):  # type: ignore[misc]
    """sushy logs in anew at every 401 or 403, even that of a logout, and leaves a session open each time."""

    def close(self) -> None:
        if session := self.get_session_resource_id():
            self._end(session)
            self.reset_session_attrs()

    def refresh_session(self) -> None:
        self._end(self.get_session_resource_id())
        super().refresh_session()

    def _end(self, session: str) -> None:
        with suppress(exceptions.SushyError, errors.BmcError):
            self._connector.delete(session, allow_reauth=False)


class Redfish:
    def __init__(self, login: Login) -> None:
        self.certificate_sha256 = login.certificate_sha256
        self._login = login
        self._auth: Any = None
        self._connector: Any = None
        self._root: Any = None
        self._path: str | None = None

    def read(self) -> PowerState:
        with self._translating():
            state = self._system().power_state
        if state is None or state.value not in STATES:
            raise errors.BadAnswer("The BMC does not tell this System's power state.")
        return STATES[state.value]

    def send(self, command: Command) -> None:
        with self._translating():
            system = self._system()
            try:
                allowed = {each.value for each in system.get_allowed_reset_system_values()}
            except exceptions.MissingActionError as error:
                raise errors.NotOffered(command) from error
            offered = [name for name in RESET_TYPES[command] if name in allowed]
            if not offered:
                raise errors.NotOffered(command)
            target = system.json["Actions"]["#ComputerSystem.Reset"]["target"]
            try:
                answer = self._connector.post(target, data={"ResetType": offered[0]})  # sushy's own drops the answer
                if answer.status_code == HTTPStatus.ACCEPTED and (monitor := answer.headers.get("Location")):
                    self._follow_task(command, monitor)
            except exceptions.HTTPError as error:
                _require_not_busy(error)
                raise errors.ActionRefused(command, _said(error)) from error

    def log_out(self) -> None:
        auth, root = self._auth, self._root
        self._auth = self._root = None
        if root:
            auth.close()

    def _follow_task(self, command: Command, monitor: str) -> None:
        """Raises only where the task has failed. A monitor that is gone, or out of reach, says nothing of that."""
        deadline_s = time.monotonic() + TASK_WAIT_S
        while time.monotonic() < deadline_s:
            try:
                answer = self._connector.get(monitor, allow_reauth=False, server_side_retries_left=0)
                task = answer.json() if answer.content else {}
            except exceptions.HTTPError as error:
                if error.status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.CONFLICT, HTTPStatus.INTERNAL_SERVER_ERROR):
                    raise
                return
            except (exceptions.SushyError, errors.BmcError, ValueError):
                return
            if (state := task.get("TaskState")) in _FAILED_TASKS:  # many give the Task itself, with status 200
                words = " ".join(each.get("Message") or "" for each in task.get("Messages") or ())
                raise errors.ActionRefused(command, words.strip() or f"its task ended as {state}")
            if answer.status_code != HTTPStatus.ACCEPTED and state in (None, "Completed"):
                return
            time.sleep(_TASK_LOOK_S)

    def _system(self) -> Any:
        if self._root is None:
            self._check_certificate()
            connector = PinnedConnector(self._login.host, self._login.port, self.certificate_sha256 or "")
            self._connector, self._auth = connector, _OneSession(self._login.username, self._login.password)
            self._root = sushy.Sushy(connector.origin, auth=self._auth, connector=connector, public_connector=connector)
        self._path = self._path or self._chosen(self._members())
        return self._root.get_system(self._path)

    def _members(self) -> list[str]:
        """sushy reads only the first page, where one System could pass for the only one."""
        page, members = self._root.get_system_collection().json, list[str]()
        for _ in range(MAX_PAGES):
            members += get_members_identities(page.get("Members") or [])
            if not (link := page.get("Members@odata.nextLink")):
                return members
            page = self._connector.get(link).json()
        raise errors.BadAnswer(f"The BMC's list of Systems does not end within {MAX_PAGES} pages.")

    def _chosen(self, members: list[str]) -> str:
        paths = {path.rstrip("/").rpartition("/")[2]: path for path in members}
        if not paths:
            raise errors.BadAnswer("The BMC lists no System, so it has nothing to switch.")
        if self._login.system is None and len(members) == 1:
            return members[0]
        if self._login.system not in paths:
            raise errors.SystemNotChosen(list(paths))
        return paths[self._login.system]

    def _check_certificate(self) -> None:
        shown = certificate_shown(self._login.host, self._login.port)
        self.certificate_sha256 = self.certificate_sha256 or shown
        if shown != self.certificate_sha256:
            raise errors.CertificateChanged(shown)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ConnectionError as error:
            self._check_certificate()  # sushy keeps only the text of the cause
            raise errors.Unreachable from error
        except exceptions.AccessError as error:
            self.log_out()
            _require_not_busy(error)
            if error.status_code == HTTPStatus.FORBIDDEN:
                raise errors.LoginRefused(f"The BMC does not let this user see the server: {_said(error)}.") from error
            raise errors.LoginRefused("The BMC refused the login; check the username and password.") from error
        except exceptions.HTTPError as error:
            _require_not_busy(error)
            self._path = None
            raise errors.BadAnswer(f"The BMC's Redfish service answered with an error: {_said(error)}.") from error
        # sushy lets the last three through where a document has another shape than it expects.
        except (exceptions.SushyError, ValueError, TypeError, AttributeError) as error:
            raise errors.BadAnswer("What answers at the BMC's address does not speak Redfish.") from error


def _require_not_busy(error: Any) -> None:
    """Some tell of too many sessions with 403, which would read as a refused login."""
    is_full = any(str(each.get("MessageId")).endswith(".SessionLimitExceeded") for each in _messages(error))
    if is_full or error.status_code in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS):
        raise errors.Busy(_said(error)) from error


def _said(error: Any) -> str:
    """sushy reads a message only by its deprecated Severity, and else gives the "general error" that wraps it."""
    causes = (str(each.get("Message") or each.get("MessageId") or "") for each in _messages(error))
    words = " ".join(cause for cause in causes if not cause.endswith(".GeneralError")).strip()
    status, detail = f"HTTP {error.status_code}", words or error.detail
    return f"{errors.quoted(detail)} ({status})" if detail else status


def _messages(error: Any) -> list[dict[str, Any]]:
    listed = error.extended_info if isinstance(error.extended_info, list) else [error.extended_info]
    return [each for each in listed if isinstance(each, dict)]
