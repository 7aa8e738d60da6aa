import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "web/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    return {(page.parent / target).resolve() for target in targets}


def test_every_link_leads_to_a_file():
    assert [(page.name, target.name) for page in PAGES for target in links(page) if not target.exists()] == []


def test_the_index_leads_to_every_page():
    assert set(PAGES[2:]) - links(ROOT / "docs/README.md") == {ROOT / "docs/README.md"}


def test_the_table_of_roles_is_the_one_in_the_code():
    table = runpy.run_path(str(ROOT / "scripts/roles"))["table"]()
    assert table in (ROOT / "docs/reference/roles.md").read_text(), "Run scripts/roles."
