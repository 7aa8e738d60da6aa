import re
from collections import Counter
from pathlib import Path


def test_no_class_is_defined_by_two_stylesheets():
    """They are all global, and which of them a page has depends on the pages before it."""
    sheets = (Path(__file__).parents[2] / "web/src").rglob("*.css")
    names = Counter(
        name for sheet in sheets for name in set(re.findall(r"(?m)^\.([\w-]+)(?: \{|,)$", sheet.read_text()))
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
