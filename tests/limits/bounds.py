"""Finds the values of requests that the OpenAPI document does not bound."""

_OF_A_FIXED_FORM = ("date", "date-time", "time")
_UPPER = {"string": "maxLength", "array": "maxItems", "object": "maxProperties"}


def unbounded(document):
    """Each as `where: what it lacks`."""
    schemas, seen = document["components"]["schemas"], set()

    def walk(schema, where):
        if name := schema.get("$ref", "").rpartition("/")[2]:
            if name not in seen:
                seen.add(name)
                yield from walk(schemas[name], name)
        elif choices := schema.get("anyOf") or schema.get("oneOf"):
            beside = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
            for choice in choices:
                yield from walk(beside | choice, where)
        elif "enum" not in schema and "const" not in schema:
            yield from (f"{where}: {lack}" for lack in _lacks(schema))
            for inner, label in _parts(schema):
                yield from walk(inner, where + label)

    for path, methods in document["paths"].items():
        for method, route in methods.items():
            for parameter in route.get("parameters", ()):
                yield from walk(parameter["schema"], f"{method} {path} {parameter['name']}")
            for content in route.get("requestBody", {}).get("content", {}).values():
                yield from walk(content["schema"], f"{method} {path} body")


def _lacks(schema):
    kind = schema.get("type")
    if kind in ("integer", "number"):
        yield from (end for end in ("minimum", "maximum") if not {end, f"exclusive{end.title()}"} & set(schema))
    elif "properties" in schema:
        yield from ["a refusal of other fields"] * (schema.get("additionalProperties") is not False)
    elif kind is None:
        yield "a type"
    elif kind in _UPPER and _UPPER[kind] not in schema and schema.get("format") not in _OF_A_FIXED_FORM:
        yield _UPPER[kind]


def _parts(schema):
    yield from ((inner, f".{name}") for name, inner in schema.get("properties", {}).items())
    yield from ((inner, "[]") for inner in schema.get("prefixItems", ()))
    if schema.get("type") == "array" and "prefixItems" not in schema:
        yield schema.get("items", {}), "[]"
    if schema.get("type") == "object" and "properties" not in schema:
        names = schema.get("propertyNames", {})
        yield names if "$ref" in names else {"type": "string", **names}, "{key}"
        for inner in schema.get("patternProperties", {}).values() or [schema.get("additionalProperties")]:
            yield inner if isinstance(inner, dict) else {}, "{}"
