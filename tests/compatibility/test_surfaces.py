"""The API, the protocol, the commands and the Python names only grow."""

import copy
import functools
from typing import Annotated, Literal

import click
import msgspec
import pytest
from fastapi import FastAPI, Query
from pydantic import Field, create_model

from tests.compatibility import breaks, surfaces
from tests.compatibility.stored import RELEASES, read

today = functools.cache(surfaces.today)


def test_nothing_that_a_release_had_is_gone_or_narrowed():
    assert RELEASES
    found = [
        f"{release.name}: {what}"
        for release in RELEASES
        for name, present in today().items()
        for what in getattr(breaks, name)(read(release, name), present)
    ]
    assert found == []


BODY = {"image": (str, ...), "gpus": (Annotated[int, Field(le=8)], 1), "kind": (Literal["a", "b"], "a")}
ANSWER = {"id": (str, ...), "state": (Literal["on", "off"], ...), "uuids": (list[str], ...)}


def api(body=None, answer=None, path="/tasks", status=201, limit=10, query="limit"):
    def model(name, fields, changes):
        return create_model(name, **{key: field for key, field in (fields | (changes or {})).items() if field})

    app = FastAPI()

    @app.post(path, status_code=status)
    def route(body: model("Body", BODY, body), count: int = Query(limit, alias=query)) -> model(
        "Answer", ANSWER, answer
    ): ...

    return app.openapi()


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"path": "/jobs"}, "POST /tasks is gone"),
        ({"status": 200}, "no longer answers 201"),
        ({"query": "count"}, "no longer takes limit"),
        ({"limit": ...}, "now needs limit"),
        ({"limit": 20}, "another default"),
        ({"body": {"gpus": None}}, "gpus is gone"),
        ({"body": {"pool": (str, ...)}}, "pool is now required"),
        ({"body": {"image": (int, ...)}}, "image is no longer string"),
        ({"body": {"gpus": (Annotated[int, Field(le=4)], 1)}}, "tighter maximum"),
        ({"body": {"image": (Annotated[str, Field(pattern="^a")], ...)}}, "tighter pattern"),
        ({"body": {"kind": (Literal["a", "c"], "a")}}, "lost the value b"),
        ({"answer": {"id": None}}, "id is gone"),
        ({"answer": {"id": (str, "")}}, "id can now be missing"),
        ({"answer": {"id": (str | None, ...)}}, "id can now be null"),
        ({"answer": {"uuids": (list[int], ...)}}, "uuids[] is no longer string"),
        ({"answer": {"state": (Literal["on", "down"], ...)}}, "lost the value off"),
        ({"body": {"pool": (str, ""), "gpus": (Annotated[float, Field(le=16)] | None, 1)}}, None),
        ({"answer": {"pool": (str, ...), "state": (Literal["on", "off", "asleep"], ...)}}, None),
    ],
)
def test_each_kind_of_break_of_the_api_is_caught_and_no_addition(changes, told):
    expect(breaks.openapi(api(), api(**changes)), told)


def expect(found, told):
    found = list(found)
    assert any(told in each for each in found) if told else found == [], found


@pytest.mark.parametrize(
    ("message", "change", "told"),
    [
        ("Hello", lambda hello: hello["required"].append("pool"), "pool is now required"),
        ("Order", lambda order: order["properties"].pop("want"), "want is gone"),
        ("Order", lambda order: order["properties"]["want"]["enum"].append("paused"), "they cannot read"),
        ("Order", lambda order: order["properties"].update(pool={"type": "string"}), None),
        ("WorkloadStatus", lambda status: status["properties"]["phase"]["enum"].append("paused"), None),
    ],
)
def test_each_kind_of_break_of_the_protocol_is_caught_and_no_addition(message, change, told):
    old = read(RELEASES[0], "protocol")
    change((new := copy.deepcopy(old))["components"]["schemas"][message])
    expect(breaks.protocol(old, new), told)


def cli(name="run", **changes):
    params = {
        "image": click.Argument(["image"]),
        "gpus": click.Option(["--gpus", "-g"], default=1),
        "kind": click.Option(["--kind"], type=click.Choice(["a", "b"])),
        "wait": click.Option(["--wait"], is_flag=True),
    }
    command = click.Command(name, params=list(filter(None, (params | changes).values())))
    return surfaces.commands(click.Group(commands=[command]))


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"name": "start"}, "gpuyard run is gone"),
        ({"image": None}, "no longer takes argument 1"),
        ({"more": click.Argument(["name"])}, "now needs argument 2"),
        ({"gpus": click.Option(["--gpus"], default=1)}, "no longer takes -g"),
        ({"gpus": click.Option(["--gpus", "-g"], default=2)}, "another default"),
        ({"kind": click.Option(["--kind"], type=click.Choice(["a"]))}, "fewer choices"),
        ({"wait": click.Option(["--wait"])}, "in another way"),
        ({"more": click.Option(["--pool"], required=True)}, "now needs --pool"),
        ({"more": click.Option(["--pool"]), "kind": click.Option(["--kind"], type=click.Choice("abc"))}, None),
    ],
)
def test_each_kind_of_break_of_a_command_is_caught_and_no_addition(changes, told):
    expect(breaks.cli(cli(), cli(**changes)), told)


@pytest.mark.parametrize(
    ("run", "told"),
    [
        (None, "another kind of thing"),
        (lambda command=None, image=None, *, gpus=1: None, "another order"),
        (lambda image, *, command=None, gpus=1: None, "no longer takes command"),
        (lambda image, command=None, *, count=1: None, "no longer takes gpus"),
        (lambda image, command, *, gpus=1: None, "now needs command"),
        (lambda image, command=None, *, gpus=1, pool: None, "now needs pool"),
        (lambda image, command=None, *, gpus=2: None, "another default"),
        (lambda image=None, command=None, gpus=1, *, pool=None: None, None),
    ],
)
def test_each_kind_of_break_of_a_function_is_caught_and_no_addition(run, told):
    old = surfaces.names_of("run", lambda image, command=None, *, gpus=1: None)
    expect(breaks.python(old, surfaces.names_of("run", run)), told)


def test_a_lost_field_or_base_class_or_metric_or_label_is_caught():
    def kinds(fields, base):
        task = msgspec.defstruct("Task", [(name, str, "") for name in fields])
        return surfaces.names_of("Task", task) | surfaces.names_of("Gone", type("Gone", (base,), {}))

    old = kinds(["id", "name"], KeyError)
    expect(breaks.python(old, kinds(["id"], KeyError)), "Task.name is gone")
    expect(breaks.python(old, kinds(["id", "name"], OSError)), "Gone is a KeyError is gone")
    expect(breaks.python(old, kinds(["id", "name", "pool"], KeyError)), None)

    text = '# TYPE gpu_watts gauge\ngpu_watts{server="a",gpu="1"} 3\n'
    for new, told in (
        (("_watts", "_power"), "is gone"),
        (("gpu=", "card="), "lost gpu="),
        (("gauge", "counter"), "gauge"),
    ):
        expect(breaks.metrics(surfaces.metrics(text), surfaces.metrics(text.replace(*new))), told)
    expect(breaks.metrics(surfaces.metrics(text), surfaces.metrics(text.replace("{", '{pool="b",'))), None)
