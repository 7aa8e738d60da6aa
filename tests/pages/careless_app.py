"""Runs in a container: a web app that trusts every origin, so that only the gateway protects it."""

import asyncio
import hashlib

from tornado import web, websocket

SEEN = []


@web.stream_request_body
class Anything(web.RequestHandler):
    """Answers what it got. Each `h=Name: value` in the query becomes a header of the answer."""

    def prepare(self):
        self.digest = hashlib.sha256()
        SEEN.append(f"{self.request.method} {self.request.uri}")

    def data_received(self, chunk):
        self.digest.update(chunk)

    def get(self):
        self.set_header("Access-Control-Allow-Origin", self.request.headers.get("Origin", "*"))
        self.set_header("Access-Control-Allow-Credentials", "true")
        self.set_status(int(self.get_argument("status", "200")))
        for header in self.get_arguments("h"):
            self.add_header(*header.split(": ", 1))
        if self.request.path.endswith(".js"):
            self.set_header("Content-Type", "text/javascript")
            self.write("window.secret = 'the secret'")
        elif self.request.path.endswith(".html"):
            self.write(
                "<link rel=icon href=data:,><h1>the secret</h1><script>parent.postMessage('shown', '*')</script>"
            )
        else:
            peer = self.request.connection.context.address
            got = {"uri": self.request.uri, "headers": dict(self.request.headers), "sha256": self.digest.hexdigest()}
            self.write(got | {"peer_port": peer[1], "seen": SEEN})

    post = put = get


class Endless(web.RequestHandler):
    sent_mib = 0

    async def get(self):
        while True:
            self.write(bytes(2**20))
            await self.flush()
            Endless.sent_mib += 1


class Sent(web.RequestHandler):
    def get(self):
        self.write(str(Endless.sent_mib))


class Cut(web.RequestHandler):
    async def get(self):
        self.write("half")
        await self.flush()
        self.request.connection.close()


class Echo(websocket.WebSocketHandler):
    def check_origin(self, origin):
        SEEN.append(f"WEBSOCKET {self.request.uri}")
        return True

    def select_subprotocol(self, offered):
        return offered[-1] if offered else None

    def on_message(self, message):
        self.write_message(message, binary=isinstance(message, bytes))


async def main():
    routes = [("/socket", Echo), ("/endless", Endless), ("/sent", Sent), ("/cut", Cut), (".*", Anything)]
    for port in (8000, 8001):
        web.Application(routes, log_function=lambda _: None).listen(port, "127.0.0.1")
    await asyncio.Event().wait()


asyncio.run(main())
