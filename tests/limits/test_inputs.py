"""Each limit on a request to the hub, from both sides of it."""

import asyncio
import json
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from sqlalchemy import insert
from websockets.exceptions import ConnectionClosed

from gpuyard.client import Client
from gpuyard.gateway.stalls import Stalls
from gpuyard.gateway.strangers import Stranger
from gpuyard.hub.api import allowances, bodies, connections
from gpuyard.hub.api.allowances import Allowances
from gpuyard.hub.app import create_app
from gpuyard.hub.auth.rules import MAX_SIGN_INS_OF_A_USER
from gpuyard.hub.auth.tables import Token
from gpuyard.hub.auth.throttle import Throttle
from gpuyard.hub.gateway.tickets import MAX_TICKETS_OF_A_USER, Tickets
from gpuyard.hub.settings.applying import MAX_CHANGES, MEMBERS_A_CHANGE
from gpuyard.hub.store.base import now
from gpuyard.shared import guests
from gpuyard.shared.guests import Guest, Guests
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.limits.bounds import unbounded
from tests.limits.wire import MIB, answer, as_user, ask, dial, open_socket, rest, token_of

JSON = {"Content-Type": "application/json"}
LEFT_OPEN = (
    "JoinRequest: a refusal of other fields",  # a newer agent's; they are dropped
    *(f"NewSweep.{part}: {end}" for part in ("grid{}[]", "tasks[]{}") for end in ("minimum", "maximum")),  # only text
)


def id_of(client):
    return ok(client.get("/me"))["user"]["id"]


def problem_of(sock):
    with sock:
        status, text = answer(sock)
    return status, json.loads(text)["code"]


def test_every_text_list_map_and_number_of_a_request_has_a_bound():
    assert set(unbounded(create_app().openapi())) == set(LEFT_OPEN)


def test_a_head_has_a_size_and_a_count_of_lines(hub):
    url, nearly = f"{hub.url}/healthz", "x" * (connections.MAX_HEAD_BYTES - 100)
    with ask(url, headers={"Cookie": nearly}) as sock:
        assert answer(sock)[0] == 200
    many = {f"x-{number}": 1 for number in range(connections.MAX_HEADERS)}
    for sock in (ask(url, headers={"Cookie": nearly + "x" * 100}), ask(f"{url}?{nearly * 2}"), ask(url, headers=many)):
        assert problem_of(sock) == (431, "head-too-large")


def test_what_is_no_http_gets_a_problem_document_and_no_line_in_the_hubs_output(hub, caplog):
    (sock := dial(hub.url)).sendall(b"\x16\x03\x01 hello\r\n\r\n")
    assert problem_of(sock) == (400, "bad-request")
    assert not caplog.records


