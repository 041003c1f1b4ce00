"""How right are the findings of personal data, what is missed, and how long does a skill take?

    python benchmarks/personal_data.py whole/later whole/fresh --seen whole/development whole/aside
    python benchmarks/personal_data.py ... --show    # print the draws, in order to label them

Two samples are drawn from distinct values, less any that the `--seen` corpora hold: one of the
findings, and one of what has the shape of personal data and was spared. A label names a value by
its place alone, so that labels/personal-data.jsonl holds none.
"""

import argparse
import hashlib
import json
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from skillmill.core.legal_files import is_legal_file
from skillmill.core.records import File, Folder, digest
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from skillmill.rules.privacy import emails, homes, skills, texts
from skillmill.rules.privacy.texts import Datum
from skillmill.rules.safety.patterns import Pattern

LABELS = Path(__file__).parent / "labels" / "personal-data.jsonl"
DRAWN = {"found": 100, "spared": 100}
# Wider than the rule: any number with a country's code, or grouped as telephone numbers are.
PHONE = Pattern(
    r"\+\d(?:[ ()-]{0,2}\d){8,14}\b|\(?\b\d{2,4}\)?[ -]\d{3,4}[ -]\d{4}\b|\b1[3-9]\d{9}\b"
)
SHAPES = {"email": emails.mentions, "home": homes.mentions, "phone": PHONE.spans}


def read_skills(corpus: Path) -> Iterator[tuple[str, Skill]]:
    """Yield each skill that lies in no other, with its folder."""
    mains = sorted(main for main in (corpus / "repos").rglob("SKILL.md") if main.is_file())
    folders = {main.parent for main in mains}
    for main in mains:
        if not folders.isdisjoint(main.parent.parents):
            continue
        paths = [main, *sorted(p for p in main.parent.rglob("*") if p.is_file() and p != main)]
        files, stored = [], {}
        for path in paths:
            data = path.read_bytes()
            stored[sha256 := hashlib.sha256(data).hexdigest()] = data
            files.append(
                File(path.relative_to(main.parent).as_posix(), sha256, len(data), 0o100644)
            )
        place = main.relative_to(corpus / "repos")
        skill = parse_skill(Folder(str(place), tuple(files)), "corpus", stored.__getitem__)
        if isinstance(skill, Skill):
            yield str(place.parent), skill


def shapes(text: bytes) -> Iterator[tuple[int, Datum]]:
    for kind, spans in SHAPES.items():
        yield from ((start, Datum(kind, text[start:end].decode())) for start, end in spans(text))


def seen_in(corpora: list[Path]) -> set[tuple[str, str]]:
    paths = (path for corpus in corpora for path in corpus.rglob("*") if path.is_file())
    return {datum.key for path in paths for _, datum in shapes(path.read_bytes())}


def survey(corpora: list[Path]) -> dict[str, dict]:
    """Map each value, found or spared, to its first place and the words around it."""
    values, seconds, holders = {"found": {}, "spared": {}}, [], 0
    for folder, skill in (each for corpus in corpora for each in read_skills(corpus)):
        start = time.process_time()
        findings = skills.search(skill)
        seconds.append(time.process_time() - start)
        holders += bool(findings)
        found = {Datum(one.kind, one.value).key for one in findings}
        for one in findings:
            if Datum(one.kind, one.value).key in values["found"]:
                continue
            text = skill.read(next(file for file in skill.files if file.path == one.file))
            datum, at = Datum(one.kind, one.value), max(0, text.find(one.value.encode()))
            at = next((at for at, it in texts.find(text, skill.name) if it == datum), at)
            values["found"].setdefault(datum.key, entry(folder, one.file, text, at, datum))
        for file in skill.files:
            if not is_legal_file(file.path) and b"\0" not in (text := skill.read(file)):
                for at, datum in shapes(text):
                    if datum.key not in found and datum.key not in values["spared"]:
                        values["spared"][datum.key] = entry(folder, file.path, text, at, datum)
    print(
        f"{len(seconds):,} skills, {holders:,} with findings; CPU ms a skill: "
        f"median {statistics.median(seconds) * 1e3:.2f}, mean {statistics.mean(seconds) * 1e3:.2f}"
    )
    values["spared"] = {k: v for k, v in values["spared"].items() if k not in values["found"]}
    return values


def entry(folder: str, file: str, text: bytes, at: int, datum: Datum) -> dict:
    around = " ".join(text[max(0, at - 90) : at + 70].decode(errors="replace").split())
    place = f"{folder}/{file}"
    return {"id": digest(place, str(at), datum.kind)[:12], "place": place, "around": around} | (
        datum._asdict()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--seen", type=Path, nargs="*", default=[])
    parser.add_argument("--show", action="store_true")
    args = parser.parse_args()

    labels = {row["id"]: row["label"] for row in map(json.loads, LABELS.read_text().splitlines())}
    seen = seen_in(args.seen)
    for sample, values in survey(args.corpora).items():
        new = sorted((v for key, v in values.items() if key not in seen), key=lambda v: v["id"])
        drawn = new[: DRAWN[sample]]  # an id is a hash, so this is a random draw
        print(f"{sample}: {len(new):,} new values, {dict(Counter(one['kind'] for one in new))}")
        for one in drawn if args.show else ():
            print(json.dumps(one, ensure_ascii=False))
        tally = Counter((one["kind"], labels.get(one["id"], "unlabelled")) for one in drawn)
        for (kind, label), count in sorted(tally.items()):
            print(f"  {kind:<6} {label:<11} {count:>3} of {len(drawn)}")


if __name__ == "__main__":
    main()
