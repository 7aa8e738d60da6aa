"""From a node to the value that a key wants. A ValueError is about the node itself; a LineFault is about a part."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gpuyard.shared.commands import command_of, require_plain_marks
from gpuyard.task_file.errors import LineFault, shortened
from gpuyard.task_file.nodes import is_null, line_of

T = TypeVar("T")
SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CURLY = re.compile("[\u201c\u201e]([^\u201c\u201d]*)[\u201c\u201d]|\u2018(.*)\u2019", re.DOTALL)


class Entry(NamedTuple):
    line: int
    node: Node


def text(node: Node) -> str:
    if isinstance(node, ScalarNode):
        return str(node.value) if node.style else _plain(node.value)
    if isinstance(node, SequenceNode):
        raise ValueError("give one value, not a list.")
    if len(node.value) == 1 and getattr(node, "flow_style", False) and node.value[0][1].value == "":
        return f"{{{text(node.value[0][0])}}}"  # a sweep's {NAME}, which YAML reads as a mapping
    raise ValueError("give one value, not keys; put a value that holds a colon in quotes.")


def _plain(typed: str) -> str:
    if curly := _CURLY.fullmatch(typed):
        return curly[1] or curly[2] or ""
    if typed.startswith(("\u201c", "\u201e", "\u2018")):
        raise ValueError("it has curly quotes; type straight ones.")
    return typed.strip()


def parsed(parser: Callable[[str], T]) -> Callable[[Node], T]:
    return lambda node: parser(text(node))


def whole(node: Node) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,12}", typed := text(node).strip()):
        raise ValueError(f'give a whole number, not "{shortened(typed)}".')
    return int(typed)


def number(node: Node) -> float:
    if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]{1,9}", typed := text(node).strip()):
        raise ValueError(f'give a number such as 4 or 0.5, not "{shortened(typed)}".')
    return float(typed)


def switch(node: Node) -> bool:
    if (typed := text(node)).lower() not in SWITCH:
        raise ValueError(f'give true or false, not "{shortened(typed)}".')
    return SWITCH[typed.lower()]


def texts(node: Node) -> list[str]:
    """One value stands for a list of one."""
    if isinstance(node, SequenceNode):
        return [within("an item", Entry(line_of(item), item), text) for item in node.value]
    if "," in (typed := text(node)) and not getattr(node, "style", None):
        raise ValueError(f"write a list in brackets, as [{shortened(typed)}], or put one value in quotes.")
    return [typed]


def command(node: Node) -> list[str]:
    if not isinstance(node, SequenceNode):
        return command_of(text(node))
    words = texts(node)
    for word, item in zip(words, node.value, strict=True):
        if not getattr(item, "style", None):
            require_plain_marks(word)
    if words and " " in words[0] and "/" not in words[0].split()[0]:
        raise ValueError("a list has one word in each item; write lines of shell as text, after `command: |`.")
    return words


def variables(node: Node) -> dict[str, str]:
    if not isinstance(node, SequenceNode):
        return named(node, text)
    found: dict[str, str] = {}
    for pair, item in zip(texts(node), node.value, strict=True):
        name, equals, value = pair.partition("=")
        if not equals or name in found:
            raise LineFault(line_of(item), "env: write each variable once, as NAME=VALUE.")
        found[name] = value
    return found


def grid(node: Node) -> dict[str, list[str]]:
    def values(node: Node) -> list[str]:
        if is_null(node) or not (found := texts(node)):
            raise ValueError("give its values, such as [0.1, 0.01].")
        return found

    return named(node, values)


def tasks(node: Node) -> list[dict[str, str]]:
    if not isinstance(node, SequenceNode):
        raise ValueError("give a list with an item for each task, such as `- {lr: 0.1, seed: 1}`.")
    found = [within("a task", Entry(line_of(item), item), lambda task: named(task, text)) for item in node.value]
    for task, item in zip(found, node.value, strict=True):
        if odd := sorted(task.keys() ^ found[0].keys()):
            cause = f"this task and the first differ in {shortened(odd[0])}; every task needs the same parameters."
            raise LineFault(line_of(item), cause)
    return found


def named(node: Node, read: Callable[[Node], T]) -> dict[str, T]:
    return {name: within(name, entry, read) for name, entry in entries(node).items()}


def within(name: str, entry: Entry, read: Callable[[Node], T]) -> T:
    try:
        return read(entry.node)
    except ValueError as error:
        raise LineFault(entry.line, f"{shortened(name)}: {error}") from error


def entries(node: Node) -> dict[str, Entry]:
    """With those that `<<` merges in."""
    if not isinstance(node, MappingNode):
        raise ValueError("give keys with their values, as `NAME: value`, each on an indented line.")
    merged: dict[str, Entry] = {}
    own: dict[str, Entry] = {}
    for key, value in node.value:
        name = within("a key", Entry(line_of(key), key), text)
        if name == "<<":
            for other in value.value if isinstance(value, SequenceNode) else [value]:
                for other_name, entry in entries(other).items():
                    merged.setdefault(other_name, entry)
        elif name in own:
            raise LineFault(line_of(key), f"{shortened(name)} was given already, on line {own[name].line}.")
        else:
            own[name] = Entry(line_of(key), value)
    return merged | own
