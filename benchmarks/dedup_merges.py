"""Draw fuzzy merges from whole repositories, and count those that the labels call wrong.

    python benchmarks/dedup_merges.py whole/aside whole/later whole/copies --scratch DIR

A merge is a text with the centre of its cluster. Each pair of repositories gives one merge in
turn, so that no large fork fills the sample. A merge that has no label yet is printed.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import polars as pl
from dedup_corpus import LABELS, filtered_rows, link_all, open_run

from skillmill.core.records import digest

SEED = "2"
DRAWN = 100
PAIR = ("repo_a", "path_a", "repo_b", "path_b")


def merges(rows: pl.DataFrame) -> pl.DataFrame:
    centres = rows.select(centre_id="skill_id", repo_a="repo", path_a="path")
    return (
        rows.filter(pl.col("link_method").is_in(["minhash", "embedding"]))
        .sort("rank")
        .unique(["cluster_id", "body_hash"], keep="first")
        .join(centres, on="centre_id")
        .select("repo_a", "path_a", repo_b="repo", path_b="path", method="link_method")
    )


def draw(found: pl.DataFrame) -> pl.DataFrame:
    lot = pl.Series([digest(SEED, *pair) for pair in found.select(PAIR).iter_rows()])
    repos = pl.concat_list("repo_a", "repo_b").list.sort().list.join(" ")
    return found.sort(lot.rank().alias("lot")).sort(
        pl.int_range(pl.len()).over(repos), maintain_order=True
    )[:DRAWN]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--scratch", type=Path, required=True)
    options = parser.parse_args()

    run = open_run(options.scratch)
    rows = pl.concat(filtered_rows(run, corpus) for corpus in options.corpora)
    found = merges(link_all(run, rows))
    print(f"{len(rows):,} skills; merges by method: {dict(Counter(found['method']))}")
    drawn = draw(found).join(pl.read_ndjson(LABELS / "merges.jsonl"), on=PAIR, how="left")
    for merge in drawn.filter(pl.col("label").is_null()).select(PAIR).to_dicts():
        print(json.dumps(merge, ensure_ascii=False))
    print(f"{len(drawn)} drawn: {dict(Counter(drawn['label'].fill_null('not labelled')))}")


if __name__ == "__main__":
    main()
