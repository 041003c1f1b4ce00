"""Search beside plain BM25, on queries whose relevant skills are known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.search.metrics import DEPTH, Figure, Scores, compare, measure
from skillmill.search.queries import Query
from skillmill.search.searcher import Searcher
from skillmill.warehouse.database import Database

Marks = frozenset[tuple[str, str]]
"""The clusters and names by which a result is recognised as a skill."""


def evaluate_retrieval(
    database: Database, searcher: Searcher, queries: Sequence[Query]
) -> list[Figure]:
    """Score both systems. Labels are looked up in the ledger, so they may name dropped copies."""
    ledger = database.dicts("SELECT skill_id, repo, path, name, cluster_id FROM ledger")
    marks = {row["skill_id"]: _marks(row["cluster_id"], row["name"]) for row in ledger}
    labelled = _resolve(ledger, {x for query in queries for skill in query.relevant for x in skill})
    relevant = [
        [
            frozenset(mark for label in skill for found in labelled[label] for mark in marks[found])
            for skill in query.relevant
        ]
        for query in queries
    ]
    _report_unknown(queries, relevant)

    progress.expect("searching", len(queries))
    ours = []
    for query in queries:
        ours.append([match.skill_id for match in searcher.search(query.text, DEPTH)])
        progress.advance("searching")
    rankings = {"bm25": _bm25(database, [query.text for query in queries]), "search": ours}
    return compare(
        {
            system: [
                score([marks[skill_id] for skill_id in ranking], wanted)
                for ranking, wanted in zip(found, relevant, strict=True)
            ]
            for system, found in rankings.items()
        }
    )


def score(results: Sequence[Marks], relevant: Sequence[Marks]) -> Scores:
    """A result counts if it has a relevant skill's cluster or name, once per relevant skill."""
    unfound = list(relevant)
    hits = []
    for result in results:
        found = next((skill for skill in unfound if skill & result), None)
        hits.append(found is not None)
        if found is not None:
            unfound.remove(found)
    return measure(hits, len(relevant))


def _marks(cluster_id: str | None, name: str | None) -> Marks:
    pairs = {"cluster": cluster_id, "name": name}
    return frozenset((kind, value) for kind, value in pairs.items() if value)


def _resolve(ledger: Iterable[dict[str, str]], labels: set[str]) -> dict[str, list[str]]:
    """Find the skills that each label means, by the most exact reading that fits any."""
    readings: dict[str, dict[int, list[str]]] = {label: defaultdict(list) for label in labels}
    for row in ledger:
        path = PurePosixPath(row["path"])
        forms = (row["skill_id"], f"{row['repo']}/{path}", str(path), path.parent.name, row["name"])
        for exactness, form in enumerate(forms):
            if form in labels:
                readings[form][exactness].append(row["skill_id"])
    return {label: found[min(found)] if found else [] for label, found in readings.items()}


def _report_unknown(queries: Sequence[Query], relevant: Sequence[Sequence[Marks]]) -> None:
    unknown = [
        labels[0]
        for query, skills in zip(queries, relevant, strict=True)
        for labels, marks in zip(query.relevant, skills, strict=True)
        if not marks
    ]
    total = sum(map(len, relevant))
    examples = ", ".join(unknown[:5]) + (", ..." if len(unknown) > 5 else "")
    if len(unknown) == total:
        raise UsageError(f"none of the relevant skills is in this build: {examples}")
    if unknown:
        progress.note(
            f"{len(unknown)} of {total} relevant skills are not in this build, "
            f"and count as missed: {examples}"
        )


def _bm25(database: Database, tasks: Sequence[str]) -> list[list[str]]:
    """The baseline is another library's, at its defaults, so that it owes nothing to ours."""
    import bm25s

    ids: list[str] = []

    def texts() -> Iterable[str]:
        _, rows = database.stream("SELECT skill_id, name, description, body FROM skills")
        for skill_id, *fields in rows:
            ids.append(skill_id)
            yield "\n".join(fields)

    corpus = bm25s.tokenize(texts(), show_progress=False)
    if not ids:
        return [[] for _ in tasks]
    index = bm25s.BM25()
    index.index(corpus, show_progress=False)
    words = bm25s.tokenize(list(tasks), return_ids=False, show_progress=False)
    rows, scores = index.retrieve(words, k=min(DEPTH, len(ids)), show_progress=False)
    return [
        [ids[row] for row in found[scored > 0]] for found, scored in zip(rows, scores, strict=True)
    ]
