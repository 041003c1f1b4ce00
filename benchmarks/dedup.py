"""Dedup's precision and recall on labelled pairs, cross-validated, beside simple rules.

    python benchmarks/dedup.py CORPUS --scratch DIR [--pairs FILE] [--built WAREHOUSE] [--refit]

CORPUS holds a registry.yaml. DIR keeps parsed text and embeddings from one run to the next.
"""

import argparse
import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from dedup_corpus import LABELS, filtered_rows, link_all, link_texts, open_run, text_steps
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

import skillmill
from skillmill.core.records import skill_id
from skillmill.core.settings import PROFILE_MODELS
from skillmill.engine import tasks
from skillmill.engine.run import Run
from skillmill.engine.steps import Shuffle
from skillmill.models.encoders import DEFAULT_MODEL, default_encoder
from skillmill.stages.dedup import paper, rarity
from skillmill.stages.dedup.features import Features, measure
from skillmill.stages.dedup.model import SHIPPED, Calibration, Model
from skillmill.stages.dedup.texts import assemble
from skillmill.stages.dedup.vetoes import vetoed
from skillmill.stages.shared.embeddings import embed_rows
from skillmill.warehouse import shards

HELD_OUT = "pairs-held-out.jsonl"
"""No model is fitted to these."""
FOLDS = 5
REGULARISATION = 30
NOMINATED_SHARE = 0.9
"""Of labelled duplicates, the share whose cosine is to be above the nominating one."""


@dataclass(frozen=True)
class Evidence:
    """A row for each labelled pair."""

    in_corpus: np.ndarray
    alone: np.ndarray
    """The features again, in a corpus of those two skills only, where nothing is common."""
    cosine: np.ndarray
    vetoed: np.ndarray
    held_out: np.ndarray
    duplicate: np.ndarray


