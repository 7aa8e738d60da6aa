"""CSV for spreadsheets, in which nobody's text can become a formula."""

import csv
import io
import re
from collections.abc import Iterable

BOM = "\ufeff"  # without it at the start of a file, Excel reads UTF-8 as the local code page
# Where the list separator is a semicolon, a spreadsheet splits inside our quotes, so a cell can begin there too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """None is an empty cell. Numbers stay numbers."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()
