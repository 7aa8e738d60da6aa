"""Values that fit a field's type and still tend to break things. Schemathesis makes few of them, and no surrogate."""

TEXTS = ["", " ", "\0", "\ud800", "a\nb", "%", "'\"\\", "../..", "{x}", "-1", "9" * 30, "٣²", "İß\U0001f600", "x" * 99]
TEXTS += ["[", "http://[", "a://b:99999", "a." * 49 + ".", "*/0 * 31 2 *", "Etc", "0001-01-01", "9999-12-31"]
TIMES = ["0001-01-01T00:00:00", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59", "9999-12-31T23:59:59-23:59"]
TIMES += ["1969-12-31T23:59:59Z", "2999-01-01T00:00:00Z"]
NUMBERS = [0, -1, 2**31, 2**63, 10**400, 1e308, 5e-324, float("nan"), float("inf"), True]


def awkward_values(schema, spec, sound=None):
    """For an object, `sound` with one field changed."""
    if "$ref" in schema:
        schema = spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if choices := schema.get("anyOf"):
        return [value for each in choices for value in awkward_values(each, spec, sound)]
    if "enum" in schema:
        return [*schema["enum"], None]
    match schema.get("type"):
        case "string":
            dates = ["0001-01-01", "9999-12-31", "2999-01-01"]
            return {"date-time": TIMES, "date": dates}.get(schema.get("format"), TEXTS)
        case "integer" | "number":
            return [*NUMBERS, *(schema[end] for end in ("minimum", "maximum") if end in schema)]
        case "boolean":
            return [True, False, None]
        case "array":
            return [[], *([item, item] for item in awkward_values(schema.get("items", {}), spec, sound and sound[0]))]
        case "object" if "properties" in schema:
            return [
                (sound or {}) | {name: value}
                for name, field in schema["properties"].items()
                for value in awkward_values(field, spec, (sound or {}).get(name))
            ]
        case "object":
            inner = schema.get("additionalProperties") or next(iter(schema.get("patternProperties", {}).values()), {})
            values = awkward_values(inner if isinstance(inner, dict) else {}, spec)
            return [*({"a": value} for value in values), *({key: values[-1]} for key in TEXTS)]
    return [None]
