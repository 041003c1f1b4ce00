"""What a cluster changes: partitions, and lanes for the LLM."""

import shutil
from dataclasses import replace

import pytest

import skillmill
from llm_server import LLMServer
from skillmill.build import driver
from skillmill.stages.shared import lanes
from support import cli, contents, query


def test_takedowns_rulings_and_an_llm_give_the_same_rows_in_lanes(
    sample_warehouse, tmp_path, monkeypatch
):
    monkeypatch.setattr("skillmill.warehouse.blobs.PART_SIZE", 4)
    one = shutil.copytree(sample_warehouse, tmp_path / "one")
    for ruling in (("be-concise", "--keep"), ("upgrade-*", "--drop")):
        assert cli("rule", *ruling, "--reason", "A test.", "--warehouse", one).status == 0
    with (one / "rulings.yaml").open("a") as file:
        file.write("- {repo: sample/commons, path: skills/release-nots, drop: true, reason: A.}\n")
    many = shutil.copytree(one, tmp_path / "many")
    deny = ("skills/release-notes", "sample/garage/skills/recipe-scalng")
    with LLMServer() as server:
        settings = skillmill.Settings(deny=deny, judge="llm", llm=skillmill.LLM(url=server.url))
        build = {"registry": "sample", "settings": settings, "workers": 1}
        skillmill.build(warehouse=one, partitions=1, **build)
        calls = len(server.calls)
        sized = driver.sized
        monkeypatch.setattr(driver, "sized", lambda *given: replace(sized(*given), lanes=3))
        skillmill.build(warehouse=many, partitions=4, **build)
        assert len(server.calls) == 2 * calls
    assert contents(many) == contents(one)
    hints = query(many, "SELECT code FROM warnings WHERE detail LIKE '%nearest path%' ORDER BY 1")
    assert [row["code"] for row in hints] == ["deny_unmatched", "ruling_not_applied"]
    assert query(many, "FROM ledger WHERE reason = 'denied'")


@pytest.mark.parametrize(
    ("limits", "count"),
    [
        ({"concurrency": 20, "requests_per_minute": 100, "budget_tokens": 1001}, 8),
        ({"concurrency": 20, "requests_per_minute": 3, "budget_tokens": 0}, 3),
        ({"concurrency": 2, "requests_per_minute": 9, "budget_tokens": 9}, 2),
        ({"concurrency": 8, "requests_per_minute": 9, "budget_tokens": 9, "batch": True}, 1),
    ],
)
def test_the_lanes_together_keep_to_the_llms_limits(run, limits, count):
    llm = skillmill.LLM(url="http://127.0.0.1:9", model="any", **limits)
    run = replace(run, settings=skillmill.Settings(llm=llm), lanes=lanes.count(50, llm))
    shares = [lanes.client(run, lane).llm for lane in range(run.lanes)]
    assert len(shares) == count
    for limit in limits.keys() - {"batch"}:
        assert limits[limit] - count < sum(vars(one)[limit] for one in shares) <= limits[limit]
    lanes.store(run, 0).tokens_spent = 5
    assert [lanes.store(run, lane).tokens_spent for lane in (0, 1)] == [5, 0]


def test_the_pairs_of_each_method_are_counted(sample_warehouse):
    pairs = {row["method"]: row for row in query(sample_warehouse, "FROM dedup_pairs")}
    links = "SELECT count(*) AS n FROM duplicates WHERE tier = '{}'"
    for method in ("exact", "minhash"):
        (linked,) = query(sample_warehouse, links.format(method))
        assert pairs[method]["accepted"] == linked["n"] > 0
    assert all(one["nominated"] == one["accepted"] + one["rejected"] for one in pairs.values())