def test_a_body_that_is_announced_as_too_large_is_refused_before_it_is_sent(hub):
    headers = as_user(hub.admin) | {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": 11 * MIB}
    for path in ("containers", "settings/file", "users/import"):
        assert problem_of(ask(f"{hub.url}/api/v1/{path}", "POST", headers)) == (413, "too-large")


def test_json_has_a_depth_and_a_count_of_values_in_which_text_does_not_count(hub):
    def post(body):
        return hub.admin.post("/projects", content=body, headers=JSON)

    depth, count = bodies.MAX_JSON_DEPTH, bodies.MAX_JSON_VALUES
    refused(post("[" * depth + "]" * depth), 422, "invalid")
    assert f"{depth} deep" in refused(post("[" * (depth + 1) + "]" * (depth + 1)), 422, "too-deep")
    refused(post(json.dumps([0] * count)), 422, "invalid")
    assert f"{count:,} values" in refused(post(json.dumps([0] * (count + 1))), 413, "too-large")
    assert "100 characters" in refused(post(json.dumps({"name": '\\"[,{' * count})), 422, "invalid")
    assert "not valid JSON" in refused(post('"' + '\\"' * 500_000), 422, "invalid")


def test_only_someone_with_a_good_token_can_send_a_large_body(hub):
    longest = {"username": "admin", "password": "\N{SNAKE}" * 1024, "new_password": "\N{SNAKE}" * 1024}
    refused(hub.client().post("/tokens", content=json.dumps(longest), headers=JSON), 401, "wrong-password")
    for large in (b" " * (bodies.SMALL_BODY_BYTES + 1), json.dumps([0] * (bodies.SMALL_BODY_VALUES + 1)).encode()):
        for content in (large, iter([large])):
            assert "no token" in refused(hub.client().post("/tokens", content=content), 413, "too-large")
        refused(hub.client("gyt_wrong").post("/tasks", content=large), 401, "bad-token")


def test_a_users_large_bodies_wait_their_turn_and_hold_up_nobody_elses(hub):
    slow, body = hub.user("slow-sender"), b"{}".rjust(bodies.SMALL_BODY_BYTES + 1)
    user_id, headers = id_of(slow), as_user(slow) | JSON | {"Content-Length": len(body)}
    with ExitStack() as stack:
        url, count = f"{hub.url}/api/v1/tasks", allowances.LARGE_BODIES_AT_ONCE + 1
        socks = [stack.enter_context(ask(url, "POST", headers)) for _ in range(count)]
        wait_until(lambda: hub.inside.service(Allowances).under_way[user_id] == count, "all to have begun")
        assert hub.inside.service(Allowances).turns[user_id].locked()
        refused(hub.admin.post("/tasks", content=body, headers=JSON), 422, "invalid")
        refused(slow.post("/tasks", json={}), 422, "invalid")
        for sock in socks:
            sock.sendall(body)
        assert {problem_of(sock) for sock in socks} == {(422, "invalid")}
    wait_until(lambda: not hub.inside.service(Allowances).under_way[user_id], "the places to be given back")


def test_a_rate_is_one_users_and_the_client_waits_it_out(hub):
    quick, neighbour, taken = hub.user("quick"), hub.user("neighbour"), hub.inside.service(Allowances)
    user_id, taken.requests = id_of(quick), Throttle(allowances.MAX_REQUESTS, 3600)
    for key in (user_id, id_of(hub.admin)) * (allowances.MAX_REQUESTS - 1):
        taken.requests.count(key)
    ok(quick.get("/me"))
    assert "2,000 requests in 10 s" in refused(late := quick.get("/me"), 429, "too-many-requests")
    assert late.headers["Retry-After"] == "10"
    assert all(ok(client.get("/me")) for client in (neighbour, hub.admin, hub.admin))

    class FullOnce(Throttle):
        def count(self, key):
            taken.under_way[key] = allowances.MAX_UNDER_WAY * (super().count(key) == 1)
            return 0

    taken.requests = FullOnce(0, 3600)
    assert "under way" in refused(neighbour.get("/me"), 429, "too-many-requests")
    with Client(hub.url, token_of(quick)) as client:
        assert list(client.servers.list()) == []
    taken.requests = Throttle(allowances.MAX_REQUESTS, allowances.WINDOW_S)


def test_a_live_stream_has_a_count_a_size_of_message_and_a_depth(hub):
    watcher = hub.user("watcher")
    hub.inside.service(Allowances).streams[user_id := id_of(watcher)] = allowances.MAX_STREAMS - 1
    url, greeting = f"{hub.url}/api/v1/live", json.dumps({"token": token_of(watcher)})

    def closed_after(message):
        with open_socket(url) as live, pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
            live.send(message)
            live.recv(30)
        return closed.value.rcvd.code, closed.value.rcvd.reason

    with open_socket(url) as last:
        last.send(greeting)
        assert "servers" in last.recv(30)
        own = hub.inside.service(connections.guests_of)._of[user_id]
        assert [guest._deadline for guest in own].count(None) >= 1  # the stream may stay
        assert closed_after(greeting) == (4429, "You have 100 live streams open; close some tabs.")
    assert closed_after(" " * (connections.MAX_STRANGE_MESSAGE_BYTES + 1000)) == (1009, "A message can have 128 KiB.")
    assert closed_after('{"x":' + "[" * 100_000)[0] == 4400


def test_terminals_pages_and_copies_of_one_user_have_a_count(hub):
    user = hub.user("many-terminals")
    hub.inside.service(Tickets)._counts[id_of(user)] = MAX_TICKETS_OF_A_USER - 1
    offers = [client.post("/code", json={"id": "0" * 64, "size_bytes": 1}) for client in (user, user, hub.admin)]
    assert "256 terminals" in refused(offers[1], 429, "too-many-connections")
    assert [offer.status_code for offer in offers] == [200, 429, 200]


def test_a_sign_in_past_the_count_ends_the_oldest(hub):
    first = hub.user("signs-in-often")
    fields = {"user_id": id_of(first), "expires_at": now()}
    rows = [fields | {"digest": str(number)} for number in range(MAX_SIGN_INS_OF_A_USER - 2)]
    hub.write(lambda db: db.execute(insert(Token), rows))
    second = hub.sign_in("signs-in-often")
    ok(first.get("/me"))
    hub.sign_in("signs-in-often")
    assert (first.get("/me").status_code, second.get("/me").status_code) == (401, 200)


def test_a_settings_file_adds_many_users_but_makes_only_so_many_other_changes(hub):
    def apply(text):
        return hub.admin.post("/settings/file", files={"file": ("a.yaml", text)}, params={"dry_run": True})

    users = [{"username": f"user-{number}", "home_path": f"/home/{number}"} for number in range(MAX_CHANGES + 1)]
    assert len(ok(apply(json.dumps({"users": users})))["changes"]) == len(users)
    refused(apply(json.dumps({"users": [users[0], users[1] | {"home_path": "/home/0/in"}]})), 409, "folder-nested")
    refused(apply(json.dumps({"users": [each | {"uid": 2000} for each in users[:2]]})), 409, "uid-taken")
    members = ["admin"] * (MAX_CHANGES * MEMBERS_A_CHANGE // 5)
    projects = [{"name": f"project-{number}", "members": members} for number in range(5)]
    assert "in parts" in refused(apply(json.dumps({"projects": projects})), 422, "too-many-changes")
    assert "20 deep" in refused(apply("[" * 100_000), 422, "bad-settings-file")


def test_the_hub_closes_a_connection_that_sends_nothing_or_too_slowly(hub):
    waiting = hub.inside.service(connections.guests_of)
    with ask(f"{hub.url}/healthz") as slow:
        assert answer(slow)[0] == 200
        hub.write(lambda _: None)  # by now it has set that connection's next deadline
        waiting.patience_s = 0.2
        try:
            with dial(hub.url) as silent:
                slow.sendall(b"GET /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nUnfinished: ")
                assert rest(silent) == b""
                with slow.makefile("rb") as said:
                    assert any(line.endswith(b"408 Request Timeout\r\n") for line in said)
        finally:
            waiting.patience_s = guests.PATIENCE_S


def test_a_connection_and_a_stream_that_are_crowded_out_are_told_why(hub):
    everyone, user = hub.inside.service(connections.guests_of), hub.user("crowded")

    def crowd_out(sock, holder):
        async def if_it_is_there():
            for guest in everyone._of.get(holder, ()):
                if guest._transport.get_extra_info("peername") == address:
                    guest.crowd_out()
                    return True
            return False

        address = sock.getsockname()
        wait_until(lambda: asyncio.run_coroutine_threadsafe(if_it_is_there(), hub._loop).result(), "its guest")

    crowd_out(sock := dial(hub.url), "127.0.0.1")
    assert problem_of(sock) == (503, "too-many-connections")
    with open_socket(f"{hub.url}/api/v1/live") as live:
        live.send(json.dumps({"token": token_of(user)}))
        live.recv(30)
        crowd_out(live.socket, id_of(user))
        with pytest.raises(ConnectionClosed) as closed:
            list(live)
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (1013, guests.CROWDED)


async def test_the_gateway_tells_a_stranger_who_is_crowded_out_why():
    loop, everyone, pairs = asyncio.get_running_loop(), Guests(most=1), [socket.socketpair() for _ in range(2)]
    for _, far in pairs:
        last, _ = await loop.create_connection(lambda: Stranger(everyone, Stalls(), asyncio.Protocol()), sock=far)
    with pairs[0][0] as first, pairs[1][0]:
        assert await asyncio.to_thread(answer, first) == (503, f"{guests.CROWDED}\n")
        await asyncio.to_thread(rest, first)
        last.close()


async def test_the_gateway_closes_a_strangers_connection_and_leaves_a_trusted_one():
    loop, waiting, ends = asyncio.get_running_loop(), Guests(patience_s=0.05), []
    for is_trusted in (True, False):
        near, far = socket.socketpair()
        transport, stranger = await loop.create_connection(
            lambda: Stranger(waiting, Stalls(), asyncio.Protocol()), sock=far
        )
        if is_trusted:
            stranger.trust()
        ends.append((transport, near))
    with ends[0][1], ends[1][1]:
        assert await asyncio.to_thread(rest, ends[1][1]) == b""
        assert not ends[0][0].is_closing()
        ends[0][0].close()


async def test_past_a_total_whoever_takes_the_most_loses_a_connection():
    everyone, cut = Guests(most=6), []

    def connect(address, name):
        transport = SimpleNamespace(get_extra_info=lambda _: [address], is_closing=bool, abort=bool)
        return Guest(everyone, transport, lambda: cut.append(name))

    modest = connect("192.0.2.1", "modest")
    greedy = [connect("192.0.2.2", number) for number in range(7)]
    assert cut == [0, 1]
    modest.hold(10 * guests.MAX_HELD_BYTES)
    assert cut == [0, 1]
    for guest in greedy[2:]:
        guest.hold(guests.MAX_HELD_BYTES // 5)
    assert cut == [0, 1, 2, 3]
