"""A hub and its gateway as real processes, each under a memory cap of the kernel's, and what is done to them."""

import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import psutil

from gpuyard.protocol.calls import TUNNEL_PATH
from gpuyard.protocol.link import LINK_PATH
from gpuyard.protocol.tunnel import CHUNK_BYTES
from tests.hub.harness import RunningHub, ok
from tests.lab import GPUYARD, Process, free_port, wait_until
from tests.lab.database import with_tables
from tests.lab.hub import PASSWORD, signed_in
from tests.limits.wire import (
    MEASURES,
    MIB,
    UPGRADE,
    Tunnels,
    answer,
    as_user,
    ask,
    frame_head,
    once_level,
    open_socket,
    pour,
    rest,
    token_of,
    upgraded,
)

ROOM_MIB = 256  # above what each has at rest; the stack of each new thread takes 8 of them
CHUNKED = {"Transfer-Encoding": "chunked", "Content-Type": "application/json"}


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class CappedHub(RunningHub):
    """`member` owns a container on each of two servers, and `bystander` one on the first."""

    def __init__(self, stack, folder, flags=()):
        self._stack, self._opened, port = stack, [], free_port()
        self.url = f"{'https' if flags else 'http'}://127.0.0.1:{port}"
        argv = [*GPUYARD, "hub", "--data", with_tables(folder / "hub"), "--port", port, *flags]
        self.process = stack.enter_context(Process(argv, folder / "hub.log", {"GPUYARD_ADMIN_PASSWORD": PASSWORD}))
        stack.callback(lambda: [thing.close() for thing in self._opened])
        self.admin = stack.enter_context(closing(signed_in(self.process, self.url)))
        self.member, self.bystander = self.user("member1"), self.user("member2")
        self.first = self.server("gpu-01")
        self.tunnels = stack.enter_context(closing(Tunnels(self.first)))
        self.own, self.theirs = (self.running(self.first, each)["id"] for each in (self.member, self.bystander))
        self.gateway_url = self.ticket(self.member, self.own).partition("/tickets")[0]
        [gateway] = [
            each for each in psutil.Process(self.process.pid).children() if "gpuyard.gateway" in each.cmdline()
        ]
        self.pids = {"hub": self.process.pid, "gateway": gateway.pid}
        self.serves_the_bystander()
        for name, pid in self.pids.items():
            cap_bytes = (self._mib(name, "VmData") + ROOM_MIB) * MIB
            resource.prlimit(pid, resource.RLIMIT_DATA, (cap_bytes, cap_bytes))
        self._at_rest = {name: self._mib(name, "VmRSS") for name in self.pids}

    def _mib(self, name, field):
        return int(Path(f"/proc/{self.pids[name]}/status").read_text().partition(f"{field}:")[2].split()[0]) // 1024

    def growth_mib(self):
        """At the peak."""
        return {name: self._mib(name, "VmHWM") - self._at_rest[name] for name in self.pids}

    def ticket(self, client, container, *command):
        return ok(client.post(f"/containers/{container}/exec", json={"command": command or None}))["url"]

    def serves_the_bystander(self):
        """A list, a live stream, a log and a terminal."""
        assert ok(self.bystander.get(f"/servers/{self.first.id}"))["status"] == "online"
        assert self.bystander.get(f"/containers/{self.theirs}/logs").status_code == 200
        with open_socket(f"{self.url}/api/v1/live") as live:
            live.send(json.dumps({"token": token_of(self.bystander)}))
            assert "servers" in live.recv(30)
        with open_socket(self.ticket(self.bystander, self.theirs)) as terminal:
            terminal.send(b"key")
            assert [terminal.recv(30) for _ in range(2)][1] == b"key"

    def send_oversize(self, each_bytes):
        """All at once. Answers what each was told: a status, a WebSocket's code, or None where it was only cut."""
        api, member, filler = f"{self.url}/api/v1", as_user(self.member), b"x" * 65_536
        form = as_user(self.admin) | CHUNKED | {"Content-Type": "multipart/form-data; boundary=b"}
        part = chunk(b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n').decode()

        def endless(url, method, headers, end, piece):
            with ask(url, method, headers, end) as sock:
                pour(sock, piece, each_bytes)
                try:
                    return answer(sock)[0]
                except OSError:
                    return None

        def large_frame(url, size_bytes):
            with upgraded(ask(url, headers=UPGRADE)) as sock:
                sock.sendall(frame_head(size_bytes))
                pour(sock, filler, size_bytes - len(filler))
                said = rest(sock)
            return int.from_bytes(said[said.index(b"\x88") + 2 :][:2]) if b"\x88" in said else None

        def whole(body):
            headers = member | {"Content-Type": "application/json"}
            return httpx.post(f"{api}/tasks", content=body, headers=headers, timeout=120, verify=False).status_code

        inputs = {
            "a header": partial(endless, api, "GET", {}, "X: ", filler),
            "headers": partial(endless, api, "GET", {}, "", b"a: b\r\n" * 10_000),
            "a trailer": partial(endless, f"{api}/tokens", "POST", CHUNKED, "\r\n0\r\nX: ", filler),
            "a stranger's body": partial(endless, f"{api}/tokens", "POST", CHUNKED, "\r\n", chunk(filler)),
            "a body": partial(endless, f"{api}/tasks", "POST", member | CHUNKED, "\r\n", chunk(filler)),
            "a file": partial(endless, f"{api}/settings/file", "POST", form, f"\r\n{part}", chunk(filler)),
            "many values": partial(whole, b"[" + b"{}," * 340_000 + b"{}]"),
            "deep values": partial(whole, b"[" * MIB),
            "a frame to the stream": partial(large_frame, f"{api}/live", 8 * MIB),
            "a frame to the agents' link": partial(large_frame, self.url + LINK_PATH, 8 * MIB),
            "a header to the gateway": partial(endless, self.gateway_url + TUNNEL_PATH, "GET", {}, "X: ", filler),
            "headers to the gateway": partial(
                endless, self.gateway_url, "GET", {}, "", b"a: " + filler[:60_000] + b"\r\n"
            ),
            "a frame to the gateway": partial(large_frame, f"{self.gateway_url}/tickets/0", 64 * MIB),
        }
        with ThreadPoolExecutor(2 * len(inputs)) as pool:
            sending = {name: [pool.submit(send) for _ in range(2)] for name, send in inputs.items()}
            self.serves_the_bystander()
            return {name: {each.result() for each in both} for name, both in sending.items()}

    def leave_unfinished(self, count):
        """Heads that are just within the limits, and never end."""
        for _ in range(count):
            sock = self._stack.enter_context(ask(self.gateway_url, end=""))
            pour(sock, b"a: " + b"x" * 60_000 + b"\r\n", 1_900_000)

    def stop_reading_logs(self, count):
        """Each answer has a megabyte."""
        for _ in range(count):
            url = f"{self.url}/api/v1/containers/{self.own}/logs"
            assert self._stack.enter_context(ask(url, headers=as_user(self.member))).recv(12) == b"HTTP/1.1 200"

    def begin_download(self, client, container):
        url = ok(client.post(f"/containers/{container}/files", json={"download": "YQ=="}))["url"]
        sock = self._stack.enter_context(ask(url))
        assert sock.recv(12) == b"HTTP/1.1 200"
        return sock

    def is_served(self, sock):
        """By the gateway. The socket itself would tell only once all that waits in it is read."""
        peers = (each.raddr for each in psutil.Process(self.pids["gateway"]).net_connections("tcp"))
        return sock.getsockname() in peers

    def stop_reading_tunnels(self, count):
        """Terminals that print for ever, and downloads with no end. Answers the bytes that their server got rid of."""
        before = self.tunnels.sent_bytes
        for _ in range(count):
            self.begin_download(self.member, self.own)
            self._stack.enter_context(upgraded(ask(self.ticket(self.member, self.own, "yes"), headers=UPGRADE)))
        return once_level(lambda: self.tunnels.sent_bytes - before, "the server to be held back")

    def stop_reading_streams(self, count):
        for _ in range(count):
            sock = self._stack.enter_context(ask(f"{self.url}/api/v1/live", headers=UPGRADE))
            assert answer(sock)[0] == 101
            for message in ({"token": token_of(self.member)}, {"watch": [self.first.id]}):
                data = json.dumps(message).encode()
                sock.sendall(bytes([0x81, 0x80 | len(data), 0, 0, 0, 0]) + data)

    def type_at_a_program_that_reads_nothing(self):
        """Answers the bytes that could be sent."""
        sock = self._stack.enter_context(ask(self.ticket(self.member, self.own, "sleep"), headers=UPGRADE))
        assert b"ready" in upgraded(sock).recv(100)
        sock.settimeout(1)
        for count in range(4 * ROOM_MIB * MIB // CHUNK_BYTES):
            try:
                sock.sendall(b"\x82" + frame_head(CHUNK_BYTES)[1:] + bytes(CHUNK_BYTES))
            except TimeoutError:
                return count * CHUNK_BYTES
        return 4 * ROOM_MIB * MIB

    def ask_a_server_that_has_stopped_answering(self, count):
        """It goes on reporting. Answers the sockets that wait for it."""
        server, asked, over = self.server("gpu-02"), threading.Event(), threading.Event()
        server.answers |= MEASURES
        container = self.unanswered = self.running(server, self.member, server_id=server.id, home=False)["id"]
        server.answers["read-log"] = lambda _: (asked.set(), over.wait())

        def report():
            while not over.wait(0.5):
                server.report()

        threading.Thread(target=report, daemon=True).start()
        self._stack.callback(over.set)
        url = f"{self.url}/api/v1/containers/{container}/logs"
        socks = [self._stack.enter_context(ask(url, headers=as_user(self.member))) for _ in range(count)]
        wait_until(asked.is_set, "the server to be asked")
        return socks
