import json
import re

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from llm_server import LLMServer
from skillmill.models.encoders import DEFAULT_MODEL
from support import cli, prose, write_library, write_skill


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """Some skills, of which one has a copy, one needs several calls, and one is never sent."""
    monkeypatch.chdir(tmp_path)
    skills = write_library(tmp_path / "skills", 3)
    write_skill(skills / "copy/skill-000", license="MIT")
    write_skill(skills / "unlicensed")
    files = {"scripts/a.sql": prose(1, 8000), "table.csv": "1,2\n" * 9000}
    write_skill(skills / "long", license="MIT", files=files)
    return skills, "--workers", 1


def estimate(*args):
    outcome = cli("estimate", *args, "--format", "json")
    assert outcome.status == 0, outcome.err
    return {row.pop("step"): row for row in json.loads(outcome.out)}


def test_the_estimate_and_the_preview_are_what_a_build_then_spends(sources, tmp_path):
    rows = estimate(*sources, "--price", "2,10,1")
    llm = rows["llm"]
    assert list(rows) == ["embedded", "llm", "cascade", "dedup"]
    assert rows["embedded"]["dollars"] == 0 <= rows["cascade"]["dollars"] <= llm["dollars"]
    dollars = (2 * llm["prompt_tokens"] - llm["cacheable_tokens"] + 10 * llm["reply_tokens"]) / 1e6
    assert llm["dollars"] == round(dollars, 4) < llm["most_dollars"]
    assert not (tmp_path / "skillmill-warehouse/releases").exists()

    with LLMServer() as server:
        built = cli("build", *sources, "--llm-url", server.url)
        server.requests.clear()
        assert estimate(*sources, "--llm-url", server.url)["llm"]["calls"] == 0
        assert server.requests == []
    tokenizer = Tokenizer.from_file(hf_hub_download(DEFAULT_MODEL, "tokenizer.json"))
    tokenizer.no_truncation()
    texts = [message["content"] for call in server.calls for message in call.body["messages"]]
    assert llm["calls"] == len(server.calls) > 4
    read = sum(len(tokenizer.encode(text)) for text in texts)
    assert llm["prompt_tokens"] == pytest.approx(read, rel=0.15)
    previews = re.findall(r"(\d+) calls, about ([\d,]+)", built.err)
    assert previews == [(str(llm["calls"]), f"{llm['prompt_tokens']:,}")] * 2
    assert built.err.index("calls, about") < built.err.index("judge: embedded judge")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "name a folder"),
        ([".", "--price", "3"], "as in 3,15"),
        ([".", "--price", "0,15,0,60"], "write decimals with a point"),
        ([".", "--price", "2,50 10,00"], "write decimals with a point"),
        ([".", "--llm-context", 2048], "4096 tokens"),
    ],
)
def test_a_mistake_gets_one_line(args, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("estimate", *args)
    assert (outcome.status, outcome.err.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert words in outcome.err
