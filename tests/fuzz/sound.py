"""For each route, a request that the hub should grant. Generated values are laid over it, a few at a time."""

import re
import time
from dataclasses import dataclass, field

from gpuyard.hub.auth.totp import _generator
from gpuyard.sim.blueprint import CUDA
from tests.fuzz.files import KINDS
from tests.fuzz.stock import CLOSED_PORT, DAY, SLOT, WORK
from tests.hub.harness import PASSWORD, ok
from tests.lab import wait_until

BMC = {"protocol": "redfish", "host": CLOSED_PORT, "username": "root", "password": PASSWORD}
WAKE = {"mac_address": "02:00:00:00:00:01", "address": "192.0.2.255"}
LDAP = {"url": f"ldaps://{CLOSED_PORT}", "user_base": "dc=example"}
OIDC = {"issuer": f"https://{CLOSED_PORT}", "client_id": "gpuyard"}
KUBECONFIG = f"""
clusters: [{{name: c, cluster: {{server: "https://{CLOSED_PORT}"}}}}]
users: [{{name: u, user: {{token: t}}}}]
contexts: [{{name: x, context: {{cluster: c, user: u}}}}]
"""
_SECRET = "A" * 32


@dataclass
class Request:
    path: dict = field(default_factory=dict)
    query: dict = field(default_factory=dict)
    body: dict | None = None
    file: bytes | None = None
    token: str | None = None  # None: the caller's own


def sound_request(route, stock):
    """`route` is such as `GET /tasks/{id}`."""
    method, path = route.split()
    kind, names = path.split("/")[1], re.findall(r"{(\w+)}", path)
    request = _particular(route, stock) or Request(body=stock.body_of(path[1:]) if method == "POST" else None)
    # Whatever can end or spoil an object gets one of its own.
    spoils = method == "DELETE" or path.endswith(("/cancel", "/stop")) or (method != "GET" and kind == "users")
    for name in names:
        server = stock.server if method == "GET" else stock.spare
        fixed = {"port": 8888, "day": DAY, "uuid": server["gpus"][0]["uuid"]}
        fixed |= {"id": server["id"]} if kind == "servers" else {}
        if name not in request.path:
            its_kind = kind if name == "id" else name
            is_own = spoils and name == names[-1]
            request.path[name] = fixed.get(name) or (stock.once(its_kind) if is_own else stock[its_kind])
    return request


