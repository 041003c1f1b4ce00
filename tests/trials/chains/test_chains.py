"""From questions to chains, scores and rewards, with a model behind a loopback endpoint."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skillmill
from chain_fixtures import question, rows_of, write_lines
from llm_server import LLMServer, error
from skillmill.core.resources import data_path
from skillmill.trials.chains import fusing, prompts
from skillmill.trials.chains.questions import Chain, Question
from skillmill.trials.samples import switcher
from support import cli
from trial_fixtures import reply
from trial_rows import store

WORDS = "ash birch cedar elm fir hazel larch maple oak pine"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_API_KEY", "dummy-key-of-the-test")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    write_lines("q.jsonl", [question(it, answer=WORDS, eval_type="f1") for it in ("sums", "plans")])


def saying(text):
    response = reply()
    response.body["choices"][0]["message"]["content"] = text
    return response


def tags(tag, *texts):
    return "".join(f"<{tag}_{n}>{text}</{tag}_{n}>" for n, text in enumerate(texts, 1))


def planted(call):
    """It scores 0.9 on sums and 0.7 on plans, but 0.5 on both if plans follow sums."""
    if call.text.startswith((fusing.FUSE, fusing.CHECK)):
        return saying(switcher.reply(call.text))
    asked = re.findall(r"What is (\w+)", call.text)
    right = [5, 5] if asked == ["sums", "plans"] else [9 if it == "sums" else 7 for it in asked]
    answers = (" ".join(WORDS.split()[:n] + ["wrong"] * (10 - n)) for n in right)
    return saying(tags("answer", *answers))


def stored(sql):
    return json.loads(cli("sql", sql, "--warehouse", "w", "--format", "json").out)


def run(server, *words):
    model = "--model", "openai-api/local/m", "--model-url", server.url
    status, out, err = cli("eval", *words, *model, "--warehouse", "w", "--format", "json")
    return status, json.loads(out or "[]"), err


def test_questions_are_calibrated_fused_and_scored_and_nothing_is_paid_for_twice():
    calibrate = "run", "q.jsonl", "--trials", 1
    fuse = "chains", "q.jsonl", "--count", 1, "--to", "out"
    with LLMServer(planted) as server:
        status, _, err = run(server, *fuse)
        assert (status, "finish `eval run` on these questions first" in err) == (2, True)

        assert "stopped at the budget" in run(server, *calibrate, "--max-tokens", 400)[2]
        assert len(server.calls) < 6
        _, switches, _ = run(server, *calibrate)
        assert [(row["first_domain"], row["chained"], row["entropy"]) for row in switches] == [
            ("plans", 80, 1),
            ("sums", 50, 1.5),
        ]
        assert (run(server, *calibrate)[1], len(server.calls)) == (switches, 6)

        _, made, _ = run(server, *fuse)
        assert [row["kept"] for row in made] == [1, 0, 1]
        assert (run(server, *fuse)[1], len(server.calls)) == (made, 10)

        _, levels, _ = run(server, "run", "out/chains.jsonl", "--trials", 1)
        assert [(row["level"], row["entropy"], row["change"]) for row in levels] == [
            ("low", 1, 0),
            ("high", 2.25, -30),
            ("all", 1.625, -15),
        ]
        assert sum("treasure hunt" in call.text for call in server.calls[10:]) == 2

    steps = "SELECT label, reward, tokens FROM trials WHERE level = 'high' AND arm = 'alone'"
    assert stored(f"{steps} ORDER BY step") == [
        {"label": "sums skill", "reward": 0.9, "tokens": 220},
        {"label": "plans skill", "reward": 0.7, "tokens": None},
    ]
    chain = json.loads(Path("out/chains.jsonl").read_text().splitlines()[0])
    perfect = tags("answer", WORDS, WORDS) + tags("skill", *(it["label"] for it in chain["steps"]))
    assert "<skill_1>" in chain["prompt"][0]["content"]
    assert skillmill.chain_reward([perfect], [chain["steps"]], scale="out/scale.json") == [1]


def test_rubrics_are_graded_a_missing_answer_scores_0_and_an_error_is_tried_again():
    rubrics = [{"rubric_detail": "It rhymes.", "rubric_weight": 2}]
    write_lines("q.jsonl", [question("verse", answer=None, rubrics=rubrics), question("sums")])
    command = "run", "q.jsonl", "--trials", 1

    def model(call):
        if "It rhymes." in call.text:
            return saying('{"rubrics": [{"number": 1, "met": 0.5}]}')
        return saying(tags("answer", "sums1"))

    with LLMServer(lambda call: error(400, "no such model")) as server:
        assert run(server, *command)[0] == 1
        server.script = model
        assert [row["alone"] for row in run(server, *command)[1]] == [75, 75]
    found = stored("SELECT DISTINCT step, reward, failure FROM trials WHERE arm = 'chained'")
    assert {tuple(row.values()) for row in found} == {
        (1, 1, None),
        (1, 0.5, "wrong_values"),
        (2, 0, "format"),
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["q.jsonl", "--arms", "none"], "--arms does not apply to q.jsonl"),
        (["sample", "--pairs", "3"], "--pairs is for a file of questions"),
        ([data_path("registry", "streams", "post-room", "instruction.md")], "is not a folder"),
        (["absent.jsonl"], "one file of questions or chains"),
    ],
)
def test_a_mistake_gets_one_line(words, message):
    status, _, err = cli("eval", "run", *words, "--model", "scripted/switching")
    assert (status, message in err, err.count("\n")) == (2, True, 1)


@pytest.mark.parametrize(
    ("second", "verdicts", "reason"),
    [
        ("Take your answer to step 2, 12, or 2.5. Is it elm or oak?", ["ok", "OK."], None),
        ("Given that you got 2, is it elm or oak?", [], "leaks: step 1"),
        ("Is it elm or oak? It is an Elm tree.", ["ok", "leaks"], "leaks: step 2"),
        ("Is it fir or oak?", ["ok", "changed"], "changed: step 2"),
        ("Is it elm or oak?", ["ok", "independent"], "independent: step 2"),
        ("Is it elm or oak?", ["ok"], "malformed: the check gave no verdict on step 2"),
        ("", [], "malformed: the reply lacks"),
    ],
)
def test_a_fused_chain_is_rejected_for_a_reason(second, verdicts, reason):
    steps = [question("a", answer="2"), question("b", question="Elm or oak?", answer="elm")]
    chain = Chain.of([Question(**step) for step in steps])
    replies = ["<scenario>A wood.</scenario>" + tags("step", "Count.", second)]
    replies.append(tags("verdict", *verdicts))

    async def ask(prompt):
        return replies.pop(0)

    if reason:
        with pytest.raises(fusing.Rejected, match=reason):
            asyncio.run(fusing.fuse(chain, ask))
    else:
        assert asyncio.run(fusing.fuse(chain, ask)).fused == ["Count.", second]


def test_the_last_closed_tag_is_the_answer():
    said = "I use <answer_1>...</answer_1>. <ANSWER_1> a\nb </ANSWER_1> <answer_1>cut sho"
    assert prompts.numbered(said + "<answer_10>c</answer_10>", "answer", 2) == ["a\nb", ""]


def test_the_reward_weighs_answers_and_the_entropy_of_the_named_skills(tmp_path):
    labels = {
        "arithmetic": {"domain": "a", "to_domain": {"b": 2}, "from_domain": {"b": 1}},
        "writing poems": {"domain": "b", "to_domain": {"a": 1}, "from_domain": {"a": 1.5}},
    }
    scale = write_lines(
        tmp_path / "s", [{"model": "m", "labels": labels, "entropies": [1, 2, 2, 3]}]
    )
    steps = [question("a", "arithmetic"), question("b", "writing poems")]
    right = tags("answer", "a1", "b1")
    cases = {
        "": 0,
        tags("answer", "a1", "no"): 0.35,
        right + tags("skill", "arithmetic"): 0.7,
        right + tags("skill", "adding numbers", "poetry"): 1,
        # Their entropies, 1 and 3, have the ranks 1/8 and 7/8.
        right + tags("skill", "writing poems", "arithmetic"): 0.7 + 0.3 * 0.25,
    }
    for completions in (cases, [[{"role": "assistant", "content": text}] for text in cases]):
        rewards = skillmill.chain_reward(
            completions=list(completions), steps=[steps] * 5, scale=scale, trainer_state=None
        )
        assert rewards == pytest.approx(list(cases.values()))
    with pytest.raises(skillmill.UsageError, match="lacks the label c skill"):
        skillmill.chain_reward([""], [[question("c"), *steps]], scale=scale)
    with pytest.raises(skillmill.UsageError, match=r"is not the scale\.json"):
        skillmill.chain_reward([""], [steps], scale="q.jsonl")


def test_the_reward_needs_neither_inspect_nor_beam():
    code = "from skillmill import chain_reward; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"inspect_ai", "apache_beam"}.isdisjoint(loaded)


def test_the_report_maps_the_switches_with_their_names_as_text(sample_warehouse, tmp_path):
    warehouse = shutil.copytree(sample_warehouse, tmp_path / "tried")
    steps = [("<b>sums", "sums"), ("plans", "plans")]
    rows = [row for task in "abcdefgh" for row in rows_of(task, steps, (0.9, 0.7), (0.5, 0.5))]
    store(warehouse, rows + rows_of("back", steps[::-1], (1, 1), (1, 1)))
    assert cli("report", "-o", "page.html", "--warehouse", warehouse).status == 0
    section = (
        Path("page.html").read_text().partition('id="switching"')[2].partition("</section>")[0]
    )
    assert re.findall(r'(?s)<td class="(\w+)">.*?<b>(.*?)</b>', section) == [
        ("harms", "1.50"),
        ("unsure", "1.00"),
    ]
    assert "&lt;b&gt;sums" in section
