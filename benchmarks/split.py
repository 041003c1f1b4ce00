"""Check `skillmill split` by brute force, beside a plain random split, and across two releases.

    python benchmarks/split.py WAREHOUSE [--release NAME] [--earlier NAME] [--scale 300000]

`--scale` also times the search for families on that many vectors, each a real one with noise.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
import polars as pl

import skillmill
from skillmill.deliver.split.families import find_families

COSINE = 0.9
_SKILLS = (
    "SELECT skill_id, embedding, md5(body) AS body FROM skills JOIN embeddings USING (skill_id)"
)


def split(warehouse: str, release: str, *flags: str) -> pl.DataFrame:
    with (
        tempfile.TemporaryDirectory() as to,
        skillmill.open_warehouse(warehouse, release) as opened,
    ):
        command = ["split", "--warehouse", warehouse, "--release", release, "--to", to, *flags]
        subprocess.run([sys.executable, "-m", "skillmill", *command], check=True)
        sides = pl.read_parquet(Path(to, "sides.parquet"))
        return sides.join(opened.polars(_SKILLS), on="skill_id").sort("skill_id")


def vectors_of(skills: pl.DataFrame) -> np.ndarray:
    return skills["embedding"].explode().to_numpy().reshape(len(skills), -1)


def overlap(skills: pl.DataFrame, held: str, against: str) -> dict[str, int]:
    """Count the skills of one set that have a relative in another, with none of split's code."""
    these, those = skills.filter(split=held), skills.filter(split=against)
    cosines = faiss.knn(vectors_of(these), vectors_of(those), 1, faiss.METRIC_INNER_PRODUCT)[0]
    shared = {
        key: sum(
            map(set(those[key].str.to_lowercase()).__contains__, these[key].str.to_lowercase())
        )
        for key in ("name", "body", "repo")
    }
    return {"skills": len(these), **shared, "cosine": int((cosines >= COSINE).sum())}


def stability(old: pl.DataFrame, new: pl.DataFrame) -> dict[str, int]:
    """A family is unchanged if it has the same members, under the same names."""
    members = pl.concat_str("skill_id", "name").sort().str.join(" ").over("family")
    old, new = (it.select("skill_id", "split", members=members) for it in (old, new))
    both = old.join(new, on="skill_id")
    changed = pl.col("members") != pl.col("members_right")
    moved = pl.col("split") != pl.col("split_right")
    return both.select(
        in_both=pl.len(),
        family_changed=changed.sum(),
        moved_with_family_changed=(moved & changed).sum(),
        moved_otherwise=(moved & ~changed).sum(),
    ).row(0, named=True)


def grown(vectors: np.ndarray, count: int) -> np.ndarray:
    """The noise is a part of the difference of two other vectors, so it has the corpus's shape."""
    chance = np.random.default_rng(0)
    found = np.empty((count, vectors.shape[1]), np.float32)
    for part in np.array_split(found, 100):
        base, plus, minus = vectors[chance.integers(len(vectors), size=(3, len(part)))]
        part[:] = base + chance.uniform(0, 0.7, (len(part), 1)) * (plus - minus)
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    return found


def time_families(vectors: np.ndarray) -> dict[str, float]:
    keys = list(map(str, range(len(vectors))))
    start = time.process_time()
    families = find_families(pl.DataFrame({"name": keys, "body_hash": keys}), vectors, COSINE)
    ours, start = time.process_time() - start, time.process_time()
    # FAISS's exact search, timed on some of the queries. It needs to see only half of all pairs.
    queries = vectors[:4096]
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    index.range_search(queries, COSINE)
    exact = (time.process_time() - start) * len(vectors) / len(queries) / 2
    return {"families": families.n_unique(), "cpu_s": round(ours), "faiss_cpu_s": round(exact)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("warehouse")
    parser.add_argument("--release", default="0001")
    parser.add_argument("--earlier", help="a release to compare the sides with")
    parser.add_argument("--scale", type=int)
    args = parser.parse_args()

    for flags in ((), ("--by-repo",)):
        skills = split(args.warehouse, args.release, *flags)
        for pair in (("test", "train"), ("validation", "train"), ("test", "validation")):
            print(*flags, "{} in {}".format(*pair), overlap(skills, *pair))
        if args.earlier:
            print(*flags, stability(split(args.warehouse, args.earlier, *flags), skills))
    print("largest families", skills["family"].value_counts(sort=True)["count"][:8].to_list())
    plain = np.random.default_rng(0).choice(["train", "test"], len(skills), p=[0.9, 0.1])
    print("random 90/10", overlap(skills.with_columns(split=plain), "test", "train"))
    if args.scale:
        print(args.scale, time_families(grown(vectors_of(skills), args.scale)))


if __name__ == "__main__":
    main()
