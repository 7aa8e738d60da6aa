"""Clients and a server that do what no library would: send without end, stop halfway, or never read."""

import contextlib
import http.client
import socket
import ssl
import stat
import threading
from urllib.parse import urlsplit

import msgspec
from websockets.exceptions import ConnectionClosed

from gpuyard.protocol.calls import MAX_LOG_BYTES, TUNNEL_PATH
from gpuyard.protocol.files import frames
from gpuyard.protocol.tunnel import CHUNK_BYTES
from tests.lab import wait_until
from tests.lab.sockets import connect

MIB = 2**20
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
MEASURES = {"measure-containers": lambda _: {}, "measure-home": lambda _: 0}  # the hub asks, after a while
_FILE = frames.Facts(mode=stat.S_IFREG, size_bytes=2**40, modified_ns=0, accessed_ns=0, uid=1, gid=1, links=1)


def token_of(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


def as_user(client):
    return {"Authorization": client.headers["Authorization"]}


def open_socket(url, **options):
    if str(url).startswith(("https", "wss")):
        options["ssl"] = ssl.create_default_context()
    return connect(str(url).replace("http", "ws", 1), ping_interval=None, close_timeout=0, **options)


def dial(url, narrow=True):
    parts, sock = urlsplit(url), socket.socket()
    if narrow:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)  # so that what is not read stays with its sender
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)  # with loopback's, the kernel would take megabytes
    else:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.settimeout(60)
    sock.connect((parts.hostname, parts.port))
    if parts.scheme == "https":
        return ssl.create_default_context().wrap_socket(sock, server_hostname=parts.hostname)
    return sock


def ask(url, method="GET", headers=None, end="\r\n"):
    """The socket, with the head sent and nothing read."""
    parts, sock = urlsplit(url), dial(url)
    lines = "".join(f"{name}: {value}\r\n" for name, value in {"Host": parts.netloc, **(headers or {})}.items())
    sock.sendall(f"{method} {url.partition(parts.netloc)[2] or '/'} HTTP/1.1\r\n{lines}{end}".encode())
    return sock


def answer(sock):
    """Its status and text."""
    with contextlib.closing(http.client.HTTPResponse(sock)) as response:
        response.begin()
        return response.status, response.read().decode()


def upgraded(sock):
    """`answer` reads ahead, and would swallow the first frames if they have come already."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = sock.recv(1)
        assert byte, head
        head += byte
    assert head.startswith(b"HTTP/1.1 101"), head
    return sock


def pour(sock, piece, most_bytes):
    """Answers how much it could send."""
    sent_bytes = 0
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while sent_bytes < most_bytes:
            sock.sendall(piece)
            sent_bytes += len(piece)
    return sent_bytes


def rest(sock):
    """All until the other end closes."""
    received = b""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while data := sock.recv(MIB):
            received += data
    return received


def frame_head(size_bytes):
    return b"\x81\xff" + size_bytes.to_bytes(8) + bytes(4)


def once_level(figure, what):
    """What `figure` gives, once it has given the same several times in a row."""
    seen = []
    wait_until(lambda: seen.append(figure()) or (seen[-1] and seen[-10:] == seen[-1:] * 10), what, 90)
    return seen[-1]


class Tunnels:
    """Makes a Puppet dial. Its files have no end, `yes` prints for ever, `sleep` reads nothing, and a shell echoes."""

    def __init__(self, puppet):
        self.secrets, self.sent_bytes, self.closed = [], 0, threading.Event()
        self._host = puppet.url.rpartition(":")[0]
        puppet.answers |= {"open-tunnel": self._dial, **MEASURES}
        puppet.answers["read-log"] = lambda _: {"text": "x" * MAX_LOG_BYTES, "cursor": None}

    def close(self):
        self.closed.set()

    def _dial(self, request):
        self.secrets.append(request["secret"])
        threading.Thread(target=self._serve, args=[request], daemon=True).start()

    def _serve(self, request):
        url, errand = f"{self._host}:{request['port']}{TUNNEL_PATH}", request["errand"]
        headers = {"Authorization": f"Bearer {request['secret']}"}
        with contextlib.suppress(ConnectionClosed), open_socket(url, additional_headers=headers, max_queue=1) as tunnel:
            tunnel.send('{"type": "ready"}')
            if errand.get("command") == ["sleep"]:
                self.closed.wait()
                return
            while errand.get("command") == ["yes"] or errand.get("script") == "yes":
                self._send(tunnel, bytes(CHUNK_BYTES))
            for frame in tunnel:
                if errand["type"] == "connect":
                    self._send(tunnel, b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npage")
                elif errand["type"] == "exec":
                    self._send(tunnel, frame)
                else:
                    size_bytes = msgspec.json.decode(frames.unpack(frame)[0]).get("size_bytes", 0)
                    self._send(tunnel, frames.pack(frames.Reply(facts=_FILE), bytes(size_bytes)))

    def _send(self, tunnel, data):
        tunnel.send(data)
        self.sent_bytes += len(data)
