"""Check out the whole repositories of whole.tsv from clones, as three corpora.

    python benchmarks/whole.py --clones 'clones/{owner}/{name}' --to whole

The safety scan was developed on `whole/development` and `whole/aside`, and is measured on
`whole/fresh`.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import git
from corpus import HERE, write_registry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clones", required=True, help="where a clone is, from {owner} and {name}")
    parser.add_argument("--to", type=Path, required=True)
    args = parser.parse_args()

    tiers = defaultdict(dict)
    with open(HERE / "whole.tsv", newline="") as file, tempfile.TemporaryDirectory() as scratch:
        for entry in csv.DictReader(file, delimiter="\t"):
            owner, name = entry["repo"].split("/")
            clone = git.Git(args.clones.format(owner=owner, name=name))
            clone.update_environment(GIT_INDEX_FILE=f"{scratch}/index")
            clone.read_tree(entry["commit"])
            (folder := args.to / entry["part"] / "repos" / entry["repo"]).mkdir(parents=True)
            # A partial clone lacks its largest files, which git reports and passes over.
            clone(work_tree=folder.resolve()).checkout_index("--all", with_exceptions=False)
            tiers[entry["part"]][entry["repo"]] = entry["tier"]
    for part, repositories in tiers.items():
        write_registry(args.to / part, repositories)


if __name__ == "__main__":
    main()
