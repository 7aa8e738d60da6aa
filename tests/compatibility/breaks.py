"""For each surface: what a program that was written against `old` can no longer do. An addition is none of that."""

from tests.compatibility.schemas import Comparison

BY_POSITION, VARIADIC = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"), ("VAR_POSITIONAL", "VAR_KEYWORD")


def openapi(old, new):
    taken, given = Comparison(old, new, taken=True), Comparison(old, new, taken=False)
    for path, operations in old["paths"].items():
        for verb, was in operations.items():
            where = f"{verb.upper()} {path}"
            if (now := new["paths"].get(path, {}).get(verb)) is None:
                yield f"{where} is gone"
                continue
            if now.get("security") and not was.get("security"):
                yield f"{where} now needs a token"
            inputs, old_inputs = _inputs(now), _inputs(was)
            for name, each in old_inputs.items():
                if name in inputs:
                    yield from taken.breaks(each["schema"], inputs[name]["schema"], f"{where} {name}")
                else:
                    yield f"{where} no longer takes {name}"
            needed = [name for name in inputs if inputs[name].get("required")]
            yield from (f"{where} now needs {name}" for name in needed if not old_inputs.get(name, {}).get("required"))
            answers = _answers(now)
            for name, schema in _answers(was).items():
                if name in answers:
                    yield from given.breaks(schema, answers[name], f"{where} {name}")
                else:
                    yield f"{where} no longer answers {name}"


def _inputs(operation):
    body = operation.get("requestBody", {})
    bodies = {kind: each | {"required": body.get("required")} for kind, each in body.get("content", {}).items()}
    return {each["name"]: each for each in operation.get("parameters", ())} | bodies


def _answers(operation):
    contents = {status: answer.get("content") or {"": {}} for status, answer in operation["responses"].items()}
    return {
        f"{status} {kind}".strip(): each.get("schema", _ANYTHING)
        for status, content in contents.items()
        for kind, each in content.items()
    }


_ANYTHING = {}


def protocol(old, new):
    taken, given = Comparison(old, new, taken=True), Comparison(old, new, taken=False, closed=True)
    for name, was in old["messages"].items():
        if name in new["messages"]:
            yield from (given if name.endswith("to agents") else taken).breaks(was, new["messages"][name], name)
        else:
            yield f"{name} is gone"


def cli(old, new):
    for path, was in old.items():
        if (now := new.get(path)) is None:
            yield f"{path} is gone"
            continue
        before, after = (
            each["flags"] | {f"argument {place}": facts for place, facts in enumerate(each["arguments"], 1)}
            for each in (was, now)
        )
        for name, facts in after.items():
            if facts["required"] and not before.get(name, {}).get("required"):
                yield f"{path} now needs {name}"
        for name, facts in before.items():
            if (present := after.get(name)) is None:
                yield f"{path} no longer takes {name}"
            elif facts.get("switch") != present.get("switch") or facts["many"] > present["many"]:
                yield f"{path} takes {name} in another way"
            elif present["choices"] and not (facts["choices"] and set(facts["choices"]) <= set(present["choices"])):
                yield f"{path} {name} has fewer choices"
            elif facts["default"] != present["default"]:
                yield f"{path} {name} has another default"


def python(old, new):
    for name, was in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif (was is None) != (new[name] is None):
            yield f"{name} is another kind of thing"
        elif was is not None:
            yield from _of_call(name, was, new[name])


def _of_call(name, was, now):
    before, after = ({each[0]: each for each in parameters} for parameters in (was, now))
    old_order, order = ([each[0] for each in parameters if each[1] in BY_POSITION] for parameters in (was, now))
    if order[: len(old_order)] != old_order:
        yield f"{name} takes its arguments in another order"
    for parameter, (_, kind, default) in after.items():
        if default is None and kind not in VARIADIC and (parameter not in before or before[parameter][2] is not None):
            yield f"{name} now needs {parameter}"
    for parameter, (_, kind, default) in before.items():
        if parameter not in after or (after[parameter][1] != kind and after[parameter][1] != "POSITIONAL_OR_KEYWORD"):
            yield f"{name} no longer takes {parameter}"
        elif default is not None and after[parameter][2] not in (None, default):
            yield f"{name} has another default for {parameter}"


def metrics(old, new):
    for name, facts in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        lost = set(facts) - {"unsampled", *new[name]}
        if "unsampled" in new[name]:  # as while no GPU is throttled, and then no label shows
            lost = {fact for fact in lost if not fact.endswith("=")}
        yield from (f"{name} has lost {fact}" for fact in sorted(lost))
