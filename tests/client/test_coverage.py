"""Whatever the API takes, the client can send; and whatever the client can ask for, a command asks for."""

import ast
import functools
import re
from pathlib import Path

import pytest

import gpuyard.cli
from gpuyard.hub.app import create_app
from tests.client.rehearsal import NAME, rehearse

NO_METHOD = {
    "POST /agents": "an agent's own",
    "GET /sign-in/oidc": "a browser's own; a script uses a personal token",
    "POST /sign-in/oidc": "as above",
    "GET /calendar.ics": "for calendar programs; `calendar` has the same",
    "GET /metrics": "for Prometheus",
    "GET /alerts/summary": "the start of GET /alerts",
    "GET /servers/{}/bmc": "a part of GET /servers/{}/power",
}
NOT_SENT = {
    "download": "makes a browser save the answer",
    "GET /servers id": "for a page that draws only some rows",
    "GET /log/export after": "an export is whole",
    "POST /power-operations/preview when_drained": "the preview is the same",
    "POST /power-operations/preview stop_work": "as above",
}
NO_COMMAND = {
    "pools.manifest": "`gpuyard manifest pool` prints the same with no hub",
    "power.switch": "`gpuyard power` uses switch_many, for one server too",
}


def plain(method, path):
    """Every section of the settings goes through one method."""
    path = re.sub(r"\{\w+\}", "{}", path.removeprefix("/api/v1"))
    return f"{method.upper()} {re.sub('^/settings/(?!file).+', '/settings/{}', path)}"


@pytest.fixture(scope="module")
def routes():
    """Each with the names in its query and its body."""
    document, found = create_app().openapi(), {}

    def names(schema):
        if "$ref" in schema:
            return names(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        return {*schema.get("properties", ()), *(name for each in schema.get("anyOf", ()) for name in names(each))}

    for path, methods in document["paths"].items():
        for method, route in methods.items():
            query = {each["name"] for each in route.get("parameters", ()) if each["in"] == "query"}
            bodies = route.get("requestBody", {}).get("content", {}).values()
            found[plain(method, path)] = query.union(*(names(body["schema"]) for body in bodies))
    found["PATCH /settings/{}"] = set()  # the hub lists them, and `settings.set` takes any
    return found


def requests(folder, by_name):
    """By method of the client: the routes that it calls, each with what it sends."""
    calls = rehearse(folder, by_name)
    return {name: [(plain(method, path), sent) for method, path, sent in made] for name, made in calls.items()}


@pytest.fixture(scope="module")
def by_object(tmp_path_factory):
    return requests(tmp_path_factory.mktemp("rehearsal"), by_name=False)


@pytest.fixture(scope="module")
def by_name(tmp_path_factory):
    return requests(tmp_path_factory.mktemp("rehearsal"), by_name=True)


@pytest.fixture(scope="module")
def asked(by_object, by_name):
    return {name: by_object[name] + by_name[name] for name in by_object}


def test_every_route_has_a_method_and_no_method_calls_another(routes, asked):
    called = {route for made in asked.values() for route, _ in made}
    assert routes.keys() - called == NO_METHOD.keys()
    assert called - routes.keys() == set()


def test_every_field_of_a_request_can_be_sent(routes, asked):
    unsent = {route: set(names) for route, names in routes.items() if route not in NO_METHOD}
    for route, sent in (call for made in asked.values() for call in made):
        unsent[route] -= sent.keys()
    lacking = {name if name in NOT_SENT else f"{route} {name}" for route, names in unsent.items() for name in names}
    assert lacking == NOT_SENT.keys()


def test_a_name_leads_to_the_same_routes_as_its_object_and_is_never_sent_as_an_id(by_name, by_object):
    assert by_name["servers.rename"][0][0] == "GET /fleet" != by_object["servers.rename"][0][0]
    for name, made in by_object.items():
        reached = {route for route, _ in by_name[name]}
        found_in_a_list = {f"{route}/{{}}" for route in reached if route.startswith("GET")}
        assert {route for route, _ in made} <= reached | found_in_a_list, name
    sent = [(name, *field) for name, made in by_name.items() for _, fields in made for field in fields.items()]
    assert [(name, key) for name, key, value in sent if re.search(r"(^|_)ids?$", key) and NAME in str(value)] == []


@functools.cache
def attributes_by_function():
    sources = [path for path in Path(gpuyard.cli.__file__).parent.rglob("*.py") if path.stem != "completion_names"]
    functions = (node for path in sources for node in ast.parse(path.read_text()).body)
    return [{node.attr for node in ast.walk(each) if isinstance(node, ast.Attribute)} for each in functions]


def test_a_command_uses_each_method_or_makes_all_its_requests(asked):
    used = {name for name in asked if any({*name.split(".")} <= each for each in attributes_by_function())}
    reached = {route for name in used for route, _ in asked[name]}
    assert {"power.switch_many", "me"} < used
    assert {name for name, made in asked.items() if {route for route, _ in made} - reached} == NO_COMMAND.keys()
