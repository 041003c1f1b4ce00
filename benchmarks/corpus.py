"""Assemble the benchmark corpus, or one of the paper's size, from clones of its repositories.

    python benchmarks/corpus.py --clones 'clones/{owner}/{name}' --to corpus
    python benchmarks/corpus.py --clones 'clones/{owner}/{name}' --to large --large corpus

corpus.tsv gives each repository's commit. The largest are sliced, and corpus-slices.txt.gz lists
the ids of the skills taken from them. Only SKILL.md and licence files are kept. The large corpus
has those repositories whole, topped up with edited copies to 821,000 files.
"""

import argparse
import csv
import gzip
import random
import shutil
from pathlib import Path

import git
import yaml

from skillmill.core.legal_files import is_legal_file
from skillmill.core.records import skill_id

HERE = Path(__file__).parent
LARGE = 821_000


def skill_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.name.lower() == "skill.md")


def read_slices() -> set[str]:
    return set(gzip.decompress((HERE / "corpus-slices.txt.gz").read_bytes()).decode().split())


def edit(text: bytes, chance: random.Random) -> bytes:
    """Revise a skill as a fork might: drop a line, add a note, and sometimes reword the summary."""
    lines = text.split(b"\n")
    del lines[chance.randrange(len(lines) // 2, len(lines))]
    lines.append(
        b"Reviewed for team %d in week %d." % (chance.randrange(10**6), chance.randrange(52))
    )
    revised = b"\n".join(lines)
    if chance.random() < 0.5:
        revised = revised.replace(b" Use when ", b" Use this whenever ", 1)
    return revised


def extract(clone: Path, entry: dict[str, str], to: Path, wanted: set[str] | None) -> None:
    repository = git.Git(clone)
    for line in repository.ls_tree("-rz", entry["commit"]).split("\0")[:-1]:
        mode, _, rest = line.split(" ", 2)
        sha, path = rest.split("\t", 1)
        skill = path.rpartition("/")[2].lower() == "skill.md"
        chosen = skill and (wanted is None or skill_id(entry["repo"], path) in wanted)
        if mode.startswith("100") and (chosen or is_legal_file(path)) and not (to / path).exists():
            (to / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                (to / path).write_bytes(repository.get_object_data(sha)[3])
            except ValueError:
                print(f"the clone lacks {entry['repo']}/{path}")


def top_up(repos: Path, tiers: dict[str, str], target: int) -> dict[str, str]:
    """Fork every repository again and again, each skill edited, until there are `target` skills."""
    chance = random.Random(0)
    skills = [(repo, file) for repo in tiers for file in skill_files(repos / repo)]
    forks = {}
    for number, count in enumerate(range(len(skills), target, len(skills)), 1):
        for repo, file in sorted(chance.sample(skills, min(len(skills), target - count))):
            fork = f"fork-{number}-of-{repo}"
            copy = repos / fork / file.relative_to(repos / repo)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(edit(file.read_bytes(), chance))
            if fork not in forks:
                forks[fork] = tiers[repo]
                for licence in (repos / repo).glob("LICENSE*"):
                    if licence.is_file():
                        shutil.copy(licence, repos / fork)
    return forks


def link_a_tenth(corpus: Path, to: Path) -> Path:
    """Make a corpus of a random tenth of another's skills, on the same disk."""
    chance = random.Random(0)
    for file in sorted(filter(Path.is_file, corpus.rglob("*"))):
        if file.name.lower() != "skill.md" or chance.random() < 0.1:
            link = to / file.relative_to(corpus)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(file)
    for repo in corpus.glob("repos/*/*"):
        (to / repo.relative_to(corpus)).mkdir(parents=True, exist_ok=True)
    return to


def write_registry(corpus: Path, tiers: dict[str, str]) -> None:
    sources = [
        {"name": repo, "mechanism": "folder", "location": f"repos/{repo}", "tier": tier}
        for repo, tier in tiers.items()
    ]
    (corpus / "registry.yaml").write_text(yaml.safe_dump({"sources": sources}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clones", required=True, help="where a clone is, from {owner} and {name}")
    parser.add_argument("--to", type=Path, required=True)
    parser.add_argument("--large", type=Path, metavar="CORPUS", help="grow this corpus")
    args = parser.parse_args()

    with open(HERE / "corpus.tsv", newline="") as file:
        entries = list(csv.DictReader(file, delimiter="\t"))
    slices = read_slices()
    repos = args.to / "repos"
    if args.large and not repos.exists():
        shutil.copytree(args.large / "repos", repos)
    for entry in entries:
        owner, name = entry["repo"].split("/")
        clone = Path(args.clones.format(owner=owner, name=name))
        left_out = int(entry["in_repo"]) - int(entry["in_corpus"])
        if not args.large:
            extract(clone, entry, repos / entry["repo"], slices if left_out else None)
        elif left_out > 100:
            extract(clone, entry, repos / entry["repo"], None)

    tiers = {entry["repo"]: entry["tier"] for entry in entries}
    if args.large:
        tiers |= top_up(repos, tiers, LARGE)
    write_registry(args.to, tiers)


if __name__ == "__main__":
    main()
