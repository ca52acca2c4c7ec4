"""Puts a benchmark's tables into docs/performance.md, and leaves the rest of the page alone."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def with_section(page, name, text):
    """`page` with `text` between the benchmark's markers. A new benchmark goes at the end."""
    begin, end = f"<!-- ./dev bench --write {name} -->", "<!-- end -->"
    section = f"{begin}\n{text}\n{end}"
    marked = f"{re.escape(begin)}.*?{re.escape(end)}"
    page, found = re.subn(marked, lambda _: section, page, flags=re.DOTALL)
    return page if found else f"{page}\n## {name}\n\n{section}\n"
