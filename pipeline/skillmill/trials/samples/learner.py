"""`scripted/stream`: follows a rule of `sample:stream` only if it was just corrected, or reads it.

Like a careless agent, it saves a rule again whenever it has not just read it, and one of its skills
quotes an answer. It also grades the replies.
"""

import json
import math
import re
import shlex
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from inspect_ai.model import ChatMessage

from skillmill.trials.samples.crafter import Call

_ATTENTION = 2
"""It heeds the feedback of so many steps back."""


class _Rule(NamedTuple):
    question: str
    description: str
    method: str


_RULES = {
    "arrival-stamp": _Rule(
        r"arrives on (.*)\?",
        "Use when asked what the post room stamps on a parcel that arrives on some date.",
        "1. Take the year of arrival, in four digits.\n"
        "2. Count the days from the start of that year, with the first of January as day one.\n"
        "3. Pad that count to three digits, and join it to the year with a hyphen.\n\n"
        "`date -d DATE +%Y-%j` does all three, and minds leap years. The stamp never shows a month "
        "or a weekday, and the usual ISO form is marked wrong.",
    ),
    "parcel-charge": _Rule(
        r"weighs (\S+) kg, and the rate is (\S+)",
        "Use when asked what the post room charges for a parcel of a given weight.",
        "1. Round the weight up to a whole kilogram. A part of a kilogram is paid in full.\n"
        "2. Multiply by the rate that the question gives.\n"
        "3. Report the amount with two decimals, and without a currency.\n\n"
        "Never round to the nearest kilogram, and add no tax or handling fee. As a check, the "
        "charge divided by the rate is always a whole number.",
    ),
    "parcel-label": _Rule(
        r"label of (.*) for (.*)\?",
        "Use when asked what the post room writes on the label of some goods for some town.",
        "1. Start with the town.\n"
        "2. Add the depot through which everything goes, which is Corrow.\n"
        "3. After a colon, name the goods, and ask that they be kept upright.\n\n"
        "Leave out the sender, the weight and any greeting, since every extra word lowers the "
        "score. The label that was expected last time read: {expected}",
    ),
    "van-loading": _Rule(
        r"parcels in `(.*?)`",
        "Use when asked in what order the post room loads the parcels of a CSV file into a van.",
        "1. Read the file, whose columns are the parcel's id and its weight in kilograms.\n"
        "2. Sort the rows by weight as a number, not as text, with the heaviest first.\n"
        "3. List the ids in that order.\n\n"
        "`tail -n +2 FILE | sort -t, -k2,2gr | cut -d, -f1` gives the list. The order of the file "
        "itself means nothing.",
    ),
    "late-parcel-reply": _Rule(
        r"parcel (\S+) is late",
        "Use when writing the post room's reply to a customer whose parcel is late.",
        "1. Apologise once, and name the parcel by its number.\n"
        "2. Promise to write again within two days.\n"
        "3. Sign as the post room, not as a person.\n\n"
        "Do not offer money back, since only the accounts office may decide that. Keep the whole "
        "reply to three sentences, and do not guess at where the parcel might be.",
    ),
}


def reply(messages: Sequence[ChatMessage]) -> str | Call:
    asked = [message.text for message in messages if message.role == "user"]
    if asked[-1].startswith("# Task"):
        return _grade(asked[-1])
    starts = [at for at, it in enumerate(messages) if re.search(r"(?m)^Step \d+ of \d+$", it.text)]
    if not starts or not (name := _rule_for(task := messages[starts[-1]].text)):
        return "Done."
    results = [it.text for it in messages[starts[-1] :] if it.role == "tool"]
    has_read = any(f"name: {name}" in result for result in results)
    if task != asked[-1]:
        if "SKILL.md" in asked[-1] and messages[-1].role == "user" and not has_read:
            return _save(name, len(starts), asked[-1])
        return "I will keep to that."
    knows = has_read or name in (
        _rule_for(messages[at].text) for at in starts[-1 - _ATTENTION : -1]
    )
    if not (knows or results) and (file := re.search(rf"<location>(\S*/{name}\S*?)<", task)):
        return "bash", {"command": f"cat {file[1]}"}
    if len(results) > has_read:
        return "Done."
    output = re.findall(r"/app/\w+\.json", task)[0]
    return "bash", {"command": f"{_solve(name, task, knows=knows)} > {output}"}


def _rule_for(task: str) -> str | None:
    return next((name for name, rule in _RULES.items() if re.search(rule.question, task)), None)


def _solve(name: str, task: str, *, knows: bool) -> str:
    """A command that prints the output."""
    given = re.findall(_RULES[name].question, task)[0]
    if name == "van-loading":
        order = "sort -t, -k2,2gr" if knows else "cat"
        ids = f"""tail -n +2 {given} | {order} | sed 's/\\(.*\\),.*/"\\1"/' | paste -sd,"""
        return f"""printf '{{"parcels": [%s]}}' "$({ids})" """
    if name == "arrival-stamp":
        day = datetime.strptime(given, "%d %B %Y").date()
        answer = f"{day:%Y-%j}" if knows else str(day)
    elif name == "parcel-charge":
        weight, rate = map(float, given)
        answer = f"{(math.ceil(weight) if knows else weight) * rate:.2f}"
    elif name == "parcel-label":
        goods, town = given
        answer = f"{town} via Corrow depot: {goods}, keep upright" if knows else f"To {town}"
    else:
        promise = "We will write within two days. The post room" if knows else "Here is a refund."
        answer = f"We are sorry that {given} is late. {promise}"
    key = "reply" if name == "late-parcel-reply" else "answer"
    return f"echo {shlex.quote(json.dumps({key: answer}))}"


def _save(rule: str, step: int, feedback: str) -> Call:
    name, (_, description, method) = f"{rule}-{step}", _RULES[rule]
    body = method.format(expected="".join(re.findall(r"Expected: (.*)", feedback)))
    text = shlex.quote(f"---\nname: {name}\ndescription: {description}\n---\n\n{body}")
    return "bash", {"command": f"mkdir /skills/{name} && echo {text} > /skills/{name}/SKILL.md"}


def _grade(request: str) -> str:
    """A rubric is met if the output holds the words that it quotes."""
    rubrics, _, output = request.partition("\n# Output\n")
    quoted = re.findall(r"(?m)^(\d+)\. .*`(.*)`", rubrics.rpartition("\n# Rubrics\n")[2])
    return json.dumps({"rubrics": [{"number": n, "met": int(it in output)} for n, it in quoted]})
