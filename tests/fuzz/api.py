"""Schemathesis on every route of a hub with simulated servers. It runs only `enclosed`, and prints JSON."""

import argparse
import json
import random
import re
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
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

PREFIX = "/api/v1"
TIMEOUT_S = 90
UNDONE_AT_ONCE = 6
# These take servers out of use, or change what all the others depend on.
_LATE = re.compile(r"(POST|PUT|PATCH|DELETE) /(servers|settings|images/delete)|.* /power-operations|POST /agents")


def generated(operation, options):
    """Schemathesis' cases: valid and invalid ones by chance, and with `boundaries` its coverage phase."""
    cases = []
    for mode, count in ((GenerationMode.POSITIVE, options.valid), (GenerationMode.NEGATIVE, options.invalid)):
        if count and (operation.body or operation.query):

            @seed(options.seed)
            @settings(
                max_examples=count,
                phases=[Phase.generate],
                database=None,
                deadline=None,
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(mode))
            def collect(case):
                cases.append(case)

            with suppress(Unsatisfiable):
                collect()
    if options.boundaries:
        config = operation.schema.config.generation
        every = operation.schema.iter_coverage_cases(
            operation, generation_modes=list(GenerationMode), generation_config=config
        )
        cases += [case for case in every if case.method.upper() == operation.method.upper()]
    return cases


class Run:
    def __init__(self, hub, stock, complaints, options):
        self.hub, self.stock, self.complaints, self.options = hub, stock, complaints, options
        self.spec = create_app().openapi()
        self.session = requests.Session()
        self.session.trust_env = False
        self.counts, self.faults, self.granted, self.refusals = Counter(), {}, Counter(), {}

    def try_route(self, operation):
        self.operation, self.route = operation, _route_of(operation)
        self.chance, self.made = random.Random(f"{self.options.seed} {self.route}"), []
        path = operation.path.removeprefix(PREFIX)
        before = ok(self.hub.admin.get(path)) if self.route.startswith("PATCH /settings/") else None
        self.stock.end_builds()
        self.send("sound", first := self.sound())
        for case in generated(operation, self.options):
            self.send_case(case)
        for part, change in self.awkward_changes(first):
            sound = self.sound()
            value = damaged(sound.file, self.chance) if part == "file" else (getattr(sound, part) or {}) | change
            self.send("awkward", replace(sound, **{part: value}))
        self.undo()
        self.stock.use_up()
        if before:
            ok(self.hub.admin.patch(path, json=before))

    def sound(self):
        return sound_request(self.route, self.stock)

    def send_case(self, case):
        """As it is but for the ids in its path; and as most are refused for some other field, also piece by piece."""
        sound, chance = self.sound(), self.chance
        if chance.random() < 0.9:
            case.path_parameters = dict(sound.path)
        try:
            arguments = case.as_transport_kwargs(self.hub.url)
            prepared = self.session.prepare_request(requests.Request(**arguments))
        except (ValueError, TypeError, requests.RequestException):  # a case that HTTP cannot carry
            return
        self.exchange("schemathesis", prepared, sound.token)
        for part in ("query", "body"):
            if isinstance(fields := getattr(case, part), dict) and fields:
                names = chance.sample(sorted(fields), min(len(fields), chance.choice([1, 2, 4])))
                change = {name: (chance.random() < 0.7 and self.stock.meaning(name)) or fields[name] for name in names}
                sound = self.sound()
                self.send("schemathesis", replace(sound, **{part: (getattr(sound, part) or {}) | change}))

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
        self.exchange(source, prepared, request.token)

    def exchange(self, source, prepared, token):
        assert prepared.url.startswith(f"{self.hub.url}/")
        prepared.headers["Authorization"] = f"Bearer {token}" if token else self.hub.admin.headers["Authorization"]
        self.counts[source] += 1
        failures = []
        try:
            answer = self.session.send(prepared, timeout=TIMEOUT_S, allow_redirects=False)
        except requests.RequestException as error:
            failures.append(f"No answer: {type(error).__name__}")
        else:
            if answer.status_code >= 500:
                self.session.close()  # the hub logs the cause and hangs up after it has answered
                self.hub.admin.get("/me")
                failures.append(f"Status {answer.status_code}")
            elif answer.ok:
                self.note_granted(answer)
            else:
                self.refusals.setdefault(self.route, answer.text[:300])
        if failures := failures + self.complaints.take():
            sent = f"{prepared.method} {prepared.url[:500]} {prepared.body!r:.1000}"
            self.faults.setdefault(
                (self.route, failures[-1].strip().splitlines()[-1][:50]), "\n".join([sent, *failures])
            )

    def note_granted(self, answer):
        self.granted[self.route] += 1
        if not self.route.startswith(("GET", "PATCH")):
            self.stock.use_up()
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
        run = Run(hub, Stock(hub, scratch / "sim" / "shared"), complaints, options)
        print(f"Ready: {time.process_time():.2f} s", file=sys.stderr)
        routes = [route for route in operations if re.search(options.only, route)]
        for route in sorted(routes, key=lambda route: (bool(_LATE.match(route)), "power" in route)):
            began_s, known = time.process_time(), len(run.faults)
            try:
                run.try_route(operations[route])
            except (AssertionError, httpx.TransportError) as error:
                run.faults[route] = f"{route} could not be given what it needs: {error!r:.1000}"
            print(f"{route}: {run.granted[route]} granted, {time.process_time() - began_s:.2f} s", file=sys.stderr)
            for fault in list(run.faults.values())[known:]:
                print(fault, file=sys.stderr)
        ok(hub.admin.get("/users"))  # or the run had locked itself out, and proved nothing
        assert sim.running, sim.output()
        faults = [*run.faults.values(), *complaints.take()]
        faults += [f"The simulator: {sim.output()[-3000:]}"] if "Traceback" in sim.output() else []
    never = {route: run.refusals.get(route) for route in routes if not run.granted[route]}
    return {
        "routes": len(routes),
        "requests": run.counts,
        "granted": run.granted.total(),
        "never_granted": never,
        "faults": faults,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for flag in ("seed", "valid", "invalid", "awkward", "files"):
        parser.add_argument(f"--{flag}", type=int, default=0)
    parser.add_argument("--boundaries", action="store_true")
    parser.add_argument("--only", default="")
    print(json.dumps(fuzz(parser.parse_args())))
