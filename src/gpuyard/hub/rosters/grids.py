"""From a file's bytes to rows of cells. What it is goes by its content: Blackboard's .xls is text."""

import csv
import io
import json
import re
import subprocess
import sys
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import cast, get_args

from gpuyard.hub.errors import Invalid
from gpuyard.hub.rosters import workbook
from gpuyard.hub.rosters.columns import HEADER_WITHIN_ROWS, likeness
from gpuyard.hub.rosters.recipients import recipient_rows
from gpuyard.hub.rosters.schemas import MAX_COLUMNS, Encoding, RosterChoices

MAX_ROWS = 100_000  # with the empty ones
_JUDGED_LENGTH = 100_000
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS: tuple[str, ...] = get_args(Encoding)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad\x1a"))
_SAMPLED_FROM_BYTES = 256 * 1024
_WORD_BEYOND_ASCII = re.compile(rb"(?<![0-\xff])[0-\x7f]{0,100}+[\x80-\xff][0-\xff]{0,200}+(?![0-\xff])")
_DELIMITERS = ",\t;|\uff0c"
_TOO_LARGE = (
    f"A roster can have {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns, {workbook.MAX_CELLS:,} cells and "
    f"{workbook.MAX_CHARACTERS:,} characters; this has more. Keep only the people's own columns."
)
_NOT_TEXT = "The file is neither text nor a workbook; give a CSV, TSV, .xlsx or .ods file."


@dataclass(frozen=True)
class Grid:
    rows: list[list[str]]
    encoding: Encoding | None = None
    encoding_guessed: bool = False
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)


def read_grid(content: bytes, choices: RosterChoices) -> Grid:
    grid = _of_workbook(content, choices.sheet) if content.startswith(_WORKBOOK_MARKS) else _of_text(content, choices)
    if len(grid.rows) > MAX_ROWS or any(len(row) > MAX_COLUMNS for row in grid.rows):
        raise Invalid("too-large", _TOO_LARGE)
    if not any(map(any, grid.rows)):
        raise Invalid("empty-roster", "The roster is empty.")
    return grid


def _of_workbook(content: bytes, asked: str | None) -> Grid:
    try:
        command = [sys.executable, "-P", "-m", workbook.__name__]
        done = subprocess.run(command, input=content, capture_output=True, timeout=workbook.TIME_LIMIT_S, check=True)
    except subprocess.SubprocessError as error:
        if getattr(error, "returncode", None) == workbook.TOO_LARGE_STATUS:
            raise Invalid("too-large", _TOO_LARGE) from error
        raise Invalid("bad-workbook", f"The workbook {_fault(error)}; save the roster's sheet as CSV.") from error
    sheets = {name: rows for name, rows in json.loads(done.stdout).items() if any(map(any, rows))}
    if asked and asked not in sheets:
        raise Invalid("no-such-sheet", f"No sheet named {asked} holds anything; there are: {', '.join(sheets)[:1000]}.")
    name = asked or max(sheets, key=lambda name: min(likeness(sheets[name]), 2), default="")
    return Grid([_cleaned(row) for row in sheets.get(name, [])], sheet=name, sheets=list(sheets))


def _fault(error: subprocess.SubprocessError) -> str:
    said = getattr(error, "stderr", None) or b""
    if isinstance(error, subprocess.TimeoutExpired) or re.search(rb"(?i)memory|capacity overflow|limit exceeded", said):
        return f"takes more than {workbook.MEMORY_MIB} MiB or {workbook.TIME_LIMIT_S} seconds to read"
    return "has a password" if b"PasswordError" in said else "is damaged, or is not .xlsx, .xls or .ods"


def _of_text(content: bytes, choices: RosterChoices) -> Grid:
    text, encoding = _decoded(content, choices.encoding)
    if binary := [found[0] for found in islice(re.finditer("[\x00-\x08]", text), 2)]:
        if len(binary) == 1:
            line = text.count("\n", 0, text.index(binary[0])) + 1
            raise Invalid("bad-row", f"Line {line} holds the control character U+{ord(binary[0]):04X}; delete it.")
        raise Invalid("not-a-roster", f"The file is not {encoding} text." if choices.encoding else _NOT_TEXT)
    if re.match(r"(?i)\s*(%PDF|<!doctype|<html|<\?xml|<table)", text):
        raise Invalid("not-a-roster", "The file is a web page or a document; export the roster as CSV or .xlsx.")
    # Counted first, as each line and each cell takes sixty times its bytes once it is read.
    text = text.translate(_INVISIBLE).rstrip(f"\r\n{_DELIMITERS}") + "\n"
    if text.count("\n") > 2 * MAX_ROWS or text.count("\r") > 4 * MAX_ROWS:
        raise Invalid("too-large", _TOO_LARGE)
    text = re.sub(r"(?<!\r)\r++\n", "\n", text).replace("\r", "\n")
    rows = list(map(_cleaned, people)) if (people := recipient_rows(text, choices)) else _rows(text, _delimiter(text))
    return Grid(rows, encoding, not (choices.encoding or encoding.startswith("utf")))


