"""The terms under which an entry is found: the words of its text, and a tag for each value that a filter can name."""

import re
import unicodedata
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from gpuyard.hub.auth.rights import SYSTEM

LONGEST_WORD = 64
# One starts after each mark, so that "failed" finds "task.failed", and at each character of scripts with no spaces.
_WORDS = re.compile(
    rf"(?:(?<![^\W_])|(?=[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])|(?<=[\u3040-\u30ff\u3400-\u9fff]))"
    rf"(?=([^\W_](?:\S{{0,{LONGEST_WORD - 2}}}[^\W_])?))"
)
_HEAD = re.compile(r"[^\W_]{1,12}")
_SHORTEST_BEGINNING_BYTES = 3
_PLAIN = dict.fromkeys([*range(32), 127, *b"\"'"], " ") | dict.fromkeys(range(0x300, 0x370), "")  # no accents
USER, ABOUT, ACTION, OUTCOME, SOURCE = "=p", "=t", "=k", "=o", "=s"  # no word starts so, and no text can forge a tag


@lru_cache(maxsize=4096)
def tag(filter: str, value: str | None) -> str:
    return filter + quote(value, safe="") if value else ""


def words_asked(search: str) -> list[str]:
    found = (_WORDS.search(part) for part in _folded(search).split())
    return list(dict.fromkeys(word[1] for word in found if word))


def is_listed(word: str) -> bool:
    """Whether it is a term of each entry in which it begins a word. To look for terms that begin so is slow."""
    return _HEAD.fullmatch(word) is not None


def terms_of(entry: Any) -> str:
    """With a space between them."""
    return " ".join(
        [
            *map(_words, (entry.actor, entry.action, entry.target, entry.detail, entry.address)),
            tag(USER, entry.actor_id),
            tag(USER, entry.owner_id),
            tag(ABOUT, entry.target_id),
            tag(ABOUT, entry.server_id),
            tag(ABOUT, entry.parent_id),
            tag(ABOUT, entry.target if entry.target_kind == "image" else None),  # most images have only a name
            tag(ACTION, entry.action),
            tag(ACTION, entry.action.partition(".")[0]),
            tag(OUTCOME, entry.outcome),
            tag(SOURCE, "system" if entry.actor == SYSTEM.name else "user"),
        ]
    )


@lru_cache(maxsize=512)
def _words(text: str | None) -> str:
    return " ".join(map(_with_beginnings, _WORDS.findall(_folded(text)))) if text else ""


@lru_cache(maxsize=4096)
def _with_beginnings(word: str) -> str:
    head = _HEAD.findall(word)[0]
    beginnings = (head[:end] for end in range(1, len(head)))
    return " ".join({word, head, *(each for each in beginnings if len(each.encode()) >= _SHORTEST_BEGINNING_BYTES)})


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)