def read_pairs(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    labels = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    pairs = pl.DataFrame(
        {
            "a": skill_id(label["repo_a"], label["path_a"]),
            "b": skill_id(label["repo_b"], label["path_b"]),
            "group": label["repo_a"],
            "duplicate": label["label"] == "duplicate",
            "file": path.name,
        }
        for label in labels
    )
    known = rows["skill_id"].implode()
    found = pairs.filter(pl.col("a").is_in(known), pl.col("b").is_in(known))
    print(f"{path.name}: both skills of {len(found)} of {len(pairs)} pairs pass the filter")
    return found


def sides(pairs: pl.DataFrame, table: pl.DataFrame) -> list[pl.DataFrame]:
    return [
        pairs.select(skill_id=side).join(table, on="skill_id", how="left", maintain_order="left")
        for side in "ab"
    ]


def labelled_texts(run: Run, rows: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    labelled = rows.filter(pl.col("skill_id").is_in(pl.concat([pairs["a"], pairs["b"]]).implode()))
    texts = shards.read(run.layout, labelled, ["name", "description", "body", "body_hash"])
    return texts.with_columns(vector=pl.Series(embed_rows(run.layout, labelled, default_encoder())))


def gather_evidence(run: Run, rows: pl.DataFrame, pairs: pl.DataFrame) -> Evidence:
    found = {}

    def keep(run: Run, *, texts: pl.DataFrame, words: pl.DataFrame, common: pl.DataFrame) -> None:
        found.update(texts=texts, rarity=rarity.Rarity.of(words, common))

    linked = tasks.apply(run, [*text_steps(run), Shuffle("dedup: keep texts", keep)], rows)
    ends = pl.DataFrame(dict(zip("ab", (s["text"] for s in sides(pairs, linked)), strict=True)))
    texts = assemble(found["texts"], ends, found["rarity"])
    positions = texts.positions(ends)
    left, right = sides(pairs, labelled_texts(run, rows, pairs))
    alone = []
    for pair in ends.iter_slices(1):
        two = found["texts"].filter(pl.col("text").is_in(pair.row(0)))
        words, uses = rarity.words_of(two.unique("name_key")), rarity.uses_of(two)["use"]
        apart = assemble(two, pair, rarity.Rarity.of(words, rarity.common_shingles(uses)))
        alone.append(np.concatenate(measure(apart, apart.positions(pair))))
    return Evidence(
        in_corpus=np.column_stack(measure(texts, positions)),
        alone=np.array(alone),
        cosine=(left["vector"].to_numpy() * right["vector"].to_numpy()).sum(axis=1),
        vetoed=vetoed(texts, positions),
        held_out=(pairs["file"] == HELD_OUT).to_numpy(),
        duplicate=pairs["duplicate"].to_numpy(),
    )


def fit(evidence: Evidence, chosen: np.ndarray) -> Model:
    """Fit the text's weights, then what the cosine adds to them. A vetoed pair needs neither."""
    chosen = chosen[~(evidence.vetoed | evidence.held_out)[chosen]]
    in_corpus, duplicate = evidence.in_corpus[chosen], evidence.duplicate[chosen]
    text = LogisticRegression(C=REGULARISATION, solver="newton-cholesky").fit(
        np.vstack([in_corpus, evidence.alone[chosen]]),
        np.tile(duplicate, 2),
        sample_weight=np.full(2 * len(chosen), 0.5),
    )
    cosine = evidence.cosine[chosen]
    both = LogisticRegression(C=REGULARISATION, solver="newton-cholesky").fit(
        np.column_stack([text.decision_function(in_corpus), cosine]), duplicate
    )
    (scale, weight), bias = both.coef_[0], both.intercept_[0]
    nominates = np.quantile(cosine[duplicate], 1 - NOMINATED_SHARE)
    calibration = Calibration(*rounded(nominates, weight / scale, -bias / weight))
    return Model(
        bias=rounded(*text.intercept_)[0],
        weights=dict(zip(Features._fields, rounded(*text.coef_[0]), strict=True)),
        embeddings={
            DEFAULT_MODEL: calibration,
            PROFILE_MODELS["paper"]: replace(Calibration(), nominates=paper.NOMINATES),
        },
    )


def rounded(*values: float) -> list[float]:
    return [round(float(value), 3) for value in values]


def same_cluster(pairs: pl.DataFrame, rows: pl.DataFrame) -> np.ndarray:
    a, b = sides(pairs, rows.select("skill_id", "cluster_id"))
    return (a["cluster_id"] == b["cluster_id"]).fill_null(False).to_numpy()


def cross_validate(
    run: Run, rows: pl.DataFrame, pairs: pl.DataFrame, evidence: Evidence
) -> dict[str, np.ndarray]:
    """Cluster the whole corpus once per fold, by a model that never saw that fold's pairs."""
    texts, meanings, alone = (np.zeros(len(pairs), bool) for _ in range(3))
    for train, test in GroupKFold(FOLDS).split(evidence.cosine, groups=pairs["group"]):
        model = fit(evidence, train)
        texts[test] = same_cluster(pairs[test], link_texts(run, rows, model))
        meanings[test] = same_cluster(pairs[test], link_all(run, rows, model))
        odds = evidence.alone[test] @ list(model.weights.values()) + model.bias
        alone[test] = (odds >= 0) & ~evidence.vetoed[test]
    return {
        "same cluster, cross-validated": meanings,
        "the same, before the embedding method": texts,
        "the model on each pair alone, cross-validated": alone,
    }


def baselines(
    run: Run, rows: pl.DataFrame, pairs: pl.DataFrame, evidence: Evidence
) -> dict[str, np.ndarray]:
    a, b = sides(pairs, labelled_texts(run, rows, pairs))
    sets = zip(map(shingles, a["body"]), map(shingles, b["body"]), strict=True)
    return {
        "Jaccard of 5-word shingles at least 0.72": np.array(
            [len(x & y) >= 0.72 * len(x | y) for x, y in sets]
        ),
        "cosine of name and description at least 0.90": evidence.cosine >= 0.90,
        "same name": (a["name"].str.to_lowercase() == b["name"].str.to_lowercase()).to_numpy(),
    }


def shingles(body: str) -> set[tuple[str, ...]]:
    found = re.findall(r"\w+", body.lower())
    return set(zip(*(found[start:] for start in range(5)), strict=False))


def report(pairs: pl.DataFrame, rules: dict[str, np.ndarray]) -> None:
    for file in pairs["file"].unique(maintain_order=True):
        chosen = (pairs["file"] == file).to_numpy()
        truth = pairs["duplicate"].to_numpy()[chosen]
        print(f"\n{file}: {truth.sum()} duplicates in {len(truth)} pairs")
        print("| Rule | Precision | Recall |\n|---|---|---|")
        for rule, said in rules.items():
            right = (said[chosen] & truth).sum()
            print(
                f"| {rule} | {right / max(said[chosen].sum(), 1):.3f} | {right / truth.sum():.3f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--pairs", type=Path, action="append", help="default: labels/pairs*.jsonl")
    parser.add_argument("--built", help="also score this warehouse's latest ledger")
    parser.add_argument("--refit", action="store_true", help="overwrite the shipped model")
    options = parser.parse_args()

    run = open_run(options.scratch)
    rows = filtered_rows(run, options.corpus)
    files = options.pairs or sorted(LABELS.glob("pairs*.jsonl"))
    pairs = pl.concat(read_pairs(file, rows) for file in files)
    evidence = gather_evidence(run, rows, pairs)
    if options.refit:
        model = fit(evidence, np.arange(len(pairs)))
        SHIPPED.write_text(json.dumps(asdict(model), indent=2) + "\n", encoding="utf-8")

    rules = baselines(run, rows, pairs, evidence) | cross_validate(run, rows, pairs, evidence)
    shipped = link_all(run, rows)
    rules["same cluster, shipped model"] = same_cluster(pairs, shipped)
    if options.built:
        with skillmill.open_warehouse(options.built) as warehouse:
            ledger = warehouse.polars("SELECT skill_id, cluster_id FROM ledger")
        rules["same cluster, in the build"] = same_cluster(pairs, ledger)
    report(pairs, rules)


if __name__ == "__main__":
    main()
