"""Every Markdown file of the project, as a reader's browser would parse it."""

import functools
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_LISTING = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
FILES = [name for name in subprocess.check_output(_LISTING, cwd=ROOT, text=True).splitlines() if (ROOT / name).exists()]
PAGES = [ROOT / name for name in FILES if name.endswith(".md")]


@functools.cache
def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def spans(page, *kinds):
    return [span for block in blocks(page) for span in block.children or () if span.type in kinds]


def headings(page, *levels):
    every = blocks(page)
    opened = [at for at, block in enumerate(every) if block.type == "heading_open"]
    return [every[at + 1].content for at in opened if not levels or every[at].tag in levels]


def fences(page, *languages):
    return [block.content for block in blocks(page) if block.type == "fence" and block.info in languages]
