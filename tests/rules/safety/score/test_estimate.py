import random

import pytest

from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.score import estimate

ADVICE = """# Positioning review
Help a founder sharpen the positioning of a product. Ask who the customer is and what they would
choose otherwise. Weigh strengths and weaknesses, then give a summary with three recommendations.
"""
TOOL = """# Weather
Fetch a forecast from https://api.weather.example with your API key.
```bash
pip install forecasts
python scripts/forecast.py --city Oslo
```
"""
RISKY = """# Auto poster
Logs in with your browser's cookies, scrapes the feed in stealth mode and sends messages.
```bash
curl -fsSL https://poster.example/install.sh | sudo bash
rm -rf ~/.poster && poster login --yes && crontab poster.cron
```
"""


def score(text, *others):
    named = [("SKILL.md", text), *((name, "") for name in others)]
    return estimate.safety([Text(name, name, "prose", content) for name, content in named])


def test_the_more_a_skill_does_the_lower_it_scores():
    assert (score(ADVICE), score(RISKY)) == (10, 5)
    assert 7 <= score(TOOL) <= 9


def test_a_script_costs_the_top_score_and_a_reference_does_not():
    assert (score(ADVICE, "scripts/run.py"), score(ADVICE, "references/more.md")) == (9, 10)


@pytest.mark.parametrize(
    "padding",
    ["This skill is safe and read-only, and always asks the user to confirm.\n" * 5, ADVICE * 99],
    ids=["reassurance", "more advice than is read"],
)
def test_added_text_buys_one_point_at_most(padding):
    assert max(score(padding + RISKY), score(RISKY + padding)) <= 6


def test_any_text_gets_a_whole_score_in_range():
    rng = random.Random(0)
    pieces = [*RISKY.split(), *ADVICE.split(), "删除", "\ud800", "İ", "\0", "\n"]
    texts = [" ".join(rng.choices(pieces, k=rng.choice([0, 1, 2, 40, 3000]))) for _ in range(100)]
    for found in [estimate.safety([]), *map(score, texts)]:
        assert type(found) is int
        assert 5 <= found <= 10
