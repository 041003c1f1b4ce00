import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from llm_server import LLMServer, fitting, verdict
from skillmill.check.folders import read_skills
from skillmill.core.errors import UsageError
from skillmill.core.resources import data_path
from skillmill.core.settings import Settings
from skillmill.core.skill import Skill
from skillmill.models.encoders import summary
from skillmill.rules.judge import models, weights
from skillmill.rules.judge.features import extract
from skillmill.rules.judge.judges import Tools
from skillmill.stages.judge.steps import check_judge, judge_embedded
from skillmill.training import shipped_judge
from skillmill.training.fitting import Example
from skillmill.training.judge import cross_validate
from support import cli, prose, query, write_registry, write_skill

# Labels that the shipped weights would never give, so that only learning can reproduce them.
TOPICS = {
    "Bake sourdough bread in a home oven": {"category": "AUTH", "utility": 1, "robustness": 1},
    "Tune the strings of a concert violin": {"category": "COMMS", "utility": 10, "robustness": 10},
}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, BLAS's threads take longer to meet than a small product takes."""
    with threadpool_limits(1):
        yield


def described(topic, seed):
    return {"description": f"{topic}. {prose(seed, 6)[3:].strip()}", "body": prose(seed) + topic}


@pytest.fixture
def labelled(tmp_path):
    """Write 24 skills in three repositories, and return their labels."""
    labels = []
    for number in range(24):
        topic, repo = list(TOPICS)[number % 2], f"repo{number % 3}"
        write_skill(
            tmp_path / "corpus" / repo / f"s{number}", license="MIT", **described(topic, number)
        )
        labels.append({"repo": repo, "path": f"s{number}/SKILL.md", **TOPICS[topic]})
    return labels


def train(tmp_path, lines):
    file = tmp_path / "labels.jsonl"
    file.write_text(
        "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
    )
    (tmp_path / "corpus").mkdir(exist_ok=True)
    options = ("--corpus", tmp_path / "corpus", "--out", tmp_path / "mine.npz", "--format", "json")
    return cli("train", "judge", file, *options)


def test_trained_weights_are_measured_and_then_judge_new_skills(labelled, tmp_path, run, rows_of):
    lost = {"repo": "repo0", "path": "gone/SKILL.md", "utility": 3}
    outcome = train(tmp_path, [*labelled, lost])
    figures = json.loads(outcome.out)
    assert [(f["model"], f["labels"]) for f in figures] == [(t, 24) for t in models.TARGETS]
    assert all(figure["cross_validated"] > 0.85 for figure in figures)
    assert "1 of 25 labelled skills cannot be found" in outcome.err

    rows = rows_of({f"new{n}": described(topic, 50 + n) for n, topic in enumerate(TOPICS)})
    assert judge_embedded(run, rows)["category"].to_list() != ["AUTH", "COMMS"]
    settings = Settings(judge_weights=str(tmp_path / "mine.npz"))
    assert check_judge(settings) != check_judge(Settings())
    judged = judge_embedded(replace(run, settings=settings), rows)
    assert judged["category"].to_list() == ["AUTH", "COMMS"]
    assert judged["utility"][0] < 4 < 7 < judged["utility"][1]


def test_a_model_without_labels_stays_as_shipped(labelled, tmp_path):
    outcome = train(tmp_path, [{**label, "category": None, "utility": None} for label in labelled])
    assert [figure["model"] for figure in json.loads(outcome.out)] == ["robustness"]
    mine, shipped = (
        weights.load_weights((tmp_path / "mine.npz").read_bytes()),
        weights.load_weights(),
    )
    assert np.array_equal(mine["category"].term_weights, shipped["category"].term_weights)
    measured = weights.accuracy_of((tmp_path / "mine.npz").read_bytes())
    assert measured["category"] == weights.accuracy_of()["category"]
    assert measured["robustness"].labels == 24


def test_an_llm_s_verdicts_can_be_learned(labelled, tmp_path):
    repos = {folder.name: folder for folder in (tmp_path / "corpus").iterdir()}
    warehouse = ("--warehouse", tmp_path / "built")

    def script(call):
        if "robustness" not in call.schema["properties"]:
            return fitting(call.schema)
        return verdict(**next(label for topic, label in TOPICS.items() if topic in call.text))

    with LLMServer(script) as server:
        registry = write_registry(tmp_path / "registry.yaml", repos)
        built = cli(
            "build", "--registry", registry, "--llm-url", server.url, "--workers", 1, *warehouse
        )
    assert built.status == 0
    outcome = cli(
        "train", "judge", "--verdicts", "--out", tmp_path / "w", "--format", "json", *warehouse
    )
    category = json.loads(outcome.out)[0]
    assert (category["labels"], category["cross_validated"]) == (24, 1)


