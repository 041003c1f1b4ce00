from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from skillmill.core.rubric import BEYOND_CODE, FLAGS
from skillmill.engine.rows import SCHEMA
from skillmill.rules.judge import embedded, tags
from skillmill.stages.judge.steps import judge_embedded
from skillmill.warehouse import storage
from support import prose

PROGRAM = {"scripts/tool": b"\x7fELF\x02\x01\x01" + bytes(64)}
IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(64)
HELM = {
    "name": "helm-rollback",
    "description": "Roll back a failed Helm release on a Kubernetes cluster and confirm that the "
    "pods are healthy. Use when a deployment fails after `helm upgrade`.",
    "body": "1. Run `helm history RELEASE` and pick the last revision that was deployed.\n"
    "2. Ask the user before you run `helm rollback RELEASE REVISION --wait`.\n"
    "3. Check the pods with `kubectl rollout status`; if they are not ready, read their events.\n"
    "4. Tell the user which Kubernetes resources changed, and never delete the namespace.\n",
}


def by_path(rows, column):
    return dict(
        zip(rows["path"].str.strip_suffix("/SKILL.md"), rows[column].to_list(), strict=True)
    )


def test_a_skill_gets_a_whole_verdict(run, rows_of):
    rows = rows_of({"a": {**HELM, "tags": "[On Call]", "files": {"assets/flow.png": IMAGE}}})
    judged = judge_embedded(run, rows)
    [row] = judged.to_dicts()
    assert judged.schema == SCHEMA
    assert (row["judge"], row["category"], row["stage"]) == ("embedded", "DEVOPS-INFRA", None)
    assert row["tags"][0] == "on-call"
    assert {"helm", "rollback"} <= set(row["tags"])
    assert row["utility"] >= 7
    assert (row["flags"], row["unread_files"]) == ([], ["assets/flow.png"])


def test_members_are_judged_in_rank_order_until_one_passes(run, rows_of):
    bad = {"name": "same", "files": PROGRAM}
    rows = rows_of({"a/1": bad, "a/2": bad, "a/3": {}, "a/4": {}, "a/5": {}, "b/1": bad})
    licence = pl.when(pl.col("path") == "a/3/SKILL.md").then(pl.lit("none"))
    rows = rows.with_columns(license_status=licence.otherwise("license_status"))
    judged = judge_embedded(run, rows)
    assert [path for path, name in by_path(judged, "judge").items() if name] == [
        "a/1",
        "a/4",
        "b/1",
    ]
    assert judged.drop_nulls("stage").select("path", "stage", "reason").rows() == [
        ("a/1/SKILL.md", "judge", "unread_executable"),
        ("b/1/SKILL.md", "judge", "unread_executable"),
    ]
    assert "scripts/tool" in by_path(judged, "detail")["a/1"]


def test_a_batch_with_nothing_to_judge_is_left_alone(run, rows_of):
    rows = rows_of({"a": {}}).with_columns(stage=pl.lit("filter"))
    assert judge_embedded(run, rows).equals(rows)
    assert judge_embedded(run, rows.clear()).equals(rows.clear())


def test_verdicts_do_not_depend_on_the_batch(run, rows_of):
    rows = rows_of({f"s{n}": {"body": prose(n, 60 * n)} for n in range(1, 9)})
    together = judge_embedded(run, rows.reverse()).reverse()
    storage.delete_folder(run.layout.private("cache", "verdicts"))
    assert pl.concat(judge_embedded(run, row) for row in rows.iter_slices(1)).equals(together)


def test_a_warm_pass_reads_no_text_and_loads_no_model(run, rows_of, monkeypatch):
    rows = rows_of({"a": HELM, "b": {"files": PROGRAM}})
    cold = judge_embedded(run, rows)
    storage.delete([run.layout.private(shard) for shard in rows["shard"]])
    storage.delete_folder(run.layout.private("packs"))
    monkeypatch.delattr("skillmill.stages.judge.steps.default_encoder")
    monkeypatch.delattr(embedded, "load_weights")
    assert judge_embedded(run, rows).equals(cold)


