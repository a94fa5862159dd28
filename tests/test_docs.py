import re
from functools import cache
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    """The targets of its links and images. What stands in code is neither."""
    parts = (part for token in tokens_of(page) for part in token.children or ())
    return [target for part in parts if (target := part.attrGet("href") or part.attrGet("src"))]


def anchors_of(page):
    """As GitHub names them: in lower case, without punctuation, and numbered if they repeat."""
    tokens = tokens_of(page)
    headings = (tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open")
    texts = ("".join(part.content for part in heading.children) for heading in headings)
    names = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts]
    return {f"{name}-{count}" if (count := names[:index].count(name)) else name for index, name in enumerate(names)}


def is_broken(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return False
    target = page.parent / unquote(parts.path) if parts.path else page
    if parts.fragment:
        return not (target.is_file() and unquote(parts.fragment) in anchors_of(target))
    return not target.exists()


def test_every_relative_link_and_anchor_resolves():
    links = [(page, link) for page in PAGES for link in links_of(page)]
    assert len(links) > 100
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in links if is_broken(page, link)] == []
