"""For bench/limits.py: how long each kind of refusal takes, beside an accepted request."""

import json
import time
from contextlib import ExitStack
from statistics import median

from gpuyard.gateway.state import MAX_ADDRESS_BYTES, MAX_HEADER_BYTES
from gpuyard.gateway.tickets import MAX_CLIENT_FRAME_BYTES
from gpuyard.hub.api import allowances, bodies, connections, uploads
from gpuyard.hub.live.link import MAX_OPEN_LOG_READS
from gpuyard.hub.rosters.grids import MAX_ROWS
from gpuyard.protocol.link import LINK_PATH, MAX_MESSAGE_BYTES
from gpuyard.task_file.nodes import MAX_VALUES
from tests.limits.wire import MIB, UPGRADE, answer, as_user, ask, dial, frame_head, token_of, upgraded

RUNS = 9
AHEAD = 8
MOST_TIMES_ACCEPTED = 5
JSON = {"Content-Type": "application/json"}
TASK = json.dumps({"image": "busybox", "home": False, "start_at": "2999-01-01T00:00:00Z"}).encode()
ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


def request(url, method="GET", headers=None, body=b"", length=None):
    """Answers a function for the status and the seconds from its first byte, on a connection that is open."""
    host, _, path = url.partition("//")[2].partition("/")
    fields = {"Host": host, "Content-Length": length or len(body), **(headers or {})}
    head = f"{method} /{path} HTTP/1.1\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items())

    def send():
        with dial(url, narrow=False) as sock:
            began_s = time.perf_counter()
            sock.sendall(f"{head}\r\n".encode() + body)
            return answer(sock)[0], time.perf_counter() - began_s

    return send


def frame(open_it, data):
    """The same for the code with which a WebSocket is closed."""

    def send():
        with upgraded(open_it()) as sock:
            began_s, said = time.perf_counter(), b""
            sock.sendall(data)
            while b"\x88" not in said[:-3]:
                said += (more := sock.recv(MIB))
                assert more, said
            return int.from_bytes(said[said.index(b"\x88") + 2 :][:2]), time.perf_counter() - began_s

    return send


def median_ms(send, status, runs=RUNS):
    """Of those with that status. A rate or a count is used up by the same request."""
    times_s, until_s = [], time.monotonic() + 120
    while len(times_s) < runs:
        told, took_s = send()
        assert told == status or (told < 300 and time.monotonic() < until_s), (told, status)
        times_s += [took_s] * (told == status)
    return median(times_s) * 1000


def _file(capped, path, content, length=None):
    form = as_user(capped.admin) | {"Content-Type": "multipart/form-data; boundary=b"}
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n%s\r\n--b--\r\n' % content
    return request(f"{capped.url}/api/v1{path}", "POST", form, body, length)


