"""The manual says what the code does."""

import doctest
import re

import pytest

import conceptviews
from tests.support.reference_data import PROJECT

DOCS = PROJECT / "docs"
PAGES = {page: page.read_text("utf-8") for page in sorted(DOCS.rglob("*.md"))}


def test_the_reference_has_a_heading_for_each_public_name_and_no_other():
    reference = PAGES[DOCS / "reference" / "python.md"]
    headings = re.findall(r"^### `(\w+)`$", reference, re.MULTILINE)
    assert sorted(headings) == sorted(conceptviews.__all__)


@pytest.mark.parametrize("page", [p for p in PAGES if "```pycon" in PAGES[p]], ids=lambda p: p.name)
def test_the_examples_give_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testfile(
        str(page), module_relative=False, optionflags=doctest.ELLIPSIS, encoding="utf-8"
    )
    assert tried
    assert not failed


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_page_and_a_heading():
    broken = []
    for page in [PROJECT / "README.md", *PAGES]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_index_links_to_every_page():
    index = DOCS / "README.md"
    linked = {DOCS / path for path in re.findall(r"\]\(([\w./-]+)\)", PAGES[index])}
    assert set(PAGES) - linked == {index}
