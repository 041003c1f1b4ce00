"""Recall of the approximate FAISS searches against exact ones, on a corpus's own embeddings.

python benchmarks/dedup_neighbours.py CORPUS --scratch DIR
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
from dedup_corpus import filtered_rows, link_texts, open_run

from skillmill.index import vectors
from skillmill.models.encoders import DEFAULT_MODEL, default_encoder
from skillmill.stages.dedup import cells
from skillmill.stages.dedup.model import shipped_model
from skillmill.stages.shared.embeddings import embed_rows

QUERIES = 2000
ANSWERS = 10


def found_share(found: np.ndarray, truth: np.ndarray, counted: np.ndarray) -> float:
    return float((truth[:, :, None] == found[:, None, :]).any(axis=2)[counted].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--scratch", type=Path, required=True)
    options = parser.parse_args()

    run = open_run(options.scratch)
    rows = link_texts(run, filtered_rows(run, options.corpus))
    survivors = embed_rows(run.layout, rows.filter(rank=0).sort("skill_id"), default_encoder())
    queries, others = survivors[:QUERIES], survivors[QUERIES:]
    wanted = cells.NEIGHBOURS + 1
    nominates = shipped_model().embeddings[DEFAULT_MODEL].nominates

    with mock.patch.multiple(vectors, EXACT_UP_TO=np.inf):
        cosines, nearest = vectors.build_index(survivors).search(queries, wanted)
        answers = vectors.build_index(others).search(queries, ANSWERS)[1]
    with mock.patch.multiple(vectors, EXACT_UP_TO=0, ALL_PAIRS_UP_TO=0):
        found = vectors.neighbours(survivors, wanted)[1][:QUERIES]
        answered = vectors.build_index(others).search(queries, ANSWERS)[1]

    another = nearest != np.arange(len(queries))[:, None]
    print(f"{len(survivors):,} vectors, {len(queries):,} of them asked about")
    for least in (nominates, 0.9):
        recall = found_share(found, nearest, another & (cosines >= least))
        print(f"neighbours at cosine {least:.2f} or more: {recall:.3f}")
    print(f"top {ANSWERS} of a held-out query: {found_share(answered, answers, answers >= 0):.3f}")


if __name__ == "__main__":
    main()
