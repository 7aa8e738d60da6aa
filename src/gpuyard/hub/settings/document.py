"""Reads the settings file into values that remember their lines."""

import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gpuyard.hub.api.problems import sentence_for
from gpuyard.hub.errors import Invalid, Refusal
from gpuyard.shared.decoding import as_text
from gpuyard.task_file.errors import LineFault, shortened
from gpuyard.task_file.nodes import compose, hint_for, is_null, line_of

_SECRETS = ("password", "secret", "url", "token")


@dataclass(frozen=True)
class Part:
    node: Node
    line: int  # of its key, where it has one

    @property
    def value(self) -> Any:
        """A scalar stays text until its field reads it, so that the ID 007 and the name `no` survive."""
        if isinstance(self.node, ScalarNode):
            return None if is_null(self.node) else self.node.value
        if isinstance(self.node, SequenceNode):
            return [item.value for item in self.items()]
        return {key: part.value for key, part in self.fields().items()}

    def items(self) -> list["Part"]:
        if not isinstance(self.node, SequenceNode) and not is_null(self.node):
            raise self.mistake("A list belongs here, with a dash before each entry.")
        return [Part(node, line_of(node)) for node in self.node.value] if not is_null(self.node) else []

    def fields(self, known: Collection[str] | None = None) -> dict[str, "Part"]:
        if is_null(self.node):
            return {}
        if not isinstance(self.node, MappingNode):
            hint = isinstance(self.node, ScalarNode) and hint_for(self.node.value)
            raise Part(self.node, line_of(self.node)).mistake(
                _as_sentence(hint or "Keys belong here, each as `key: value`.")
            )
        found: dict[str, Part] = {}
        for key, node in self.node.value:
            part, name = Part(node, line_of(key)), key.value
            if not isinstance(name, str):
                raise part.mistake("A key must be a plain word.")
            if name in found:
                raise part.mistake(f"The key {shortened(name)} was given already, on line {found[name].line}.")
            if known is not None and name not in known:
                raise part.mistake(_unknown(name, known))
            found[name] = part
        return found

    def mistake(self, cause: str) -> Invalid:
        return _mistake(self.line, cause)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """A refusal within names this part's line, or that of the field at fault."""
        try:
            yield
        except ValidationError as error:
            first = error.errors()[0]
            raise self._at(first["loc"]).mistake(sentence_for({**first, "loc": ("body", *first["loc"])})) from error
        except Refusal as refusal:
            raise type(refusal)(refusal.code, str(self.mistake(str(refusal)))) from refusal

    def _at(self, path: tuple[int | str, ...]) -> "Part":
        within: dict[Any, Part] = {}
        if isinstance(self.node, SequenceNode):
            within = dict(enumerate(self.items()))
        elif isinstance(self.node, MappingNode):
            within = self.fields()
        return within[path[0]]._at(path[1:]) if path and path[0] in within else self


def read_document(content: bytes) -> Part:
    if (text := as_text(content)) is None:
        raise Invalid("bad-settings-file", "The file is not text; save it as UTF-8.")
    try:
        root = compose(text)
    except LineFault as fault:
        raise _mistake(fault.line, _as_sentence(str(fault))) from fault
    if root is None:
        raise Invalid("bad-settings-file", "The file is empty; start from an export.")
    return Part(root, line_of(root))


def _mistake(line: int, cause: str) -> Invalid:
    return Invalid("bad-settings-file", f"Line {line}: {cause}")


def _as_sentence(clause: str) -> str:
    return clause[0].upper() + clause[1:]


def _unknown(name: str, known: Collection[str]) -> str:
    if name.endswith(_SECRETS):
        return f"The file takes no secrets; delete {shortened(name)}, and type it under Settings afterwards."
    nearest = difflib.get_close_matches(name.lower()[:100], known, n=1)
    advice = f'the nearest is "{nearest[0]}"' if nearest else f"there are: {', '.join(known)}"
    return f'There is no key "{shortened(name)}" here; {advice}.'
