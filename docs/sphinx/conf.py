"""The site of `./dev docs`. Its pages are plain Markdown, and the README's tables are its table of contents."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ["docs/sphinx/c-api", "docs/sphinx/cpp-api", "docs/sphinx/python-api"]

project = "tilebind"
extensions = ["myst_parser", "breathe", "sphinx.ext.autodoc", "autoapi.extension"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/sphinx/*.rst"]
default_role = "code"
highlight_language = "none"
myst_heading_anchors = 4
# The pages are read as on a repository's host, where two dashes stay two dashes.
smartquotes = False
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

breathe_projects = {project: ROOT / "build-docs/xml"}
breathe_default_project = project
breathe_domain_by_extension = {"h": "c"}
breathe_default_members = ("members", "undoc-members")

# It reads the source and the stubs, so the site needs no compiler.
autoapi_dirs = [ROOT / "python/tilebind"]
autoapi_generate_api_docs = False

html_theme = "furo"
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False


def contents(readme):
    """One group of pages for each of the README's tables, under the line that introduces it."""
    groups = [
        (reader, re.findall(r"\]\(([^)#]*)\.md\)", table))
        for reader, table in re.findall(r"^(If you .*):\n\n((?:\|.*\n)+)", readme, re.M)
    ]
    groups.insert(2, ("API reference", REFERENCE))
    return "".join(
        "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])
        for caption, pages in groups
    )


def headers():
    """A section for each C++ header that declares something for users, with the most used ones first."""
    first = ["launch.hpp", "plan.hpp", "choice.hpp", "sycl.hpp", "mpi.hpp"]
    names = dict.fromkeys(first + sorted(path.name for path in (ROOT / "include/tilebind").glob("*.hpp")))
    return "".join(
        f"\n{name}\n{'-' * len(name)}\n\n.. doxygenfile:: {name}\n"
        for name in names
        if name not in ("tilebind.hpp", "sycl_inventory.hpp")
    )


def complete(app, page, source):
    if page == root_doc:
        source[0] += contents(source[0])
    elif page == "docs/sphinx/cpp-api":
        source[0] += headers()


def setup(app):
    app.connect("source-read", complete)
