"""Every relative link points to an existing file, and to an existing heading if it has a fragment."""

import re

import pytest
from manual import ROOT

MANUAL_PAGES = sorted(ROOT.glob("docs/*.md"))
ALL_PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL_PAGES, ROOT / "examples/README.md"]


def read_prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def list_relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", read_prose(page)) if "://" not in link]


def list_anchors(page):
    """Derives them from the headings, as GitHub does."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def has_target(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    assert [link for link in list_relative_links(page) if not has_target(page, link)] == []


def test_readme_links_to_every_page_of_the_manual():
    assert {f"docs/{page.name}" for page in MANUAL_PAGES} <= set(list_relative_links(ROOT / "README.md"))
