"""Whatever the API takes, the client can send; and whatever the client can ask for, a command asks for."""

import ast
import functools
import importlib
import inspect
import pkgutil
import re
from operator import attrgetter
from pathlib import Path
from typing import Unpack, get_args, get_origin, get_type_hints

import click
import pytest

import gpuyard.cli
from gpuyard.client import Client, Settings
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
NO_FLAG = {
    "timeout_s": "a command waits until Ctrl+C, or under `timeout`",
    "idempotency_key": "for a program that repeats a request",
    "backups.make wait": "the shell's `&`",
    "bookings.change project": "a booking keeps its holder; the options are those of `create`",
    "bookings.change user": "as above",
    "sweeps.submit tasks": "a task file lists them",
    "sweeps.tasks states": "`tasks list --sweep --state`",
    "tasks.list name": "`--search` finds it, and `tasks show` takes it",
    "tasks.read_log after": "the cursor that `--follow` keeps",
    "tasks.search limit": "by default it is the hub's most",
    "terminals.run input": "`gpuyard exec` passes its standard input on",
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
def cli_functions():
    """Each with the attributes that it names, and what a `**` in it can hold.

    That is its own flags, or those of its file's commands where it is no command; and the keys that its file sets.
    """
    found = []
    for each in pkgutil.walk_packages(gpuyard.cli.__path__, "gpuyard.cli."):
        if each.name.endswith(".completion_names"):
            continue
        module = importlib.import_module(each.name)
        commands = {name: it for name, it in vars(module).items() if isinstance(it, click.Command)}
        file = ast.parse(Path(module.__file__).read_text())
        stores = (node for node in ast.walk(file) if isinstance(node, ast.Subscript) and type(node.ctx) is ast.Store)
        keys = {node.slice.value for node in stores if isinstance(node.slice, ast.Constant)}
        for function in file.body:
            own = commands.get(getattr(function, "name", None))
            flags = {param.name for command in ([own] if own else commands.values()) for param in command.params}
            attributes = {node.attr for node in ast.walk(function) if isinstance(node, ast.Attribute)}
            found.append((function, attributes, flags | keys))
    return found


def users_of(name):
    return [(function, flags) for function, attributes, flags in cli_functions() if {*name.split(".")} <= attributes]


def test_a_command_uses_each_method_or_makes_all_its_requests(asked):
    used = {name for name in asked if users_of(name)}
    reached = {route for name in used for route, _ in asked[name]}
    assert {"power.switch_many", "me"} < used
    assert {name for name, made in asked.items() if {route for route, _ in made} - reached} == NO_COMMAND.keys()


def parameters(method):
    """In order, each with whether it may be left out."""
    found = {}
    for name, each in inspect.signature(method).parameters.items():
        if get_origin(each.annotation) is Unpack:
            found |= dict.fromkeys(get_type_hints(get_args(each.annotation)[0]), True)
        else:
            found[name] = each.default is not each.empty
    return found


def passed(name, method):
    for function, flags in users_of(name):
        calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
        for call in calls:
            if getattr(call.func, "attr", None) == name.rpartition(".")[2]:
                yield from list(parameters(method))[: len(call.args)]
                yield from (keywords := {each.arg for each in call.keywords})
                if None in keywords:
                    yield from flags


def test_a_command_can_pass_each_keyword_of_a_method(asked):
    with Client.from_settings(Settings(url="http://127.0.0.1:8470")) as client:
        methods = {name: attrgetter(name)(client) for name in asked if name not in NO_COMMAND}
    given = {name: set(passed(name, method)) for name, method in methods.items()}
    lacking = set()
    for name, method in methods.items():
        # A method that no command uses is a short way to others of its part.
        part = name.rpartition(".")[0] + "."
        stand_ins = [name] if users_of(name) else [each for each in methods if each.startswith(part)]
        optional = {keyword for keyword, may_be_left_out in parameters(method).items() if may_be_left_out}
        for keyword in optional.difference(*(given[each] for each in stand_ins)):
            lacking.add(keyword if keyword in NO_FLAG else f"{name} {keyword}")
    assert sorted(lacking) == sorted(NO_FLAG)
