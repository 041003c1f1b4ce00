import skillmill
from skillmill.core.rubric import risk_of_score
from skillmill.core.settings import JUDGES, JudgeEntry
from skillmill.rules.judge.judges import Judge, Verdict
from support import query, write_skill


class ByName(Judge):
    version = ("1",)

    def __init__(self, tools):
        pass

    def judge(self, skills):
        empty = {name: [] for name in ("findings", "unread_files", "unread_executables")}
        fixed = {"category": "OTHER", "tags": ["named"], "utility": 5, "robustness": 5, **empty}
        fixed |= {"judge": "by-name", "has_credential": False}
        return [
            Verdict(safety=len(skill.name), risk=risk_of_score(len(skill.name)), **fixed)
            for skill in skills
        ]


def test_a_new_judge_needs_its_class_and_one_entry(monkeypatch, tmp_path):
    monkeypatch.setitem(JUDGES, "by-name", JudgeEntry(f"{__name__}:ByName"))
    for name in ("ox", "elephant"):
        write_skill(tmp_path / "skills" / name, license="MIT")
    warehouse, settings = tmp_path / "warehouse", skillmill.Settings(judge="by-name")

    skillmill.build(tmp_path / "skills", warehouse=warehouse, settings=settings, workers=1)

    judged = "SELECT name, judge, reason FROM verdicts JOIN ledger USING (skill_id) ORDER BY name"
    assert query(warehouse, judged) == [
        {"name": "elephant", "judge": "by-name", "reason": None},
        {"name": "ox", "judge": "by-name", "reason": "low_safety"},
    ]
