import re
from collections import Counter

from tests.docs.pages import PAGES, ROOT, headings, spans


def links(page):
    """Each link and image within the project, as a file and an anchor."""
    for span in spans(page, "link_open", "image"):
        target, _, anchor = (span.attrGet("href") or span.attrGet("src")).partition("#")
        if not re.match("https?://", target):
            yield (page.parent / (target or page.name)).resolve(), anchor


def anchors(page):
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings(page))
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def test_every_link_and_image_leads_to_a_file_and_its_section():
    every = [(page, *link) for page in PAGES for link in links(page)]
    assert (ROOT / "README.md", ROOT / "docs/overview.png", "") in every
    lost = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page, target, anchor in every
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert lost == []


def test_the_index_leads_to_every_page_of_the_manual():
    index = ROOT / "docs/README.md"
    assert {page for page in PAGES if index.parent in page.parents} - dict(links(index)).keys() == {index}


def test_the_architecture_is_one_page():
    text = (ROOT / "docs/architecture.md").read_text()
    assert text.count("\n") <= 60
    assert len(text.split()) <= 750
