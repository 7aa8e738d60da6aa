"""Everyone reads the queue, and an admin everyone's work."""

import ast
import re
from pathlib import Path

import gpuyard

SOURCE = Path(gpuyard.__file__).parent


def parts_that_word_reasons():
    """In the hub, each function or constant that has to do with a `Wait`. The rest never knows who is reading."""
    for package in ("scheduler", "agent", "kube"):
        yield from (ast.parse(path.read_text()) for path in (SOURCE / package).rglob("*.py"))
    for text in (path.read_text() for path in (SOURCE / "hub").rglob("*.py")):
        for node in ast.walk(ast.parse(text)) if re.search(r"\bWait\b", text) else ():
            names = (getattr(each, "id", None) for each in ast.walk(node))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Assign) and "Wait" in names:
                yield node


def test_no_reason_takes_its_reader_for_the_owner():
    nodes = (node for part in parts_that_word_reasons() for node in ast.walk(part))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    assert "The owner's home is being made on another server." in texts
    quoted_from_nvidia = "driver on your system"
    assert [text for text in texts if re.search(r"(?i)\byou(rs?)?\b", text.replace(quoted_from_nvidia, ""))] == []
