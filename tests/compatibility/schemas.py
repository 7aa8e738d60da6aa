"""Whether a JSON Schema still does for those who were written against an earlier one."""

import math

UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")


class Comparison:
    """Of what is taken from them, or else of what is given to them. `closed`: they fail on a value that is new."""

    def __init__(self, old_document, new_document, *, taken, closed=False):
        self._documents, self._taken, self._closed = (old_document, new_document), taken, closed
        self._seen = set()

    def breaks(self, old, new, where):
        if (pair := (id(old), id(new))) in self._seen:  # a model is used in many places, and may hold itself
            return
        self._seen.add(pair)
        if self._taken and "default" in old and old["default"] != new.get("default", old["default"]):
            yield f"{where} has another default"
        olds, news = (_forms(schema, document) for schema, document in zip((old, new), self._documents, strict=True))
        if "any" in (news if self._taken else olds):
            return
        for kind, form in olds.items():
            if present := news.get(kind) or (self._taken and kind == "integer" and news.get("number")):
                yield from self._of_form(form, present, where)
            elif self._taken or kind != "null":
                yield f"{where} is no longer {kind}"
        for kind in () if self._taken else news.keys() - olds.keys():
            if not kind.startswith("the message"):
                yield f"{where} can now be {kind}"

    def _of_form(self, old, new, where):
        if (pair := (id(old), id(new), "form")) in self._seen:
            return
        self._seen.add(pair)
        yield from self._of_values(_values(old), _values(new), where)
        if self._taken:
            tighter = [key for key in UPPER if new.get(key, math.inf) < old.get(key, math.inf)]
            tighter += [key for key in LOWER if new.get(key, -math.inf) > old.get(key, -math.inf)]
            tighter += ["pattern"] * (new.get("pattern") not in (None, old.get("pattern")))
            yield from (f"{where} has a tighter {key}" for key in tighter)
        old_required, new_required = set(old.get("required", ())), set(new.get("required", ()))
        for name, field in old.get("properties", {}).items():
            if name not in new.get("properties", {}):
                yield f"{where}.{name} is gone"
                continue
            if not self._taken and name in old_required - new_required:
                yield f"{where}.{name} can now be missing"
            yield from self.breaks(field, new["properties"][name], f"{where}.{name}")
        if self._taken:
            yield from (f"{where}.{name} is now required" for name in sorted(new_required - old_required))
        for key in ("items", "additionalProperties"):
            if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
                yield from self.breaks(old[key], new[key], f"{where}[]")

    def _of_values(self, old, new, where):
        if new is not None and old is None and self._taken:
            yield f"{where} now takes only some values"
        if old is not None and new is not None:
            yield from (f"{where} has lost the value {value}" for value in old if value not in new)
        if self._closed and old is not None and (new is None or any(value not in old for value in new)):
            yield f"{where} has a value that they cannot read"


def _values(form):
    return [form["const"]] if "const" in form else form.get("enum")


def _forms(schema, document):
    """The alternatives, by kind."""
    if "$ref" in schema:
        return _forms(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document)
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return {kind: form for each in alternatives for kind, form in _forms(each, document).items()}
    tag = _values(schema.get("properties", {}).get("type", {}))
    if tag and len(tag) == 1:
        return {f"the message {tag[0]}": schema}
    return {schema.get("type") or ("string" if _values(schema) else "any"): schema}