def _delimiter(text: str) -> str:
    start = text[: csv.field_size_limit()].splitlines()[:HEADER_WITHIN_ROWS]
    delimiter = max(_DELIMITERS, key=lambda each: _fitness(list(csv.reader(start, delimiter=each))))
    if text.count(delimiter) > workbook.MAX_CELLS:
        raise Invalid("too-large", _TOO_LARGE)
    return delimiter


def _rows(text: str, delimiter: str) -> list[list[str]]:
    lines, rows, begun = io.StringIO(text, newline="\n").readlines(), list[list[str]](), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):  # which the loop below explains. Counting is far quicker than cleaning
        if len(lines) > MAX_ROWS and any(True for _ in islice(csv.reader(lines, reader.dialect), MAX_ROWS, None)):
            raise Invalid("too-large", _TOO_LARGE)
    try:
        for row in reader:
            # A stray quote within a line is harmless. One that spans lines may have swallowed the rows after it.
            if reader.line_num > begun + 1:
                next(csv.reader(lines[begun : reader.line_num], reader.dialect, strict=True))
            rows.append(_cleaned(row))
            begun = reader.line_num
    except csv.Error as error:
        cause = "a cell is too long" if "field limit" in str(error) else "a quote opens and is not closed"
        raise Invalid("bad-row", f"Row {len(rows) + 1}: {cause}.") from error
    return rows


def _fitness(rows: list[list[str]]) -> tuple[int, int]:
    """csv.Sniffer is misled by a title, and by names that hold a comma."""
    return likeness(rows), sum(len(row) > 1 for row in rows)


def _decoded(content: bytes, chosen: Encoding | None) -> tuple[str, Encoding]:
    if chosen:
        try:
            return content.decode(chosen), chosen
        except UnicodeError as error:
            raise Invalid("wrong-encoding", f"The file is not {chosen} text; choose another encoding.") from error
    from charset_normalizer import from_bytes

    readings = from_bytes(_sample(content), cp_isolation=list(_ENCODINGS), threshold=10, preemptive_behaviour=False)
    ranked = [
        (name != "utf_8" or "\0" in text, _oddness(text[:_JUDGED_LENGTH], name), _ENCODINGS.index(name))
        for each in readings
        for text in [str(each)]
        for name in each.could_be_from_charset
        if name in _ENCODINGS and ("_16_" not in name or b"\0" in content)
    ]
    if not ranked:
        raise Invalid("not-a-roster", _NOT_TEXT)
    return _decoded(content, cast(Encoding, _ENCODINGS[min(ranked)[-1]]))


def _sample(content: bytes) -> bytes:
    """The library keeps the whole text in each encoding. A long file's first accent can be in its last row."""
    if len(content) <= _SAMPLED_FROM_BYTES or b"\0" in content:
        return content[:_SAMPLED_FROM_BYTES]
    return b",".join([*(word[0] for word in islice(_WORD_BEYOND_ASCII.finditer(content), 2000)), b"end"])


def _oddness(text: str, encoding: str) -> int:
    """How little its words look like names. The library judges by prose, of which a roster has none."""
    if text.isascii():
        return text.count("\0")
    odd, ideographs = text.count("\0"), re.findall("[\u4e00-\u9fff]", text)
    common = [each for each in ideographs if each.encode("gb2312", "ignore")]
    if encoding == "gb18030" and 2 * len(common) < len(ideographs):  # it reads nearly any bytes, as rare characters
        odd += 1
    for word in re.findall(r"[A-Za-z\x80-\U0010ffff]+", text):
        if not word.isascii():
            scripts = {unicodedata.name(letter, "?").split()[0] for letter in word} - {"HIRAGANA", "KATAKANA"}
            is_cased_oddly = not word.isupper() and word[1:] != word[1:].lower()
            is_all_accents = scripts == {"LATIN"} and not re.search("[A-Za-z]", word)
            odd += not word.isalpha() or len(scripts) > 1 or "HALFWIDTH" in scripts or is_cased_oddly or is_all_accents
    return odd


def _cleaned(row: list[str]) -> list[str]:
    # Cut first: the time that normalizing takes grows with the square of a run of accents.
    cells = [" ".join(cell.translate(_INVISIBLE).split())[: workbook.CELL_LENGTH] if cell else "" for cell in row]
    cells = [unicodedata.normalize("NFC", cell) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    # The two ways in which people keep a spreadsheet from dropping an ID's leading zeros.
    return [re.sub(r"""^="(.*)"$|^'([0-9]+)$""", r"\1\2", cell) if cell[:1] in "='" else cell for cell in cells]
