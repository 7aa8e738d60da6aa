"""People as a mail program lists them: addresses in a line, each with or without a name."""

import re

from gpuyard.hub.errors import Invalid
from gpuyard.hub.rosters.schemas import MAX_PEOPLE

_APART = r"\s,;\uff0c\uff1b\u3001"
_ADDRESS = rf'[^@<>"|{_APART}]++@[^@<>"|{_APART}]++'
# email.utils.getaddresses would part Outlook's unquoted `Family, Given <address>` at its comma.
_RECIPIENT = re.compile(
    rf'[{_APART}]*+(?:(?P<name>"[^"\n]*+" *+|[^"<>@;\n\t]*+)<(?P<named>{_ADDRESS})>|(?P<bare>{_ADDRESS}))[{_APART}]*+'
)


def recipient_rows(text: str) -> list[list[str]] | None:
    """None for any other text. Several lines of bare addresses are a table, which may give each person two."""
    found, at = list[re.Match[str]](), 0
    while at < len(text):
        if not (each := _RECIPIENT.match(text, at)):
            return None
        if len(found) > MAX_PEOPLE:
            raise Invalid("too-large", f"The list has more than {MAX_PEOPLE:,} addresses; split it.")
        found.append(each)
        at = each.end()
    if any(each["named"] for each in found):
        people = [[each["named"] or each["bare"], (each["name"] or "").strip("\"' ")] for each in found]
        return [["Email", "Full name"], *people]
    return [[each["bare"]] for each in found] if len(found) > 1 and "\n" not in text.strip() else None