def _kinds(capped, stack):
    api, member, gateway = f"{capped.url}/api/v1", as_user(capped.member) | JSON, capped.gateway_url
    tasks, live = f"{api}/tasks", lambda: ask(f"{api}/live", headers=UPGRADE)

    yield "Headers", 431, request(api, headers={"X": "x" * connections.MAX_HEAD_BYTES})
    yield "A body, by its length", 413, request(tasks, "POST", member, length=1024 * MIB)
    yield "A stranger's body", 413, request(f"{api}/tokens", "POST", JSON, b" " * (bodies.SMALL_BODY_BYTES + 1))
    yield "A MiB of values", 413, request(tasks, "POST", member, b"[" + b"{}," * 340_000 + b"{}]")
    yield "A MiB of nesting", 422, request(tasks, "POST", member, b"[" * MIB)
    yield "A MiB in one field", 422, request(tasks, "POST", member, json.dumps({"image": "x" * (MIB - 20)}).encode())
    yield "A file, by its length", 413, _file(capped, "/users/import", b"", 2 * uploads.MAX_FILE_MIB * MIB)
    yield "A roster's rows", 422, _file(capped, "/users/import", b"a\n" * (MAX_ROWS + 2))
    yield "A settings file's aliases", 422, _file(capped, "/settings/file", ALIASES.encode())
    yield (
        "A frame to the live stream",
        1009,
        frame(live, frame_head(8 * MIB) + bytes(2 * connections.MAX_STRANGE_MESSAGE_BYTES)),
    )
    agent = UPGRADE | {"Authorization": f"Bearer {capped.puppet('gpu-09').credential}"}
    link = capped.url + LINK_PATH
    yield "An agent's message", 1009, frame(lambda: ask(link, headers=agent), frame_head(MAX_MESSAGE_BYTES + 1))
    yield "An address at the gateway", 400, request(f"{gateway}/{'x' * MAX_ADDRESS_BYTES}")
    yield "A header at the gateway", 400, request(gateway, headers={"X": "x" * (MAX_HEADER_BYTES + 1)})
    too_large = frame_head(MAX_CLIENT_FRAME_BYTES + 1)
    yield (
        "A terminal's frame",
        1009,
        frame(lambda: ask(capped.ticket(capped.member, capped.own), headers=UPGRADE), too_large),
    )
    yield "Personal tokens", 409, request(f"{api}/me/tokens", "POST", member, b'{"name": "one"}')
    yield "Previews", 429, request(f"{api}/queue/preview", "POST", member, b"{}")
    capped.stop_reading_streams(allowances.MAX_STREAMS)
    token = json.dumps({"token": token_of(capped.member)}).encode()
    yield "Live streams", 4429, frame(live, bytes([0x81, 0x80 | len(token), 0, 0, 0, 0]) + token)
    logs = capped.ask_a_server_that_has_stopped_answering(MAX_OPEN_LOG_READS + RUNS)
    yield "Reads that wait for one server", 429, request(f"{api}/containers/{capped.unanswered}/logs", headers=member)
    for sock in logs:
        stack.enter_context(sock)
    yield "Open terminals", 429, request(f"{api}/containers/{capped.own}/exec", "POST", member, b"{}")

    def hurried():
        """Requests are sent ahead, as one at a time may not reach the rate."""
        head = f"GET /api/v1/me HTTP/1.1\r\nHost: hub\r\nAuthorization: {member['Authorization']}\r\n\r\n"
        with dial(api, narrow=False) as sock:
            for _ in range(allowances.MAX_REQUESTS // AHEAD):
                sock.sendall(head.encode() * AHEAD)
                said = b""
                while said.count(b"HTTP/1.1 ") < AHEAD:
                    said += sock.recv(MIB)
                if b"HTTP/1.1 429" in said:
                    break
        return request(f"{api}/me", headers=member)()

    yield "A user's rate", 429, hurried


def time_refusals(capped):
    """Answers whether each kept the bound."""
    accepted = request(f"{capped.url}/api/v1/tasks", "POST", as_user(capped.bystander) | JSON, TASK)
    print("| Past the limit on | Answer | ms | An accepted submit, ms | Times that |\n|---|---|---|---|---|")
    ratios = []
    with ExitStack() as stack:
        for name, status, send in _kinds(capped, stack):
            refused_ms, accepted_ms = median_ms(send, status), median_ms(accepted, 201)
            ratios.append(refused_ms / accepted_ms)
            print(f"| {name} | {status} | {refused_ms:.1f} | {accepted_ms:.1f} | {ratios[-1]:.2f} |", flush=True)
        # Its fault shows only once that much of it has been read, which an accepted file takes too.
        send = _file(capped, "/settings/file", b"- a\n" * (MAX_VALUES + 1))
        print(f"A settings file of {MAX_VALUES + 1:,} values takes {median_ms(send, 422, runs=3):.0f} ms.")
    print(f"The table's slowest takes {max(ratios):.1f} times a submit; the bound is {MOST_TIMES_ACCEPTED}.")
    return max(ratios) <= MOST_TIMES_ACCEPTED
