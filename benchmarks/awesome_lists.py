"""Compare the repositories that awesome lists yield with a plain search for GitHub addresses.

python benchmarks/awesome_lists.py LISTS

LISTS holds OWNER/NAME/README.md for each list. A list's own repository is counted by neither.
"""

import re
import sys
from pathlib import Path

from skillmill.sources.mechanisms.lists import repositories
from skillmill.sources.targets import Target

SEARCH = re.compile(r"github\.com/([\w.-]+/[\w.-]+)", re.ASCII)


def main(folder: Path) -> None:
    all_parsed, all_searched = set(), set()
    for readme in sorted(folder.glob("*/*/README.md")):
        own, text = readme.parent.relative_to(folder).as_posix().lower(), readme.read_text("utf-8")
        finds = repositories(text, f"https://github.com/{own}/blob/HEAD/README.md")
        parsed = {find.repo for find in finds if isinstance(find, Target)} - {own}
        searched = {name.removesuffix(".git") for name in SEARCH.findall(text.lower())} - {own}
        report(own, parsed, searched)
        all_parsed |= parsed
        all_searched |= searched
    report("all", all_parsed, all_searched)


def report(name: str, parsed: set[str], searched: set[str]) -> None:
    differences = [f"+{repo}" for repo in parsed - searched] + [
        f"-{repo}" for repo in searched - parsed
    ]
    print(f"{name}: {len(parsed)} parsed, {len(searched)} searched", *sorted(differences))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
