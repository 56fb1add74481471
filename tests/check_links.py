"""Checks that relative links in the Markdown files resolve, and that the index lists every page.

    python3 tests/check_links.py

It prints each fault, and exits with 1 if there is any.
"""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
INDEX = PROJECT / "docs/README.md"


def without_code_blocks(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> Iterator[str]:
    """The anchors of the headings, as GitHub spells them. A repeated one gets -1, -2 and so on."""
    seen: Counter[str] = Counter()
    for heading in re.findall(r"^#+ (.*)", without_code_blocks(page), flags=re.MULTILINE):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def relative_links(page: Path) -> Iterator[tuple[str, Path, str]]:
    """Each link as it is written, with the file and the anchor that it names."""
    prose = re.sub(r"`[^`]*`", "", without_code_blocks(page))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def faults() -> Iterator[tuple[Path, str]]:
    manual = set(INDEX.parent.rglob("*.md"))
    tracked = subprocess.check_output(["git", "ls-files", "*.md"], cwd=PROJECT, text=True)
    for page in sorted(manual | {PROJECT / name for name in tracked.splitlines()}):
        for link, file, anchor in relative_links(page):
            if not file.exists():
                yield page, f"the link to {link} names no file"
            elif anchor and anchor not in anchors(file):
                yield page, f"the link to {link} names no heading"
    for page in sorted(manual - {INDEX} - {file for _, file, _ in relative_links(INDEX)}):
        yield page, "the page is not in docs/README.md"


if __name__ == "__main__":
    found = [f"{page.relative_to(PROJECT)}: {fault}" for page, fault in faults()]
    sys.exit("\n".join(found) or None)
