"""A command that was written as shell text: in a form, in a task file, or as one word of a command line."""

import re
import shlex

MAX_LENGTH = 131_072  # Linux takes no longer argument
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_LITERAL = re.compile(r"""'[^']*'|"(?:[^"\\$`]|\\[^$`])*"|\\.""", re.DOTALL)
_FOR_A_SHELL = re.compile(r"[|&;<>()$`*?\[~#\n]|^\w+=|^(?:cd|exec|exit|export|source|\.)(?:\s|$)")
_TYPOGRAPHY = {
    r"(?:^|[\s=])[\u201c\u201d\u201e\u2018\u2019]": "a curly quote, which a shell takes for a letter; type \" or '.",
    r"(?:^|\s)[\u2013\u2014]-?[A-Za-z]": "a long dash before an option; type - or --.",
    "\u00a0": "a no-break space, which a shell takes for a letter; type a plain space.",
}


def command_of(text: str) -> list[str]:
    """Plain words run with no shell between, so that they get the signal to stop and the image needs no shell."""
    text = text.strip()
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it has over {MAX_LENGTH:,} characters; put it in a script.")
    require_plain_marks(_QUOTED.sub("x", text))
    joined = text.replace("\\\n", "")
    if "\n" in joined:
        return ["sh", "-ec", text]
    if _FOR_A_SHELL.search(_LITERAL.sub("x", joined)):
        return ["sh", "-c", text]
    try:
        return shlex.split(joined)
    except ValueError as error:
        raise ValueError("it has a quote that is never closed, or ends in a backslash.") from error


def require_plain_marks(text: str) -> None:
    """A word processor or a web page changes them unseen, and the task would fail only after its wait."""
    for pattern, cause in _TYPOGRAPHY.items():
        if re.search(pattern, text):
            raise ValueError(f"it has {cause}")
