"""How many findings of personal data are right, and how many people's addresses are spared?

    python benchmarks/personal_data.py --clones 'clones/{owner}/{name}' \
        --seen whole/development whole/aside whole/later whole/fresh [--show]

The rules were developed on the `--seen` corpora (see whole.py) and on a part of the other
repositories of corpus.tsv, whose skills a hash deals into quarters. They are measured on another
quarter, less any value that they were developed on. A label names a value by its place alone, so
that labels/personal-data.jsonl holds none.
"""

import argparse
import csv
import hashlib
import json
import posixpath
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

import git
from corpus import HERE
from whole import list_blobs

from skillmill.core.legal_files import is_legal_file
from skillmill.core.records import File, Folder, digest
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from skillmill.rules.privacy import emails, homes, phones, skills
from skillmill.rules.privacy.texts import Datum
from skillmill.rules.safety.patterns import Pattern

LABELS = HERE / "labels" / "personal-data.jsonl"
DEVELOPED_ON, MEASURED_ON = (0,), (1,)
DRAWN = 100
SHAPES = {"email": emails.addresses, "home": homes.mentions, "phone": phones.mentions}
SIGN = Pattern("|".join(finder.SIGN for finder in (emails, homes, phones)))

Key = tuple[str, str]
Files = dict[str, bytes]


