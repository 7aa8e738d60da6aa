"""Schemathesis on every route of a hub with simulated servers. It runs only `enclosed`, and prints JSON.

Each route gets a sound request with real ids, and Schemathesis' cases from each caller. One who is let in also sends
pieces of those cases laid over the sound request, awkward values and damaged files.
"""

import argparse
import gc
import json
import random
import re
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

import httpx
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from gpuyard.hub.app import create_app
from tests.fuzz.awkward import TEXTS, awkward_values
from tests.fuzz.complaints import Complaints
from tests.fuzz.enclosure import require_enclosure
from tests.fuzz.files import damaged
from tests.fuzz.sound import sound_request
from tests.fuzz.stock import Stock
from tests.hub.harness import RunningHub, ok
from tests.lab import GPUYARD, Process
from tests.limits.wire import token_of

PREFIX = "/api/v1"
TIMEOUT_S = 90
UNDONE_AT_ONCE = 6
CALLERS = ("nobody", "member", "admin")  # the admin comes last, as it can spoil the most
# These take servers out of use, or change what all the others depend on.
_LATE = re.compile(r"(POST|PUT|PATCH|DELETE) /(servers|settings|images/delete)|.* /power-operations|POST /agents")


class Caller(NamedTuple):
    name: str
    token: str | None
    stock: Stock


def generated(operation, options):
    """Schemathesis' cases, each with its sort: valid and invalid ones by chance, and some of its coverage phase."""
    cases, has_fields = [], operation.body or operation.query  # with none, a first case is only the sound request
    takes_input = has_fields or operation.path_parameters
    for sort, mode in (("valid", GenerationMode.POSITIVE), ("invalid", GenerationMode.NEGATIVE)):
        if (count := getattr(options, sort)) and (takes_input or sort == "valid") and (has_fields or count > 1):
            cases += [(sort, case) for case in _drawn(operation.as_strategy(mode), count, options.seed)]
    if options.boundaries:
        config = operation.schema.config.generation
        every = operation.schema.iter_coverage_cases(
            operation, generation_modes=list(GenerationMode), generation_config=config
        )
        every = [("boundary", case) for case in every if case.method.upper() == operation.method.upper()]
        cases += random.Random(options.seed).sample(every, min(len(every), options.boundaries))
    return cases


def _drawn(strategy, count, seed_):
    cases = []

    @seed(seed_)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(case):
        cases.append(case)

    with suppress(Unsatisfiable):  # nothing is invalid where a route takes only a free text
        collect()
    return cases


