"""False tickets, tunnel secrets, cookies and page ids, at the gateway. Its routes are not in the OpenAPI document."""

import http.client
import json
from contextlib import closing
from urllib.parse import quote_from_bytes, urlsplit

from gpuyard.gateway.pages.visits import COOKIE
from gpuyard.protocol.calls import TUNNEL_PATH
from tests.fuzz.awkward import TEXTS
from tests.hub.harness import ok
from tests.limits.test_gateway_rights import ENTER, GIVEN_BY, SOCKETS
from tests.limits.wire import UPGRADE, dial

AWKWARD = [*(text.encode(errors="surrogatepass") for text in TEXTS), b"\xff\xfe", b"%ff", b"%", b"%00", b"x" * 5000]


def false_ids(real, chance, count):
    """The awkward ones, and `count` that are nearly `real`."""
    ids, real = list(AWKWARD), real.encode()
    for _ in range(count):
        at, piece = chance.randrange(len(real)), chance.choice([chance.randbytes(2), chance.choice(AWKWARD)])
        ids.append(real[:at] + b"~" + piece + real[at + chance.choice([0, 1, 9]) :])  # no real one has a tilde
    return ids


def try_ids(capped, chance, count):
    """What went wrong, and the count of requests. Each must be refused, and the real ticket must outlast them."""
    main, ticket = capped.gateway_url, capped.ticket(capped.member, capped.own).rpartition("/")[2]
    entry = ok(capped.member.post(f"/containers/{capped.own}/ports/80/tickets"))["url"]
    pages, requests = entry.partition("/enter")[0], []
    for false in false_ids(ticket, chance, count):
        # A raw byte reaches a route as a lone surrogate, and an escaped one as a percent sign.
        for spelt in {quote_from_bytes(false, safe="").encode(), false.translate(None, b"\r\n ")}:
            for route in GIVEN_BY:
                path = route.split()[1].removesuffix("{ticket}").encode() + spelt
                requests.append((pages if route == ENTER else main, path, UPGRADE if route in SOCKETS else {}))
            requests += [(pages, b"/c/%s/80/" % spelt, {}), (pages, b"/c/%s/%s/" % (capped.own.encode(), spelt), {})]
        text = false.translate(None, b"\r\n").decode("latin-1")
        requests.append((main, TUNNEL_PATH.encode(), UPGRADE | {"Authorization": f"Bearer {text}"}))
        requests.append((pages, f"/c/{capped.own}/80/".encode(), {"Cookie": f"{COOKIE}={text}"}))
        requests.append((pages, b"/stray", {"Referer": f"{pages}/{text}"}))
    faults = {f"{said} at {each[1][:8]}": each for each in requests if (said := _unless_refused(*each))}
    if _unless_refused(main, f"/tickets/{ticket}".encode(), UPGRADE) != "ready":
        faults["The real ticket no longer works"] = None
    return [f"{said}: {request!r:.300}" for said, request in faults.items()], len(requests)


def _unless_refused(base, path, headers):
    """What the gateway said instead."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in {"Host": urlsplit(base).netloc, **headers}.items())
    with dial(base) as sock, closing(http.client.HTTPResponse(sock)) as answer:
        sock.sendall(b"GET %s HTTP/1.1\r\n%s\r\n" % (path, lines.encode("latin-1")))
        try:
            answer.begin()
            if answer.status != 101:
                return None if 400 <= answer.status < 500 or answer.status == 307 else f"Status {answer.status}"
            size_bytes = answer.fp.read(2)[1]
            note = json.loads(answer.fp.read(int.from_bytes(answer.fp.read(2)) if size_bytes == 126 else size_bytes))
        except (OSError, IndexError, ValueError) as error:
            return f"No answer ({type(error).__name__})"
    return None if note.get("problem", {}).get("code") == "bad-ticket" else note["type"]
