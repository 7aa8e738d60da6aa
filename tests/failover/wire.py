"""The network between a hub and PostgreSQL, which a test can break at a chosen word."""

import contextlib
import socket
import threading

from sqlalchemy import make_url


class Wire:
    """`url` leads through it."""

    def __init__(self, stack, database):
        self._port = make_url(database).port
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = database.replace(f":{self._port}/", f":{listener.getsockname()[1]}/")
        self.is_open, self.is_silent, self.hides_pids = True, False, False
        self.has_cut = threading.Event()
        self._plan, self._ends = None, []
        stack.callback(self.cut)
        stack.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def cut_at(self, word, after, *, delivers, stays_cut=False):
        """Once, at `word` on the connection that has carried `after`. If it `delivers`, only the answer is lost."""
        self._plan = word, after, delivers, stays_cut

    def cut(self):
        _shut(*self._ends)

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                hub = listener.accept()[0]
                if self.is_open:
                    threading.Thread(target=self._carry, args=[hub], daemon=True).start()
                else:
                    hub.close()

    def _carry(self, hub):
        with hub, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as database:
            self._ends += [hub, database]
            for end in (hub, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._answer, args=[database, hub], daemon=True).start()
            armed = False
            while data := hub.recv(65536):
                if plan := self._plan:
                    word, after, delivers, stays_cut = plan
                    if (armed := armed or after in data) and word in data:
                        self._plan, self.is_open = None, not stays_cut
                        _shut(hub)
                        database.sendall(data * delivers)
                        database.shutdown(socket.SHUT_WR)
                        self.has_cut.set()
                        return
                if not self.is_silent:
                    database.sendall(data)
            _shut(database)

    def _answer(self, database, hub):
        with contextlib.suppress(OSError):
            while data := database.recv(65536):
                if self.hides_pids and (at := data.find(b"K\0\0\0\x0c")) >= 0:  # as a pooler does
                    data = data[: at + 5] + b"\x7f\0\0\1" + data[at + 9 :]
                if not self.is_silent:
                    hub.sendall(data)
        if not self.is_silent:
            _shut(hub)


def _shut(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