def read_table(name: str) -> list[dict[str, str]]:
    with open(HERE / name, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_skills(clones: str, quarters: Collection[int]) -> Iterator[tuple[str, str, Files]]:
    """Yield the repository, the folder and the files of each skill in these quarters."""
    parts = ("development", "aside", "later")
    read_whole = {row["repo"] for row in read_table("whole.tsv") if row["part"] in parts}
    for row in read_table("corpus.tsv"):
        if (repo := row["repo"]) in read_whole:
            continue
        owner, name = repo.split("/")
        clone = git.Git(clones.format(owner=owner, name=name))
        blobs = list_blobs(clone, row["commit"])
        folders = {p[: -len("SKILL.md")] for p in blobs if posixpath.basename(p) == "SKILL.md"}
        chosen = defaultdict(dict)
        for path, blob in blobs.items():
            folder = path[: path.rfind("/") + 1]
            while folder and folder not in folders:
                folder = folder[: folder.rfind("/", 0, -1) + 1]
            if folder in folders and int(digest(repo, folder), 16) % 4 in quarters:
                chosen[folder][path.removeprefix(folder)] = blob
        data = read_blobs(clone, {blob for files in chosen.values() for blob in files.values()})
        for folder, files in chosen.items():
            yield repo, folder, {path: data[blob] for path, blob in files.items() if blob in data}


def read_blobs(clone: git.Git, blobs: Iterable[str]) -> dict[str, bytes]:
    """A partial clone lacks its largest files, which are left out."""
    with tempfile.TemporaryFile() as listing, tempfile.TemporaryFile() as output:
        listing.write("".join(f"{blob}\n" for blob in blobs).encode())
        listing.seek(0)
        clone.cat_file("--batch", "--buffer", istream=listing, output_stream=output)
        output.seek(0)
        headers = (line.decode().split() for line in output)
        return {h[0]: output.read(int(h[2]) + 1)[:-1] for h in headers if h[1] != "missing"}


def has_sign(text: bytes) -> bool:
    return b"\0" not in text and any(SIGN.spans(text))


def shapes(text: bytes, kinds: Iterable[str] = SHAPES) -> Iterator[tuple[int, Datum]]:
    for kind in kinds:
        for start, end in SHAPES[kind](text):
            yield start, Datum(kind, text[start:end].decode())


def values_in(contents: Iterable[bytes]) -> set[Key]:
    return {datum.key for text in contents if has_sign(text) for _, datum in shapes(text)}


def parse(repo: str, folder: str, files: Files) -> Skill | None:
    hashes = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    paths = sorted(files, key=lambda path: (path != "SKILL.md", path))
    listed = tuple(File(path, hashes[path], len(files[path]), 0o100644) for path in paths)
    stored = {hashes[path]: data for path, data in files.items()}
    skill = parse_skill(Folder(f"{folder}SKILL.md", listed), repo, stored.__getitem__)
    return skill if isinstance(skill, Skill) else None


def survey(pool: Iterable[tuple[str, str, Files]]) -> dict[str, dict[Key, dict]]:
    """Map each value that was found, and each address that never was, to its first place."""
    found, spared, count = {}, {}, 0
    for repo, folder, files in pool:
        count += 1
        if not any(map(has_sign, files.values())) or not (skill := parse(repo, folder, files)):
            continue
        for kind, value, path, line in skills.search(skill):
            text = files[path]
            start = sum(map(len, text.splitlines(keepends=True)[: (line or 1) - 1]))
            at, datum = max(0, text.find(value.encode(), start)), Datum(kind, value)
            found.setdefault(datum.key, entry(repo, folder + path, text, at, datum))
        for path, text in files.items():
            if not is_legal_file(path) and has_sign(text):
                for at, datum in shapes(text, ["email"]):
                    if could_get_mail(datum.value):
                        spared.setdefault(datum.key, entry(repo, folder + path, text, at, datum))
    print(f"{count:,} skills")
    return {
        "found": found,
        "found, but for home folders": {key: one for key, one in found.items() if key[0] != "home"},
        "spared": {key: spared[key] for key in spared.keys() - found.keys()},
    }


def could_get_mail(address: str) -> bool:
    """Leave out versions and reserved domains, which would fill the draw and teach nothing."""
    *_, owner, ending = address.lower().partition("@")[2].split(".")
    return ending.isalpha() and "example" not in (owner, ending)


def entry(repo: str, path: str, text: bytes, at: int, datum: Datum) -> dict:
    around = " ".join(text[max(0, at - 150) : at + 110].decode(errors="replace").split())
    place = {"id": digest(repo, path, str(at), datum.kind)[:12], "repo": repo, "path": path}
    return place | datum._asdict() | {"around": around}


def draw(values: Iterable[dict]) -> list[dict]:
    """The repositories take turns, so that none dominates. An id is a hash, so order is random."""
    by_repo = defaultdict(list)
    for one in sorted(values, key=lambda one: one["id"]):
        by_repo[one["repo"]].append(one)
    return list(islice(filter(None, chain(*zip_longest(*by_repo.values()))), DRAWN))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clones", required=True, help="where a clone is, from {owner} and {name}")
    parser.add_argument("--seen", type=Path, nargs="+", required=True)
    parser.add_argument("--show", action="store_true", help="print the draws, to label them")
    args = parser.parse_args()

    labels = {row["id"]: row["label"] for row in map(json.loads, LABELS.read_text().splitlines())}
    folders = (main.parent for corpus in args.seen for main in corpus.rglob("SKILL.md"))
    paths = {path for folder in folders for path in folder.rglob("*") if path.is_file()}
    seen = values_in(path.read_bytes() for path in paths)
    for *_, files in read_skills(args.clones, DEVELOPED_ON):
        seen |= values_in(files.values())
    for sample, values in survey(read_skills(args.clones, MEASURED_ON)).items():
        new = [one for key, one in values.items() if key not in seen]
        drawn = draw(new)
        print(f"{sample}: {len(new):,} new values, {dict(Counter(one['kind'] for one in new))}")
        print(f"  drawn from {dict(Counter(one['repo'] for one in drawn))}")
        for one in drawn if args.show else ():
            print(json.dumps(one, ensure_ascii=False))
        tally = Counter((one["kind"], labels.get(one["id"], "unlabelled")) for one in drawn)
        for (kind, label), count in sorted(tally.items()):
            print(f"  {kind:<6} {label:<11} {count:>3} of {len(drawn)}")


if __name__ == "__main__":
    main()