class Run:
    def __init__(self, hub, callers, complaints, options):
        self.hub, self.callers, self.complaints, self.options = hub, callers, complaints, options
        self.spec = create_app().openapi()
        self.session = requests.Session()
        self.session.trust_env = False
        self.faults, self.refusals = {}, {}
        self.counts, self.granted = defaultdict(Counter), defaultdict(Counter)  # by caller, and then by sort; by route
        self.routes_with = Counter()  # by sort of case

    def try_route(self, operation):
        self.operation, self.route = operation, _route_of(operation)
        self.chance, self.made = random.Random(f"{self.options.seed} {self.route}"), []
        path, cases = operation.path.removeprefix(PREFIX), generated(operation, self.options)
        self.routes_with.update({sort for sort, _ in cases})
        before = ok(self.hub.admin.get(path)) if self.route.startswith("PATCH /settings/") else None
        for caller in self.callers:
            self.caller = caller
            self.try_as_caller(cases)
        if before:
            ok(self.hub.admin.patch(path, json=before))

    def try_as_caller(self, cases):
        self.caller.stock.end_builds()
        is_let_in = self.send("sound", first := self.sound()) not in (401, 403) or self.caller.name == "admin"
        for sort, case in cases:
            self.send_case(sort, case)
            if is_let_in:
                self.send_pieces(case)
        for part, change in self.awkward_changes(first) if is_let_in else ():
            sound = self.sound()
            value = damaged(sound.file, self.chance) if part == "file" else (getattr(sound, part) or {}) | change
            self.send("awkward", replace(sound, **{part: value}))
        self.undo()
        self.caller.stock.use_up()

    def sound(self):
        return sound_request(self.route, self.caller.stock)

    def send_case(self, sort, case):
        """As it is, but mostly with real ids in its path, or it would get no further than 404."""
        sound, own_path = self.sound(), case.path_parameters
        if self.chance.random() < (0.9 if case.query or self.operation.body else 0.2):
            case.path_parameters = dict(sound.path)
        try:
            arguments = case.as_transport_kwargs(self.hub.url)
            prepared = self.session.prepare_request(requests.Request(**arguments))
        except (ValueError, TypeError, requests.RequestException):  # a case that HTTP cannot carry
            return
        finally:
            case.path_parameters = own_path
        self.exchange(sort, prepared, sound.token)

    def send_pieces(self, case):
        """Most cases are refused for some other field, so a few of theirs are laid over a sound request."""
        chance, stock = self.chance, self.caller.stock
        for part in ("query", "body"):
            if isinstance(fields := getattr(case, part), dict) and fields:
                names = chance.sample(sorted(fields), min(len(fields), chance.choice([1, 2, 4])))
                change = {name: (chance.random() < 0.7 and stock.meaning(name)) or fields[name] for name in names}
                sound = self.sound()
                self.send("pieces", replace(sound, **{part: (getattr(sound, part) or {}) | change}))

    def awkward_changes(self, sound):
        described = self.spec["paths"][self.operation.path][self.operation.method.lower()]
        changes = [("file", None)] * self.options.files if sound.file else []
        others = [
            (each["in"], {each["name"]: value})
            for each in described.get("parameters", ())
            for value in (awkward_values(each["schema"], self.spec) if each["in"] == "query" else [*TEXTS, 2**63])
            if each["in"] in ("path", "query")
        ]
        if body := described.get("requestBody", {}).get("content", {}).get("application/json"):
            for whole in filter(None, awkward_values(body["schema"], self.spec, sound.body)):
                others.append(("body", {k: v for k, v in whole.items() if (k, v) not in (sound.body or {}).items()}))
        return changes + self.chance.sample(others, min(len(others), self.options.awkward))

    def send(self, source, request):
        path = self.operation.path.format_map(
            {name: quote(str(value), safe="", errors="surrogatepass") for name, value in request.path.items()}
        )
        query = urlencode({k: v for k, v in request.query.items() if v is not None}, True, errors="surrogatepass")
        content = {"files": {"file": ("file", request.file)}} if request.file is not None else {}
        if self.operation.body and not content:
            data = json.dumps(request.body or {}, default=repr)
            content = {"data": data, "headers": {"Content-Type": "application/json"}}
        prepared = requests.Request(self.operation.method, f"{self.hub.url}{path}?{query}", **content).prepare()
        return self.exchange(source, prepared, request.token)

    def exchange(self, source, prepared, token):
        assert prepared.url.startswith(f"{self.hub.url}/")
        prepared.headers.pop("Authorization", None)
        if self.caller.token:
            prepared.headers["Authorization"] = f"Bearer {token or self.caller.token}"
        self.counts[self.caller.name][source] += 1
        failures, status = [], None
        try:
            answer = self.session.send(prepared, timeout=TIMEOUT_S, allow_redirects=False)
        except requests.RequestException as error:
            failures.append(f"No answer: {type(error).__name__}")
        else:
            if (status := answer.status_code) >= 500:
                self.session.close()  # the hub logs the cause and hangs up after it has answered
                self.hub.admin.get("/me")
                failures.append(f"Status {answer.status_code}")
            elif answer.ok:
                self.note_granted(answer)
            elif self.caller.name == "admin":
                self.refusals.setdefault(self.route, answer.text[:300])
        if failures := failures + self.complaints.take():
            sent = f"As {self.caller.name}: {prepared.method} {prepared.url[:500]} {prepared.body!r:.1000}"
            self.faults.setdefault(
                (self.route, failures[-1].strip().splitlines()[-1][:50]), "\n".join([sent, *failures])
            )
        return status

    def note_granted(self, answer):
        self.granted[self.caller.name][self.route] += 1
        if not self.route.startswith(("GET", "PATCH")):
            self.caller.stock.use_up()
        if self.route.startswith("POST") and answer.content and (id := answer.json().get("id")):
            self.made.append(id)
            if len(self.made) >= UNDONE_AT_ONCE or self.route.endswith(("/own-images", "/save")):
                self.undo()

    def undo(self):
        """Or the hub's own limits would refuse the rest."""
        path = self.operation.path
        after = {"again": f"{PREFIX}/tasks", "start": f"{PREFIX}/containers", "save": f"{PREFIX}/own-images"}
        path = after.get(path.rpartition("/")[2], path)
        for id in self.made:
            if f"{path}/{{id}}/cancel" in self.spec["paths"]:
                self.hub.admin.post(f"{self.hub.url}{path}/{id}/cancel")
            if "delete" in self.spec["paths"].get(f"{path}/{{id}}", ()):
                self.hub.admin.delete(f"{self.hub.url}{path}/{id}")
        self.made.clear()


