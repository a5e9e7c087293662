"""The commands that the manual shows without their output."""

import re
import textwrap

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def block(page, part):
    """The page's one indented block that holds `part`."""
    [found] = [text for text in re.findall(r"(?:^    .*\n)+", prose(ROOT / page), re.M) if part in text]
    return textwrap.dedent(found)


def fenced(page, language, part):
    """The page's one block in that language that holds `part`."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    [found] = [text for text in blocks if part in text]
    return found


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(top):
    """Those of the manual in the source, or in an installation's folder of documents."""
    return [
        f"{page.name}: {target}#{anchor}"
        for page in [top / "README.md", *top.glob("C*.md"), *top.glob("docs/*.md")]
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text())
        for linked in [page.parent / target if target else page]
        if not linked.exists() or (anchor and anchor not in anchors(linked))
    ]


def launch_lines():
    """Every whole line that binds a program, be it indented or quoted in a sentence or a table."""
    texts = [prose(page) for page in PAGES if page.name != "cli.md"]
    found = {"".join(match) for text in texts for match in re.findall(r"^    (.*)|`(.*?)`", text, re.M)}
    is_whole = re.compile(r"^[a-z].*-m(odule)? tilebind.torch .*\.py|tilebind run (?!OPTIONS)(.* )?-- \S").search
    return sorted(filter(is_whole, found))
