"""A webhook and a mail server, on loopback."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.lab import free_port

SECRET = "s3cret-path"


class Webhook:
    def __init__(self):
        self.messages, self.status, self.tries = [], 200, 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.tries += 1
                if hook.status == 200:
                    hook.messages.append(message)
                self.send_response(hook.status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/{SECRET}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    @property
    def titles(self):
        return [message["title"].removeprefix("gpuyard: ") for message in self.messages]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Mailbox:
    def __init__(self):
        self.mails, self.recipient, port = [], "ops@example.org", free_port()
        self.url = f"mailto://127.0.0.1:{port}?from=hub@example.org&to=ops@example.org"
        self._controller = Controller(self, "127.0.0.1", port, server_hostname="localhost", ready_timeout=30)
        self._controller.start()

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        assert envelope.rcpt_tos == [self.recipient]
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def close(self):
        self._controller.stop()
