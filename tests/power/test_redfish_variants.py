"""What real BMCs do and sushy-tools does not: sessions, ActionInfo, pages, tasks, redirects and lost answers."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.power.errors import ActionRefused, BadAnswer, Busy, NotOffered, SystemNotChosen, Unreachable
from gpuyard.power.model import Login
from gpuyard.power.redfish import Redfish

ROOT = "/redfish/v1"
SYSTEM, SESSIONS, RESET = f"{ROOT}/Systems/System.Embedded.1", f"{ROOT}/SessionService/Sessions", "/any/target"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        bmc, sent = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        bmc.requests.append((self.command, self.path))
        if (self.command, self.path) == ("POST", SESSIONS):
            if bmc.once.get(SESSIONS):
                return self.reply(*bmc.once[SESSIONS].pop(0))
            bmc.sessions.add(token := f"token-{len(bmc.requests)}")
            return self.reply(201, {}, {"X-Auth-Token": token, "Location": f"{SESSIONS}/{token}"})
        if self.path != f"{ROOT}/" and self.headers["X-Auth-Token"] not in bmc.sessions:
            return self.reply(401)
        if bmc.once.get(self.path):
            return self.reply(*bmc.once[self.path].pop(0))
        if self.command == "DELETE":
            bmc.sessions.remove(self.path.rpartition("/")[2])
        elif self.path == RESET:
            bmc.resets.append(json.loads(sent)["ResetType"])
            if bmc.loses_answers:
                return None
        elif self.path in bmc.redirects:
            return self.reply(307, headers={"Location": bmc.redirects[self.path]})
        return self.reply(200, bmc.documents.get(self.path))

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def reply(self, status, document=None, headers=None):
        body = json.dumps(document or {}).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class ScriptedBmc(ThreadingHTTPServer):
    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls.certificate_file, tls.key_file)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.requests, self.resets, self.sessions, self.redirects, self.loses_answers = [], [], set(), {}, False
        self.once = {}  # by path, replies that come before the usual one
        self.action = {"target": RESET}
        self.documents = {
            f"{ROOT}/": {
                "Id": "RootService",
                "Systems": {"@odata.id": f"{ROOT}/Systems"},
                "Links": {"Sessions": {"@odata.id": SESSIONS}},
            },
            f"{ROOT}/Systems": {"Members": [{"@odata.id": SYSTEM}]},
            SYSTEM: {"Id": "1", "PowerState": "PoweringOff", "Actions": {"#ComputerSystem.Reset": self.action}},
        }
        login = Login(protocol="redfish", host="127.0.0.1", port=self.server_port, username="operator", password="x")
        self.driver = Redfish(login)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


@pytest.fixture
def make_bmc(tmp_path, cleanup):
    def make():
        bmc = cleanup.enter_context(ScriptedBmc(OwnAuthority(tmp_path / "tls", ["bmc.example"])))
        cleanup.callback(bmc.shutdown)
        cleanup.callback(bmc.driver.log_out)
        return bmc

    return make


def test_one_session_is_reused_renewed_when_it_expires_and_ended(make_bmc):
    bmc = make_bmc()
    assert [bmc.driver.read(), bmc.driver.read()] == ["powering-off"] * 2
    assert bmc.requests.count(("POST", SESSIONS)) == 1
    bmc.sessions.clear()
    bmc.driver.send("on")
    assert (bmc.resets, len(bmc.sessions)) == (["On"], 1)
    bmc.driver.log_out()
    assert bmc.sessions == set()


@pytest.mark.parametrize("told_by", ["the action", "its ActionInfo"])
def test_only_an_allowed_reset_type_is_sent_and_never_a_forced_one_for_a_graceful_one(make_bmc, told_by):
    bmc, allowed = make_bmc(), ["ForceOn", "ForceOff", "PowerCycle", "PushPowerButton"]
    if told_by == "the action":
        bmc.action["ResetType@Redfish.AllowableValues"] = allowed
    else:
        bmc.action["@Redfish.ActionInfo"] = f"{SYSTEM}/Info"
        bmc.documents[f"{SYSTEM}/Info"] = {"Parameters": [{"Name": "ResetType", "AllowableValues": allowed}]}
    for graceful in ("shut-down", "restart"):
        with pytest.raises(NotOffered, match="gracefully, so nothing was sent"):
            bmc.driver.send(graceful)
    for command in ("on", "cut", "reset"):
        bmc.driver.send(command)
    assert bmc.resets == ["ForceOn", "ForceOff", "PowerCycle"]


def test_a_reset_whose_answer_is_lost_is_not_sent_again(make_bmc):
    bmc = make_bmc()
    bmc.loses_answers = True
    with pytest.raises(Unreachable):
        bmc.driver.send("reset")
    assert bmc.resets == ["ForceRestart"]


@pytest.mark.parametrize("way", ["redirect", "link"])
def test_credentials_do_not_follow_a_bmc_to_another_address(make_bmc, way):
    bmc, other = make_bmc(), make_bmc()
    elsewhere = f"https://127.0.0.1:{other.server_port}{SYSTEM}"
    if way == "redirect":
        bmc.redirects[SYSTEM] = elsewhere
    else:
        bmc.action["target"] = elsewhere
    with pytest.raises(BadAnswer, match="another address"):
        bmc.driver.send("on")
    assert other.requests == []


def test_a_web_server_that_is_no_bmc_gets_a_sentence(make_bmc):
    bmc = make_bmc()
    bmc.documents[f"{ROOT}/"] = ["something", "else"]
    with pytest.raises(BadAnswer, match="does not speak Redfish"):
        bmc.driver.read()


def test_a_system_on_a_later_page_is_not_overlooked(make_bmc):
    bmc = make_bmc()
    bmc.documents[f"{ROOT}/Systems"]["Members@odata.nextLink"] = more = f"{ROOT}/Systems?$skip=1"
    bmc.documents[more] = {"Members": [{"@odata.id": f"{ROOT}/Systems/second"}]}
    with pytest.raises(SystemNotChosen, match=r"System\.Embedded\.1, second"):
        bmc.driver.send("cut")
    assert bmc.resets == []


def test_a_command_that_is_accepted_as_a_task_fails_only_if_the_task_does(make_bmc):
    bmc = make_bmc()
    bmc.once[RESET] = [(202, {}, {"Location": "/task"})] * 4
    failed = {"TaskState": "Exception", "Messages": [{"Message": "No power"}]}
    bmc.once["/task"] = [(202,), (500, {"error": {"message": "No power"}}), (200, failed), (204,), (404,)]
    for _ in range(2):
        with pytest.raises(ActionRefused, match="No power"):
            bmc.driver.send("on")
    for _ in range(2):
        bmc.driver.send("on")
    assert bmc.once == {RESET: [], "/task": []}


def test_a_busy_bmc_is_asked_again_only_if_the_wait_that_it_names_is_short(make_bmc):
    bmc = make_bmc()
    bmc.once[RESET] = [(503, {}, {"Retry-After": 0})]
    bmc.driver.send("on")
    assert bmc.resets == ["On"]
    bmc.once[SYSTEM] = [(503, {}, {"Retry-After": 30})]
    with pytest.raises(Busy):
        bmc.driver.read()


def test_neither_a_forbidden_command_nor_a_late_logout_leaves_a_session_open(make_bmc):
    bmc = make_bmc()
    bmc.once[RESET] = [(403,)] * 2
    with pytest.raises(ActionRefused):
        bmc.driver.send("on")
    assert len(bmc.sessions) == 1
    bmc.sessions.clear()
    bmc.driver.log_out()
    assert bmc.sessions == set()


def failure(**message):
    return {"error": {"message": "A general error has occurred.", "@Message.ExtendedInfo": [message]}}


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"MessageId": "Base.1.19.Other", "Message": "It is locked.", "MessageSeverity": "Critical"}, "It is locked"),
        ({"MessageId": "Vendor.2.1.PowerIsLocked"}, "PowerIsLocked"),
    ],
)
def test_a_refusal_gives_the_bmcs_own_cause(make_bmc, message, words):
    bmc = make_bmc()
    bmc.once[RESET] = [(400, failure(**message))]
    with pytest.raises(ActionRefused, match=words):
        bmc.driver.send("on")


def test_a_bmc_that_has_no_session_left_or_names_no_wait_is_busy(make_bmc):
    bmc = make_bmc()
    bmc.once[RESET] = [(503,)]
    with pytest.raises(Busy):
        bmc.driver.send("on")
    bmc.sessions.clear()
    bmc.once[SESSIONS] = [(403, failure(MessageId="Base.1.8.SessionLimitExceeded"))]
    with pytest.raises(Busy, match="SessionLimitExceeded"):
        bmc.driver.read()
    assert bmc.driver.read() == "powering-off"
