"""From text to YAML nodes. They keep their lines, and their scalars as typed: `no`, `010` and `3.10` stay text."""

import re
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.resolver import BaseResolver

from gpuyard.task_file.errors import LineFault, shortened

MAX_DEPTH = 20
MAX_LINES = 500_000
MAX_VALUES = 250_000  # with every alias written out
MAX_CHARACTERS = 16_000_000  # the same

_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_QUOTE_IT = "put the value in quotes."
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep."
_HINTS = {
    "^```": "it is the fence of a Markdown block; delete it, and the one at the end.",
    r"^ *\t": "it is indented with a tab; YAML takes only spaces.",
    "\u00a0": "it has a no-break space; type a plain space.",
    "\uff1a": "it has a full-width colon; type a plain colon and a space.",
    r"^\s*[\w-]+:[^\s:]": "a key's colon needs a space after it.",
    r"^\s*[\w-]+\s*=": "write a key and its value as `key: value`.",
    r"[:-]\s+(?:[@`%]|\*\W|\*$)": f"YAML has its own use for a leading *, @, ` or %; {_QUOTE_IT}",
    r"(?:[:-]\s+|\[[^\"']*)\{\w+\}": f"YAML has its own use for braces; {_QUOTE_IT}",
    "[\u201c\u201d\u2018\u2019]": "it has curly quotes; type straight ones.",
    r"^\s*[\w-]+:\s+[^\"'\[{\s].*:(?:\s|$)": f"its value holds a colon; {_QUOTE_IT}",
    r"^\s*[\w-]+:\s+\"[^\"]*\\": "a backslash is special between double quotes; use single ones.",
}


class _Composer(Composer, BaseResolver):
    """Over libyaml's parser, which unlike PyYAML's own takes a tab after a colon or at the end of a line."""

    def __init__(self, text: str) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        parser: Any = yaml.CBaseLoader(text)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event
        self._depth = self._deepest = self._values = self._characters = 0
        self._sizes: dict[yaml.Node, tuple[int, int, int]] = {}  # the values, characters and levels of each anchor

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event, values, characters, deepest = self.peek_event(), self._values, self._characters, self._deepest
        line = event.start_mark.line + 1
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise LineFault(line, f"the file takes no tags, such as {shortened(event.tag)}; {_QUOTE_IT}")
        if self._depth >= MAX_DEPTH:
            raise LineFault(line, _TOO_DEEP)
        self._depth = self._deepest = self._depth + 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            self._characters += len(getattr(event, "value", ""))
            if event.anchor:
                self._sizes[node] = self._values - values, self._characters - characters, self._deepest - self._depth
        elif node in self._sizes:
            more_values, more_characters, levels = self._sizes[node]
            self._values, self._characters = values + more_values, characters + more_characters
            self._deepest = self._depth + levels
        else:
            raise LineFault(line, "an alias stands inside its own anchor.")
        self._deepest = max(self._deepest, deepest)
        if self._deepest > MAX_DEPTH:
            raise LineFault(line, _TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            most = f"{MAX_VALUES:,} values" if self._values > MAX_VALUES else f"{MAX_CHARACTERS:,} characters"
            raise LineFault(line, f"with its aliases written out, the file has more than {most}.")
        return node


def compose(text: str) -> yaml.Node | None:
    """None for a file with nothing in it."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise LineFault(MAX_LINES + 1, f"the file has more than {MAX_LINES:,} lines.")
    text = re.sub(r"\r+\n?", "\n", text)
    text = re.sub("(?m)^[ \u00a0\ufeff]+", lambda indent: indent[0].replace("\ufeff", "").replace("\u00a0", " "), text)
    text = re.sub(r"(?m)^[ \t]+$", "", text.removesuffix("\x1a"))
    if odd := _NOT_TEXT.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        raise LineFault(line, f"it holds the control character U+{ord(odd[0]):04X}; save the file as plain text.")
    composer, documents = _Composer(text), []
    try:
        while composer.check_node():
            if (node := composer.get_node()) and not is_null(node):
                documents.append(node)
            if len(documents) > 1:
                raise LineFault(line_of(documents[1]), "a second document begins; the file can hold only one.")
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text.split("\n")) from error
    return documents[0] if documents else None


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null", "Null", "NULL")


def hint_for(line: str) -> str | None:
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, line[:1000])), None)


def _explained(error: yaml.MarkedYAMLError, lines: list[str]) -> LineFault:
    """The parser often notices a line or more after the fault, so the place where it began to read is tried too."""
    at = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, and can meet its own limit first
        return LineFault(at + 1, _TOO_DEEP)
    began = error.context_mark.line if error.context_mark and "block" not in (error.context or "") else at
    for suspect in (began, at, at - 1 if "mapping values" in (error.problem or "") else at):
        if 0 <= suspect < len(lines) and (hint := hint_for(lines[suspect])):
            return LineFault(suspect + 1, hint)
    if "quoted scalar" in (error.context or "") or "flow" in (error.context or ""):
        return LineFault(
            began + 1, f"a quote or a bracket that opens here is not closed as it should be ({error.problem})."
        )
    return LineFault(began + 1, f"it is not valid YAML ({error.problem}); check its indentation, colon and quotes.")
