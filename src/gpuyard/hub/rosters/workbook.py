"""A program that turns the workbook on its standard input into JSON: the text of each visible sheet's cells.

It is a process of its own because a few kilobytes can unpack to gigabytes, or put one cell in a sheet's last corner.
calamine then aborts, which would take the hub with it.
"""

import io
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element

MEMORY_MIB = 128
TIME_LIMIT_S = 20
# Of all sheets together. They bound what the hub gets back: one long text can stand in any number of cells.
MAX_CELLS = 500_000
MAX_CHARACTERS = 10_000_000
CELL_LENGTH = 400  # more than any value can have, so one that is cut is still refused
TOO_LARGE_STATUS = 3
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:"
_EXACT_BELOW = 10**15  # a spreadsheet keeps 15 digits

Shown = dict[tuple[int, float], str]  # by column and value


def sheets_of(content: bytes) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book, shown = CalamineWorkbook.from_filelike(io.BytesIO(content)), _with_leading_zeros(content)
    sheets: dict[str, list[list[str]]] = {}
    cells = characters = 0
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            rows = sheets[sheet.name[:CELL_LENGTH]] = []
            for row in book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False):
                while row and row[-1] == "":
                    row.pop()
                rows.append([_text(cell, column, shown) for column, cell in enumerate(row)])
                cells, characters = cells + (len(row) or 1), characters + sum(map(len, rows[-1]))
                if cells > MAX_CELLS or characters > MAX_CHARACTERS:
                    sys.exit(TOO_LARGE_STATUS)
    return sheets


def _text(cell: object, column: int, shown: Shown) -> str:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return " ".join(str(cell).split())[:CELL_LENGTH]
    if abs(cell) >= _EXACT_BELOW:
        return f"{cell:E}"
    return shown.get((column, cell), "")[:CELL_LENGTH] or f"{cell:.15g}"


def _with_leading_zeros(content: bytes) -> Shown:
    """The number 123 in the format 000000 is the ID 000123. calamine reads no formats."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        return dict(_ods_zeros(book) if "content.xml" in book.namelist() else _xlsx_zeros(book))


def _rows(book: zipfile.ZipFile, name: str, tag_end: str) -> Iterator[Element]:
    """One at a time, as a whole tree takes a kilobyte for each cell."""
    from defusedxml.ElementTree import iterparse

    with book.open(name) as file:
        for _, element in iterparse(file):
            if element.tag.endswith(tag_end):
                yield element
                element.clear()


def _xlsx_zeros(book: zipfile.ZipFile) -> Iterator[tuple[tuple[int, float], str]]:
    from defusedxml.ElementTree import fromstring

    if "xl/styles.xml" not in book.namelist():
        return
    styles = fromstring(book.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    used = [codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*")]
    widths = {str(number): len(code) for number, code in enumerate(used) if re.fullmatch("00+", code)}
    for name in book.namelist():
        if widths and re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            for cell in (cell for row in _rows(book, name, "}row") for cell in row.iterfind("{*}c[@r]")):
                value, width = cell.findtext("{*}v", "").removesuffix(".0"), widths.get(cell.get("s", ""))
                if width and value.isdecimal() and cell.get("t", "n") == "n":
                    letters = reversed(cell.attrib["r"].rstrip("0123456789"))
                    column = sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(letters)) - 1
                    yield (column, int(value)), value.zfill(width)


def _ods_zeros(book: zipfile.ZipFile) -> Iterator[tuple[tuple[int, float], str]]:
    for row in _rows(book, "content.xml", "}table-row"):
        column = 0
        for cell in row:
            text = cell.findtext("{*}p", "")
            if re.fullmatch("0[0-9]+", text):
                yield (column, int(text)), text
            column += int(cell.get(f"{_ODS}table:1.0}}number-columns-repeated", 1))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_MIB * 2**20, MEMORY_MIB * 2**20))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.buffer.write(json.dumps(sheets_of(sys.stdin.buffer.read()), ensure_ascii=False).encode())