def test_the_release_s_embedding_model_does_not_reach_the_judge(run, rows_of):
    other = replace(run, settings=replace(run.settings, embedding_model="no/such-model"))
    assert judge_embedded(other, rows_of({"a": HELM}))["category"].item() == "DEVOPS-INFRA"


TODOS = "".join(f"## Step {n}\n\n[TODO: describe what happens in this step]\n\n" for n in range(9))
SAYS_NOTHING = "Counts the beehives of an orchard and reports which of them need a new queen."
FLAWS = [
    (
        "vague_purpose",
        "utility",
        {"name": "worktree-manager", "description": "The Worktree Manager skill"},
    ),
    ("vague_purpose", "utility", {"description": "'TODO: say what this does, and when'"}),
    ("placeholder", "robustness", {"body": TODOS}),
    ("no_steps", "robustness", {"description": SAYS_NOTHING, "body": f"{SAYS_NOTHING}\n" * 5}),
    ("syntax_error", "robustness", {"files": {"scripts/a.py": "import os\n  print(os.name)\n"}}),
]


@pytest.mark.parametrize(("flag", "facet", "skill"), FLAWS)
def test_a_flaw_is_quoted_and_caps_its_facet(flag, facet, skill, run, rows_of, tmp_path):
    [row] = judge_embedded(run, rows_of({"a": skill})).to_dicts()
    [finding] = row["findings"]
    assert (row["flags"], row["stage"]) == ([flag], None)
    assert row[facet] <= 4
    lines = (tmp_path / "repo/a" / finding["file"]).read_text().split("\n")
    assert finding["quotation"] in lines[finding["line"] - 1]


def test_the_embedded_judge_s_rules_raise_no_flag_that_the_card_calls_unmeasured():
    rules = Path(embedded.__file__).parents[1]
    files = [*rules.glob("safety/**/*.py"), *rules.glob("safety/**/*.toml")]
    files += (rules / "judge" / name for name in ("quality.py", "scripts.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    assert tuple(flag for flag in FLAGS if f'"{flag}"' not in source) == BEYOND_CODE


def test_look_alikes_of_flaws_earn_no_flag(run, rows_of):
    skills = {
        "one-todo": {"body": prose(1) + "\nTODO: cover Windows too.\n"},
        "template-in-code": {"body": f"{prose(2)}\n```\n{TODOS * 3}```\n"},
        "index": {
            "description": SAYS_NOTHING,
            "body": f"{SAYS_NOTHING}\n" * 5,
            "files": {"references/steps.md": prose(3)},
        },
        "newer-python": {"files": {"scripts/a.py": "type Pair[T] = tuple[T, T]\n"}},
        "script-template": {"files": {"scripts/a.py": "def {{ name }}():\npass\n"}},
        "chinese": {
            "name": "饺子",
            "description": "根据用餐人数计算包饺子需要的面粉和馅料用量并列出采购清单",
        },
    }
    assert by_path(judge_embedded(run, rows_of(skills)), "flags") == {name: [] for name in skills}


def test_tags_say_more_than_the_name(run, rows_of):
    body = "Stream the ledger from Kafka into Postgres. Debezium watches the replica.\n" * 6
    skill = {"description": "Sync the ledger from Kafka to Postgres.", "body": body}
    found = judge_embedded(run, rows_of({"ledger-sync-patterns": skill}))["tags"].item()
    assert found[0] == "ledger"
    assert {"kafka", "postgres", "debezium"} <= set(found)
    assert "patterns" not in found


def test_tags_are_spelled_one_way_and_never_missing():
    merged = tags.merge(["Node.js", "#C++", "CI/CD", "\x1b"], ["ci_cd", "C#", "x" * 41], "DEV")
    assert merged == ["node.js", "c++", "ci-cd", "c#"]
    assert tags.merge([], ["!"], "AI-ML") == ["ai-ml"]
