"""People as a mail program lists them: addresses, each with or without a name."""

import re

from gpuyard.hub.rosters.schemas import MAX_PEOPLE, RosterChoices

_APART = r"\s,;\uff0c\uff1b\u3001"
_ADDRESS = rf'[^@<>"|{_APART}]++@[^@<>"|{_APART}]++'
# email.utils.getaddresses would part Outlook's unquoted `Family, Given <address>` at its comma.
_NAME = r"""(?:"[^"\n]*+" *+|'[^'\n]*+' *+(?=<)|(?:\([^()\n]*+\)|, |[^"<>@(,;\n\t]++){0,50}+)"""
_RECIPIENT = re.compile(rf"[{_APART}]*+(?:(?P<name>{_NAME})<(?P<named>{_ADDRESS})>|(?P<bare>{_ADDRESS}))[{_APART}]*+")
_LABEL = re.compile(r"(?i)\s*(to|b?cc): ")


def recipient_rows(text: str, choices: RosterChoices) -> list[list[str]] | None:
    """Of all in one line, or one to a line. None for anything else, such as a table that gives each person two."""
    found, at = list[re.Match[str]](), label.end() if (label := _LABEL.match(text)) else 0
    while at < len(text):
        if len(found) == MAX_PEOPLE or not (each := _RECIPIENT.match(text, at)):
            return None
        found.append(each)
        at = each.end()
    lines = len(re.findall(r"\S[^\n]*", text))
    if any(each["named"] for each in found) and lines in (1, len(found)):
        return [["Email", "Full name"], *([_address(each), _name(each)] for each in found)]
    is_list = lines == 1 < len(found) and len(choices.columns or ()) < 2
    return [[_address(each)] for each in found] if is_list else None


def _address(recipient: re.Match[str]) -> str:
    return (recipient["named"] or recipient["bare"]).strip("'")


def _name(recipient: re.Match[str]) -> str:
    """Mail programs repeat the address in the name, or in its place."""
    return " ".join(word for word in (recipient["name"] or "").strip("\"' ").split() if "@" not in word)
