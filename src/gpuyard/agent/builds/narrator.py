"""Tells a build in the words of the user's Dockerfile. Docker's own are those of the rewritten one."""

import re
from collections.abc import Callable, Sequence

_STEP = re.compile(r"Step (\d+)/\d+ : .*")
_LAST_WORDS = re.compile(r"Successfully (?:built|tagged) \S+\n")


class Narrator:
    def __init__(self, headings: Sequence[str | None], say: Callable[[str], None]) -> None:
        """`headings` are as `Recipe.headings` gives them."""
        self._headings, self._say = headings, say
        self._begun_count = 0
        self._hushed = False

    def hear(self, text: str) -> None:
        step = _STEP.match(text)
        if step and self._begun_count < len(self._headings) and step[1] == str(self._begun_count + 1):
            heading = self._headings[self._begun_count]
            self._begun_count, self._hushed = self._begun_count + 1, heading is None
            text = f"{heading}{text[step.end() :]}"
        if not (self._hushed or _LAST_WORDS.fullmatch(text)):
            self._say(text)
