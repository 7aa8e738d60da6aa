"""A kubelet's HTTPS server, which the API server dials for logs, execs and ports. It answers as with containerd."""

import asyncio
import contextlib
import json
import re
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

from websockets.frames import Opcode
from websockets.server import ServerProtocol

from tests.lab.sandbox import NoSuchProgram, read
from tests.lab.spdy import Spdy

_V4 = "v4.channel.k8s.io"


class Streams:
    """`sandboxes` are by the names of pod and container."""

    def __init__(self, sandboxes):
        self._sandboxes, self._writers = sandboxes, set()
        self.is_reachable, self.refusals = True, Counter()  # by pod

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def serve(self, reader, writer):
        self._writers.add(writer)
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                head = await reader.readuntil(b"\r\n\r\n")
                url = urlsplit(head.split()[1].decode())
                kind, _namespace, pod, *container = url.path[1:].split("/")
                query = parse_qs(url.query, keep_blank_values=True)
                sandbox = self._sandboxes.get((pod, container[0] if container else "main"))
                if not self.is_reachable:
                    self.refusals[pod] += 1
                    writer.transport.abort()
                elif kind == "containerLogs":
                    await self._log(sandbox, pod, query, writer)
                elif not (sandbox and sandbox.is_running):
                    _answer(writer, "404 Not Found", f'container not found ("{"".join(container)}")')
                elif kind == "exec":
                    await _exec(sandbox, query, reader, writer)
                else:
                    await _forward(sandbox, pod, int(query["port"][0]), head, reader, writer)
        finally:
            self._writers.discard(writer)
            writer.close()

    async def _log(self, sandbox, pod, query, writer):
        if sandbox is None:
            return _answer(writer, "400 Bad Request", f'container "main" in pod "{pod}" is waiting to start')
        if sandbox.has_lost_log:
            return _answer(writer, "200 OK", "unable to retrieve container logs for containerd://0123")
        writer.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
        )
        since_ns = datetime.fromisoformat(query["sinceTime"][0]).timestamp() * 10**9 if "sinceTime" in query else 0
        log, begins_line, follows = sandbox.log, True, query.get("follow") == ["true"]
        place = max(0, len(log) - int(query["tailLines"][0])) if "tailLines" in query else 0
        while True:
            goes_on, pieces = follows and sandbox.is_running, []
            sandbox.changed.clear()
            for at_ns, text in log[place:]:
                if at_ns >= since_ns:
                    pieces.append(_stamp(at_ns) * (begins_line and "timestamps" in query) + text)
                begins_line = text.endswith(b"\n")
            place = len(log)
            if data := b"".join(pieces):
                writer.write(b"%x\r\n%s\r\n" % (len(data), data))
                await writer.drain()
            if not goes_on or writer.is_closing():
                return writer.write(b"0\r\n\r\n")
            if place == len(log) and sandbox.is_running:
                await sandbox.changed.wait()


async def _exec(sandbox, query, reader, writer):
    """Like containerd, it leaves the program running when its client goes."""
    tty = "tty" in query
    asked = {
        "stdin": "input" in query,
        "stdout": "output" in query,
        "stderr": "error" in query and not tty,
        "resize": tty,
    }
    writer.write(
        b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
        b"X-Stream-Protocol-Version: %s\r\n\r\n" % _V4.encode()
    )
    spdy = Spdy(reader, writer, ["error", *filter(asked.get, asked)])
    await spdy.open_streams()

    async def outwards(name, output):
        while data := await read(output):
            await spdy.send(name, data)
        await spdy.send(name, b"", last=True)

    async def inwards():
        while piece := await spdy.receive():
            if piece[0] == "stdin":
                await started.write(*piece[1:])
            for size in map(json.loads, re.findall(rb"\{.*?\}", piece[1]) if piece[0] == "resize" else ()):
                started.resize(size["Height"], size["Width"])
        await started.write(b"", last=True)

    try:
        started = await sandbox.start(query["command"], tty=tty)
    except NoSuchProgram as missing:
        why = (
            f'unable to start container process: exec: "{missing}": stat {missing}: no such file or directory: unknown'
        )
        status = {
            "status": "Failure",
            "message": f"Internal error occurred: OCI runtime exec failed: {why}",
            "code": 500,
        }
    else:
        outputs = await started.outputs()
        feeding = asyncio.create_task(inwards())
        await asyncio.gather(*(outwards(*each) for each in outputs.items()))
        cause = {"reason": "ExitCode", "message": str(code := await started.exit_code())}
        status = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": [cause]}}
        status = status if code else {"status": "Success"}
        feeding.cancel()
    await spdy.send("error", json.dumps(status).encode(), last=True)


async def _forward(sandbox, pod, port, head, reader, writer):
    socket = ServerProtocol(subprotocols=[_V4], max_size=32 * 2**20)
    socket.receive_data(head)
    socket.send_response(socket.accept(socket.events_received()[0]))

    async def send(channel, data):
        socket.send_binary(bytes([channel]) + data)
        writer.write(b"".join(socket.data_to_send()))
        await writer.drain()

    async def outwards():
        while data := await read(from_app):
            await send(0, data)

    async def inwards():
        while data := await read(reader):
            socket.receive_data(data)
            for frame in socket.events_received():
                if frame.opcode == Opcode.CLOSE:
                    return
                if frame.opcode == Opcode.BINARY and frame.data[0] == 0:
                    to_app.write(frame.data[1:])
                    await to_app.drain()

    for channel in (0, 1):
        await send(channel, port.to_bytes(2, "little"))
    with sandbox.new_socket() as end:
        try:
            await asyncio.get_running_loop().sock_connect(end, ("127.0.0.1", port))
        except ConnectionRefusedError:
            why = (
                f"failed to connect to localhost:{port} inside namespace, IPv4: dial tcp4: connect: connection refused"
            )
            return await send(1, f"error forwarding port {port} to pod {pod}, uid : {why}".encode())
        from_app, to_app = await asyncio.open_connection(sock=end.dup())
    ways = [asyncio.create_task(way()) for way in (outwards, inwards)]
    try:
        await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
    finally:
        to_app.close()
        for way in ways:
            way.cancel()
        await asyncio.gather(*ways, return_exceptions=True)


def _answer(writer, status, text):
    writer.write(f"HTTP/1.1 {status}\r\nContent-Length: {len(text)}\r\nConnection: close\r\n\r\n{text}".encode())


def _stamp(at_ns):
    return f"{datetime.fromtimestamp(at_ns // 10**9, UTC):%Y-%m-%dT%H:%M:%S}.{at_ns % 10**9:09}Z ".encode()