def _particular(route, stock):
    def having(method, path, **body):
        return stock.once(path, lambda: stock.call(method, path, **body))

    spare = f"/servers/{stock.spare['id']}"
    match route:
        case "POST /tokens":
            return Request(body={"username": stock.once("person")[1], "password": PASSWORD})
        case "PUT /me/password":
            body = {"current_password": PASSWORD, "new_password": PASSWORD[::-1]}
            return Request(body=body, token=stock.once("person")[2])
        case "PUT /me/totp":
            return Request(body=_totp_setup(), token=stock.once("person")[2])
        case "POST /me/totp/off" | "DELETE /users/{id}/totp":
            user_id, _, token = stock.once("person")
            headers = {"Authorization": f"Bearer {token}"}
            codes = stock.once("totp", lambda: ok(stock.hub.admin.put("/me/totp", json=_totp_setup(), headers=headers)))
            if "users" in route:
                return Request({"id": user_id})
            return Request(body={"password": PASSWORD, "otp": codes["recovery_codes"][0]}, token=token)
        case "POST /sign-in-codes":
            return Request(body={"user_ids": [stock.once("users")], "reset": True})
        case "POST /pools":
            return Request(body={"name": "k8s", "kind": "kubernetes", "kubeconfig": KUBECONFIG, "namespace": "gpuyard"})
        case "PATCH /pools/{id}":
            return Request({"id": stock["pools"]}, body={"settings": {"home_gib": 10}})
        case "POST /agents":
            token = stock.once("invitation", stock.hub.invite)["token"]
            return Request(body={"token": token, "credential": stock.name() * 8, "name": "joiner"})
        case "POST /users/import":
            return Request(file=KINDS["roster as text"][1][0])
        case "POST /settings/file":
            exported = stock.once("export", lambda: stock.hub.admin.get("/settings/file").content)
            return Request(query={"dry_run": True}, file=exported)
        case "POST /containers/{id}/start":
            return Request({"id": stock.once("stopped container")}, body={})
        case "POST /tasks/{id}/again" | "DELETE /tasks/{id}/outputs" | "POST /tasks/{id}/outputs/download":
            return Request({"id": stock["ended task"]})
        case "DELETE /servers/{id}":
            return Request({"id": stock.once("offline server")})
        case "POST /servers/{id}/power":
            return Request({"id": stock.switched["id"]}, body={"action": "reboot"})
        case "POST /power-operations/preview":
            return Request(body=stock.body_of("power-operations"))
        case "GET /servers/{id}/bmc" | "DELETE /servers/{id}/bmc":
            having("PUT", f"{spare}/bmc", **BMC)
            return Request({"id": stock.spare["id"]})
        case "DELETE /servers/{id}/wake-on-lan":
            having("PUT", f"{spare}/wake-on-lan", **WAKE)
        case "GET /calendar.ics":
            return Request(query={"token": having("PUT", "/me/calendar-feed")["url"].partition("=")[2]})
        case "DELETE /containers/{id}/ports/{port}":
            having("PATCH", f"/containers/{stock['containers']}/ports/8888", keep_prefix=True)
        case "POST /own-images/{id}/context":
            return Request({"id": stock.once("awaiting image")})
        case "PUT /templates/{id}" | "PUT /folders/{id}":
            kind = route.split("/")[1]
            return Request({"id": stock.once(kind)}, body=stock.body_of(kind))
        case "POST /homes/{id}/accept":
            id_ = stock.make("homes")
            wait_until(lambda: not stock.call("GET", f"/homes/{id_}")["problem"], "its server to report the home")
            return Request({"id": id_}, body={"server_id": stock.call("GET", f"/homes/{id_}")["server_id"]})
        case "POST /homes/{id}/move":
            home = stock.call("GET", f"/homes/{stock.once('homes')}")
            away = stock.spare if home["server_id"] == stock.server["id"] else stock.server
            return Request({"id": stock.once("homes")}, body={"server_id": away["id"]})
    if route.startswith("PATCH") and route.endswith("{id}") and "/servers" not in route:
        return Request({"id": stock.once(route.split("/")[1])}, body=_body(route, stock) or {})
    query = {"GET /tasks/{id}/logs/search": {"text": "a"}, "GET /images/servers": {"image": "busybox"}}.get(route)
    body = _body(route, stock)
    return Request(query=query or {}, body=body) if query or body else None


def _totp_setup():
    return {"password": PASSWORD, "secret": _SECRET, "otp": _generator(_SECRET).generate(time.time()).decode()}


def _body(route, stock):
    named = {"name": stock.name()}
    return {
        "POST /me/tokens": named,
        "POST /sign-in/oidc": {"flow": "flow", "state": "state", "code": "code"},
        "PUT /sign-in/secret": {"section": "ldap", "password": PASSWORD},
        "POST /sign-in/ldap/test": {"settings": LDAP},
        "POST /sign-in/oidc/test": {"settings": OIDC},
        "PATCH /settings/ldap": LDAP,
        "PATCH /settings/oidc": OIDC,
        "PATCH /servers/{id}": named,
        "PUT /servers/{id}/maintenance": {"state": "open"},
        "PUT /servers/{id}/gpus/{uuid}/maintenance": {"state": "open"},
        "PUT /servers/{id}/drills": {"fault": "heat", "gpu_uuid": stock.spare["gpus"][1]["uuid"]},
        "PUT /servers/{id}/gpus/{uuid}/mig": {"enabled": True},
        "POST /servers/{id}/images/prune": {"dry_run": True},
        "PUT /images/pin": {"image": "busybox"},
        "POST /images/delete": {"image": CUDA},
        "POST /containers/{id}/save": named,
        "PATCH /own-images/{id}": {"visibility": "private"},
        "PUT /servers/{id}/bmc": BMC,
        "POST /servers/{id}/bmc/test": BMC,
        "PUT /servers/{id}/wake-on-lan": WAKE,
        "POST /code": {"id": "0" * 64, "size_bytes": 10240},
        "PATCH /schedules/{id}": {"paused": True},
        "POST /queue/preview": WORK,
        "POST /bookings/preview": SLOT,
        "PATCH /bookings/{id}/occurrences/{day}": {"skipped": False},
        "POST /classes/{id}/lessons": {"start": f"{DAY}T15:00", "end": f"{DAY}T16:00", "gpus": 1},
        "PATCH /classes/{id}/lessons/{lesson_id}": {"skipped": True},
        "POST /me/home/files": {"writing": True},
        "POST /classes/{id}/handouts": named,
        "POST /classes/{id}/collections": named | {"due_at": f"{DAY}T23:00:00Z"},
    }.get(route)
