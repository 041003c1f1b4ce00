import json
import re

import pytest

from llm_server import LLMServer
from skillmill import LLM, open_warehouse
from skillmill.models.llm.messages import count_tokens
from skillmill.search.searcher import Searcher
from support import cli

TWO_NEEDS = "Extract the tables from report.pdf.\nThen build an Excel workbook with pivot tables."
FIVE_NEEDS = "\n".join(
    f"{need} " * 6
    for need in (
        "Extract tables from these PDF documents.",
        "Speed up our slow PostgreSQL queries.",
        "Bake a loaf of sourdough bread.",
        "Renew the TLS certificates of the web server.",
        "Find the commit behind the regression with git bisect.",
    )
)


def names(matches):
    return [match.name for match in matches]


def test_one_need_gets_one_skill(searcher):
    assert names(searcher.select("My sourdough loaf never rises")) == ["sourdough"]


def test_two_needs_get_two_skills_and_no_namesake(searcher):
    assert sorted(names(searcher.select(TWO_NEEDS))) == ["pdf-tables", "spreadsheet-formulas"]


def test_never_more_than_three(searcher):
    assert len(searcher.select(FIVE_NEEDS)) == 3


@pytest.mark.parametrize(
    "task", ["Teach my parrot to whistle", "Who won the league in 1998?", "帮我给小猫起个名字"]
)
def test_none_when_nothing_fits(searcher, task):
    assert searcher.select(task) == []


def test_the_budget_holds_to_the_token(searcher):
    both = sum(match.tokens for match in searcher.select(TWO_NEEDS))
    assert len(searcher.select(TWO_NEEDS, both)) == 2
    assert 0 < sum(match.tokens for match in searcher.select(TWO_NEEDS, both - 1)) < both
    assert searcher.select(TWO_NEEDS, 1) == []


def choosing(*wanted):
    """Pick the candidates whose bodies hold these words."""

    def script(call):
        shown = re.split(r"Candidate \d+", call.text)
        chosen = [next(n for n, text in enumerate(shown) if n and word in text) for word in wanted]
        return {"reason": "scripted", "chosen": chosen}

    return script


def select(warehouse, server, *extra):
    options = ("--select", "--llm-url", server.url, "--format", "json", "--warehouse", warehouse)
    return cli("search", TWO_NEEDS, *options, *extra)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (("openpyxl", "pdfplumber", "openpyxl"), ["spreadsheet-formulas", "pdf-tables"]),
        ((), []),
    ],
)
def test_an_llm_reads_the_bodies_and_chooses(warehouse, wanted, expected):
    with LLMServer(choosing(*wanted)) as server:
        rows = json.loads(select(warehouse, server).out)
    assert [row["name"] for row in rows] == expected
    assert server.calls[0].text.count("BEGIN UNTRUSTED") == 9


def test_an_llm_cannot_overspend(warehouse, searcher):
    budget = max(match.tokens for match in searcher.search(TWO_NEEDS, 50))
    with LLMServer(choosing("openpyxl", "pdfplumber")) as server:
        rows = json.loads(select(warehouse, server, "--budget", budget).out)
    assert [row["name"] for row in rows] == ["spreadsheet-formulas"]


def test_a_choice_outside_the_candidates_fails_the_run(warehouse):
    with LLMServer(lambda call: {"reason": "", "chosen": [99]}) as server:
        status, out, err = select(warehouse, server)
    assert (status, out) == (1, "")
    assert "no usable selection" in err


def test_the_prompt_fits_a_small_context(warehouse):
    with LLMServer() as server, open_warehouse(warehouse) as opened:
        searcher = Searcher(opened, llm=LLM(url=server.url, context_tokens=2048))
        searcher.search(TWO_NEEDS)
        assert server.requests == []
        searcher.select(TWO_NEEDS * 100)
    [call] = server.calls
    used = sum(count_tokens(message["content"]) for message in call.body["messages"])
    assert 1500 < used <= 2048 - call.body["max_tokens"]
