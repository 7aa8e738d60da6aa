"""What was asked of the hub, and what it answered."""

import time
from collections import Counter
from dataclasses import dataclass, field

import httpx

from tests.crashes.site import UNTIL_STOPPED
from tests.lab import BUSYBOX

DISK_FULL = 507
_PADDING = "." * 500


@dataclass
class Asked:
    kind: str  # container or task
    body: dict
    at_s: float = field(default_factory=time.time)
    id: str | None = None
    refused: bool = False
    accepted: Counter = field(default_factory=Counter)  # by verb
    unanswered: Counter = field(default_factory=Counter)
    may_want: set = field(default_factory=lambda: {"create"})  # the last verb accepted, and those unanswered since
    lines: int = 0
    exit_code: int = 0

    @property
    def name(self):
        return self.body["name"]

    @property
    def path(self):
        return f"/{self.kind}s/{self.id}"

    def whole_log(self):
        """But for the last line, which says whether its output could be written."""
        return "began\n" + "".join(f"{number}{_PADDING}\n" for number in range(1, self.lines + 1))


class Work:
    def __init__(self, site):
        self._site = site
        self.asked = []
        self.statuses = Counter()
        self.unclear = []

    def container(self, **fields):
        return self._create("container", {"command": UNTIL_STOPPED, "wait": True, "home": False, **fields})

    def task(self, lines, exit_code, pause="until [ -e /tmp/go ]; do sleep 0.1; done", **fields):
        script = f"echo began; {pause}; seq {lines} | sed 's/$/{_PADDING}/'; "
        script += f"{{ echo result >$GPUYARD_OUTPUT/result; }} 2>/dev/null && echo saved; exit {exit_code}"
        return self._create("task", {"command": ["sh", "-c", script], **fields}, lines=lines, exit_code=exit_code)

    def ask(self, asked, verb):
        """To stop, start, delete or cancel. Answers the response, or None."""
        if verb == "delete":
            answer = self._send("DELETE", asked.path)
        else:
            answer = self._send("POST", f"{asked.path}/{verb}", json={"wait": True} if verb == "start" else None)
        if answer is None:
            asked.unanswered[verb] += 1
            asked.may_want.add(verb)
        elif answer.is_success:
            asked.accepted[verb] += 1
            asked.may_want = {verb}
        return answer

    def repeat_unanswered(self):
        """As the client does, with the same key. Answers whether all have an answer now."""
        return all(self._submit(each) for each in self.asked if not (each.id or each.refused))

    def accepted(self, kind):
        return [each for each in self.asked if each.id and each.kind == kind]

    def _create(self, kind, body, **facts):
        self.asked.append(Asked(kind, {"name": f"{kind}-{len(self.asked)}", "image": BUSYBOX, **body}, **facts))
        self._submit(self.asked[-1])
        return self.asked[-1]

    def _submit(self, asked):
        answer = self._send("POST", f"/{asked.kind}s", json=asked.body, headers={"Idempotency-Key": asked.name})
        if answer is not None and answer.is_success:
            asked.id, asked.accepted["create"] = answer.json()["id"], 1
        elif answer is not None:
            asked.refused = True
        return answer is not None

    def _send(self, method, path, **options):
        try:
            answer = self._site.api.request(method, path, **options)
        except httpx.TransportError:
            self.statuses[None] += 1
            return None
        self.statuses[answer.status_code] += 1
        if answer.is_server_error and answer.status_code != DISK_FULL:
            self.unclear.append(f"{method} {path}: {answer.text}")
        return answer