def _route_of(operation):
    return f"{operation.method.upper()} {operation.path.removeprefix(PREFIX)}"


def fuzz(options):
    require_enclosure()
    scratch = Path.cwd()
    with ExitStack() as stack:
        complaints, hub = stack.enter_context(Complaints()), stack.enter_context(closing(RunningHub(scratch / "hub")))
        token = ok(hub.admin.post("/join-tokens", json={"uses": 3}))["token"]
        command = [*GPUYARD, "sim", "--hub", hub.url, "--token", token, "--servers", 3, "--idle", "--data", "sim"]
        sim = stack.enter_context(Process(command, scratch / "sim.log"))
        schema = schemathesis.openapi.from_dict(create_app().openapi())
        operations = {_route_of(each.ok()): each.ok() for each in schema.get_all_operations()}
        sim.wait_until(lambda: [each["status"] for each in hub.servers()] == ["online"] * 3, "the servers", 90)
        ok(hub.admin.patch("/settings/builds", json={"images_per_user": 1000}))  # a cancelled one counts too
        clients, shared = {"admin": hub.admin, "member": hub.user("member1")}, scratch / "sim" / "shared"
        callers = {name: Caller(name, token_of(each), Stock(hub, shared, each)) for name, each in clients.items()}
        callers["nobody"] = Caller("nobody", None, callers["admin"].stock)
        run = Run(hub, [callers[name] for name in CALLERS if name in options.callers], complaints, options)
        print(f"Ready: {time.process_time():.2f} s", file=sys.stderr)
        routes = [route for route in operations if re.search(options.only, route)]
        for route in sorted(routes, key=lambda route: (bool(_LATE.match(route)), "power" in route)):
            began_s, known = time.process_time(), len(run.faults)
            try:
                run.try_route(operations[route])
            except (AssertionError, httpx.TransportError) as error:
                run.faults[route] = f"{route} could not be given what it needs: {error!r:.1000}"
            print(f"{route}: {time.process_time() - began_s:.2f} s", file=sys.stderr)
            for fault in list(run.faults.values())[known:]:
                print(fault, file=sys.stderr)
        for name, client in clients.items():  # or the run had locked itself out, and proved nothing
            assert ok(client.get("/me"))["user"]["role"] == name
        assert sim.running, sim.output()
        faults = [*run.faults.values(), *complaints.take()]
        faults += [f"The simulator: {sim.output()[-3000:]}"] if "Traceback" in sim.output() else []
    granted = sum(run.granted.values(), Counter())
    never = {route: run.refusals.get(route) for route in routes if not granted[route]}
    return {
        "routes": len(routes),
        "requests": run.counts,
        "routes_with": run.routes_with,
        "granted": {name: [len(each), each.total()] for name, each in run.granted.items()},
        "never_granted": never,
        "faults": faults,
    }


if __name__ == "__main__":
    gc.freeze()  # or a tenth of the run would go on searching what was imported for cycles
    gc.set_threshold(20_000, 20, 100)
    parser = argparse.ArgumentParser()
    for flag in ("seed", "valid", "invalid", "awkward", "files", "boundaries"):
        parser.add_argument(f"--{flag}", type=int, default=0)
    parser.add_argument("--callers", nargs="+", choices=CALLERS, default=CALLERS)
    parser.add_argument("--only", default="")
    print(json.dumps(fuzz(parser.parse_args())))