def test_one_ruling_teaches_a_category_and_the_rest_is_not_forgotten(sample_warehouse, tmp_path):
    where = ("--warehouse", sample_warehouse, "--rulings", tmp_path / "rulings.yaml")
    training = ("train", "judge", "--out", tmp_path / "w", "--format", "json", *where)
    assert "nothing to learn from" in cli(*training).err
    cli("rule", "upgrade-node-packages", "--category", "SECURITY", "--reason", "r", *where)
    (figure,) = json.loads(cli(*training).out)
    assert (figure["labels"], figure["measure"]) == (1, "accuracy on rulings")

    skills = query(sample_warehouse, "SELECT name, description, body, category FROM skills")
    features = [extract(one["name"], one["description"], one["body"]) for one in skills]
    vectors = Tools().embed([summary(one["name"], one["description"]) for one in skills])
    guesses = models.predict(weights.load_weights((tmp_path / "w").read_bytes()), features, vectors)
    pairs = zip(skills, guesses, strict=True)
    changed = {one["name"]: new.category for one, new in pairs if new.category != one["category"]}
    siblings = {f"upgrade-{tool}-packages": "SECURITY" for tool in ("node", "python", "rust")}
    assert {("upgrade-node-packages", "SECURITY")} < changed.items() <= siblings.items()


def test_nothing_of_a_repository_reaches_the_model_that_is_measured_on_it():
    def example(repo, extra):
        features = extract(f"repo{repo}", prose(repo, 12), prose(repo))
        return Example(str(repo), features, np.zeros(384, "f4"), {"category": repo}, extra)

    def fitter(rest):
        fitted_to.append({example.repo for example in rest})
        return weights.load_weights()["category"]

    examples, fitted_to = [example(r, extra) for r in range(4) for extra in (False, True)], []
    cross_validate("category", fitter, examples, folds=4)
    assert sorted(sorted(set("0123") - repos) for repos in fitted_to) == [[r] for r in "0123"]
    assert cross_validate("category", fitter, examples[:2], folds=4) is None


def test_weights_are_fitted_afresh_and_carry_their_accuracy(labelled, tmp_path, monkeypatch):
    files = [tmp_path / name for name in ("labels", "extra", "aside")]
    for number, file in enumerate(files):
        file.write_text("\n".join(map(json.dumps, labelled[number::3])))
    monkeypatch.setattr(shipped_judge, "SHIPPED", tmp_path / "fresh.npz")
    shipped_judge.main(tmp_path / "corpus", *files)
    measured = weights.accuracy_of((tmp_path / "fresh.npz").read_bytes())
    assert measured["category"] == (1, 8)
    assert measured["robustness"].figure > 0.85


def test_a_list_of_keywords_earns_under_half_a_point_of_utility():
    skills = [
        skill
        for skill in read_skills(data_path("registry", "sample")).values()
        if isinstance(skill, Skill)
    ]

    def utility(padding):
        texts = [(one.name, f"{one.description} {padding(one)}", one.body) for one in skills]
        vectors = Tools().embed([summary(name, description) for name, description, _ in texts])
        return weights.load_weights()["utility"].scores([extract(*t) for t in texts], vectors)

    stuffed = utility(lambda one: ", ".join(sorted(set(re.findall(r"[a-z]{5,}", one.body)))[:30]))
    assert (stuffed - utility(lambda one: "")).mean() < 0.5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("repo,path", "line 2: each line must be one JSON object"),
        ({"path": "p", "utility": 3}, "line 2: a label is an object with a `repo` and a `path`"),
        ({"repo": "r", "path": "p"}, "line 2: it has none of category, utility, robustness"),
        ({"repo": "r", "path": "p", "category": "FOOD"}, "line 2: category must be one of"),
        ({"repo": "r", "path": "p", "utility": 11}, "line 2: utility must be a whole number"),
        ({"repo": "r", "path": "p", "utility": 3}, "1 of 1 labelled skills cannot be found"),
        ("", "holds no labels"),
    ],
)
def test_bad_labels_are_named(line, message, tmp_path):
    outcome = train(tmp_path, ["", line])
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "mine.npz").exists()


def altered(**changes):
    with np.load(
        io.BytesIO(weights.encode_weights({"robustness": weights.load_weights()["robustness"]}, {}))
    ) as small:
        arrays = {
            name.replace("robustness", target): small[name]
            for name in small
            for target in models.TARGETS
        }
    file = io.BytesIO()
    np.savez(file, **arrays | changes)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: None, "cannot read"),
        (lambda: b"", "not an .npz file"),
        (lambda: altered()[:-500], "not an .npz file"),
        (lambda: altered(format=0), "another version"),
        (lambda: altered(format=np.array([{}])), "allow_pickle=False"),
        (altered, "category model is damaged"),
    ],
)
def test_bad_weights_are_refused_before_work_starts(content, message, tmp_path):
    file = tmp_path / "weights.npz"
    if (data := content()) is not None:
        file.write_bytes(data)
    with pytest.raises(UsageError, match=message):
        check_judge(Settings(judge_weights=str(file)))
