import json
import random

import pytest
from sklearn.metrics import cohen_kappa_score

from llm_server import LLMServer, completion, verdict
from skillmill.core.rubric import CATEGORIES
from skillmill.trials.judges.agreement import Pair, agreements
from support import cli, query, write_skill

PLUGIN = """
from skillmill import Opinion

def house(skill):
    number = int(skill.files["number.txt"])
    return Opinion(category="DATA" if number % 3 else "DEV", utility=number, safety=3)

def broken(skill):
    return 1 / 0
"""


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    """Six skills, each of which bundles its number, and a function that scores a judge on them."""
    for n in range(6):
        write_skill(tmp_path / "corpus" / "a/b" / f"s{n}", files={"number.txt": str(n)})
    (tmp_path / "mine.py").write_text(PLUGIN)
    write_labels(tmp_path, *({"category": "data", "utility": n + 1, "n": n} for n in range(6)))
    monkeypatch.chdir(tmp_path)
    return lambda *args: cli("eval", "judge", "--corpus", "corpus", "--format", "json", *args)


def write_labels(folder, *labels, name="labels.jsonl"):
    lines = ({"repo": "a/b", "path": f"s{one['n']}/SKILL.md", **one} for one in labels)
    (folder / name).write_text("\n".join(map(json.dumps, lines)))


def by_target(outcome):
    assert outcome.status == 0, outcome.err
    return {row.pop("target"): row for row in json.loads(outcome.out)}


def test_a_plug_in_is_scored_against_labels_from_several_files(evaluate, tmp_path):
    write_labels(tmp_path, {"safety": 3, "n": 0}, {"safety": 9, "n": 77}, name="safety.jsonl")
    outcome = evaluate("labels.jsonl", "safety.jsonl", "--judge", "mine.py:house")
    category, utility, safety = by_target(outcome).values()
    assert (category["skills"], category["agreement"], category["kappa"]) == (6, 0.667, 0)
    assert category["confusions"] == [{"expected": "DATA", "given": "DEV", "skills": 2}]
    figures = [utility[name] for name in ("agreement", "within_one", "spearman", "bias")]
    assert figures == [0, 1, 1, -1]
    assert (safety["skills"], safety["agreement"], safety["kappa"]) == (1, 1, None)
    assert "1 of 7 labelled skills cannot be found, such as a/b/s77/SKILL.md" in outcome.err
    assert "judged 6 by plugin:house" in outcome.err


def test_a_sample_is_seeded_and_holds_every_smaller_one(evaluate):
    def drawn(*args):
        outcome = evaluate("labels.jsonl", "--judge", "mine.py:house", "--disagreements", *args)
        return {row["path"] for row in json.loads(outcome.out)}

    assert len(drawn("--sample", 2)) == 2
    assert drawn("--sample", 2) < drawn("--sample", 3) != drawn("--sample", 3, "--seed", 1)


def test_an_llm_is_scored_against_another_judge_with_its_cost(evaluate):
    def script(call):
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
        reply = "?" if "name: s5" in call.text else json.dumps(verdict(utility=2))
        return completion(reply, usage=usage)

    with LLMServer(script) as server:
        outcome = evaluate("--against", "mine.py:house", "--llm-url", server.url, "--price", "2,10")
    rows = by_target(outcome)
    assert (rows["utility"]["skills"], rows["utility"]["agreement"]) == (5, 0.2)
    assert rows["safety"]["bias"] == 6
    assert "1 of 6 skills were not judged (malformed" in outcome.err
    assert "spent: 8 calls, 8,000 prompt tokens and 400 reply tokens, $0.0200" in outcome.err


def test_the_verdicts_are_those_that_the_build_gave(sample_warehouse, tmp_path):
    stored = "SELECT repo, path, category, utility, robustness, safety FROM verdicts JOIN ledger "
    labels = query(sample_warehouse, stored + "USING (skill_id)")
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    where = ("--warehouse", sample_warehouse, "--format", "json", "--sample", 8)
    for against in ([tmp_path / "labels.jsonl"], ["--against", "embedded"]):
        rows = by_target(cli("eval", "judge", *against, *where))
        assert [(row["skills"], row["agreement"]) for row in rows.values()] == [(8, 1)] * 4
    assert "has no LLM verdicts" in cli("eval", "judge", "--verdicts", *where).err


@pytest.mark.parametrize("seed", range(5))
def test_kappa_is_that_of_scikit_learn(seed):
    draw = random.Random(seed)
    for target, values in (("category", list(CATEGORIES)), ("safety", list(range(11)))):
        expected = draw.choices(draw.sample(values, 5), k=60)
        given = [one if draw.random() < 0.6 else draw.choice(values) for one in expected]
        [row] = agreements(
            [Pair("", "", target, *two) for two in zip(expected, given, strict=True)]
        )
        weights = None if target == "category" else "quadratic"
        kappa = cohen_kappa_score(expected, given, labels=values, weights=weights)
        assert row.kappa_low < row.kappa == round(kappa, 3) < row.kappa_high


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        ([], 2, "give one thing to score against"),
        (["labels.jsonl", "--against", "embedded"], 2, "give one thing"),
        (["labels.jsonl", "--judge", "llm"], 2, "give --llm-url"),
        (["labels.jsonl", "--judge", "best"], 2, "or FILE.py:FUNCTION"),
        (["labels.jsonl", "--judge", "gone.py:house"], 2, "cannot load gone.py"),
        (["labels.jsonl", "--judge", "mine.py:other"], 2, "mine.py defines no other"),
        (["labels.jsonl", "--judge", "mine.py:broken"], 1, "broken failed on a/b/s0/SKILL.md"),
        (["labels.jsonl", "--judge-weights", "mine.py"], 2, "does not hold weights"),
        (["labels.jsonl", "--corpus", "."], 2, "6 of 6 labelled skills cannot be found"),
        (["mine.py"], 2, "mine.py, line 2: each line must be one JSON object"),
    ],
)
def test_a_mistake_gets_one_line(args, status, words, evaluate):
    outcome = evaluate(*args)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert words in outcome.err
