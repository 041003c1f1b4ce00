"""Check out the repositories of whole.tsv from clones, as one corpus for each `part`.

    python benchmarks/whole.py --clones 'clones/{owner}/{name}' --to whole [PART...]

Where a row gives a number of skills, that many are drawn, each with all of its files. The safety
scan is measured on `whole/fresh`, and was developed on the parts before it. `copies` is for dedup.
"""

import argparse
import csv
import posixpath
import random
import tempfile
from collections import defaultdict
from pathlib import Path, PurePosixPath

import git
from corpus import HERE, read_slices, write_registry

from skillmill.core.records import skill_id


def list_blobs(clone: git.Git, commit: str) -> dict[str, str]:
    lines = (line.split("\t", 1) for line in clone.ls_tree("-rz", commit).split("\0")[:-1])
    return {path: entry.split()[2] for entry, path in lines}


def draw(repo: str, blobs: dict[str, str], count: int, seen: set[str]) -> list[str]:
    """Return the files of some skills that are in neither an earlier row nor the benchmark corpus.

    A skill counts as a copy if its SKILL.md has been seen, or half of its files.
    """
    skills = sorted(path for path in blobs if path.endswith("/SKILL.md"))
    files = {posixpath.dirname(path): [] for path in skills}
    for path in blobs:
        for folder in files.keys() & map(str, PurePosixPath(path).parents):
            files[folder].append(path)
    random.Random(0).shuffle(skills)
    slices, drawn = read_slices(), []
    for skill in skills:
        paths = files[posixpath.dirname(skill)]
        holds_others = sum(path.endswith("/SKILL.md") for path in paths) > 1
        is_copy = blobs[skill] in seen or sum(blobs[p] in seen for p in paths) * 2 >= len(paths)
        if len(drawn) < count and not (holds_others or is_copy or skill_id(repo, skill) in slices):
            drawn.append(paths)
            seen.update(blobs[path] for path in paths)
    return [path for paths in drawn for path in paths]


def check_out(clone: git.Git, commit: str, paths: list[str], folder: Path) -> None:
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as listing:
        listing.write("\0".join(paths).encode(errors="surrogateescape"))
        listing.seek(0)
        clone.update_environment(GIT_INDEX_FILE=f"{scratch}/index")
        clone.read_tree(commit)
        # A partial clone lacks its largest files, which git reports and passes over.
        clone(work_tree=folder.resolve()).checkout_index(
            "-z", "--stdin", istream=listing, with_exceptions=False
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clones", required=True, help="where a clone is, from {owner} and {name}")
    parser.add_argument("--to", type=Path, required=True)
    parser.add_argument("parts", nargs="*", help="by default, all")
    args = parser.parse_args()

    tiers, seen = defaultdict(dict), set()
    with open(HERE / "whole.tsv", newline="") as file:
        entries = list(csv.DictReader(file, delimiter="\t"))
    for entry in entries:
        repo, part, count = entry["repo"], entry["part"], entry["skills"]
        owner, name = repo.split("/")
        clone = git.Git(args.clones.format(owner=owner, name=name))
        blobs = list_blobs(clone, entry["commit"])
        paths = list(blobs) if count == "all" else draw(repo, blobs, int(count), seen)
        seen.update(blobs[path] for path in paths)
        if part in (args.parts or [part]):
            check_out(clone, entry["commit"], paths, args.to / part / "repos" / repo)
            tiers[part][repo] = entry["tier"]
    for part, repositories in tiers.items():
        write_registry(args.to / part, repositories)


if __name__ == "__main__":
    main()
