"""A verifier's reward, and a failure's class: one of SkillsBench's, by rules of our own."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

_DETAIL = 300
_INSTALLER = ": nothing was done, since"
"""What an installer says in a sandbox."""
_EXCEPTION = re.compile(r"(?m)^(?:E +)?((?:[\w.]+(?:Error|Exception)|Failed)\b.*|assert .*)")
_FILE = r"(?:file|output|report|director(?:y|ies)|[\w/.-]+\.[a-z][a-z0-9]{0,4})\b"
_ABSENT = r"(?:not (?:be )?(?:found|created|generated|written|exist)|n't exist|must exist|missing)"
# A trial takes the first class that any of its failed tests shows, by its message or its name.
_CLASSES = {
    "no_output": (
        rf"FileNotFoundError|No such file|{_FILE} (?:(?:is|was|does|at) )?{_ABSENT}"
        rf"|missing (?:\w+ )?(?:files?\b|output\b|/)|\bexists\(\)",
        r"(?:file|output)s?_(?:exists?|created)",
    ),
    "format": (
        r"(?:JSONDecode|UnicodeDecode|Parser?|Scanner|EmptyData|Syntax|Key|Type)Error|BadZipFile"
        r"|\b(?:schema|headers?|malformed|invalid (?:json|format)|wrong (?:format|type|columns))\b"
        r"|\bmissing (?:\w+ )?(?:keys?|fields?|columns?)\b|\b(?:must|should) be an? |isinstance\(",
        r"schema|format|structure|valid_json|header|columns",
    ),
    "incomplete": (
        r"\b(?:missing|incomplete|too few|fewer than|NotImplementedError)\b",
        r"complete|coverage|present|row_count",
    ),
    "wrong_values": (r"AssertionError|^assert |^Failed\b", r"$^"),
}


class Verdict(NamedTuple):
    reward: float | None
    failure: str | None
    detail: str | None


class _Failed(NamedTuple):
    test: str
    message: str


def judge(written: str | None, report: str | None, output: str) -> Verdict:
    """Read a reward, and explain one under 1 from pytest's CTRF report or else from the output."""
    if (reward := _reward(written or "")) == 1:
        return Verdict(1, None, None)
    failures = list(_reported(report))
    # A script under `set -e` stops at failed tests, before it writes their reward.
    if reward is None and (written is not None or not failures):
        what = f"the reward {written[:40]!r}, not a number from 0 to 1" if written else "no reward"
        return Verdict(None, "infrastructure", f"the verifier wrote {what}: {_last_words(output)}")
    failures = failures or [_Failed("", line) for line in _EXCEPTION.findall(output)]
    for failure, (message, name) in _CLASSES.items():
        for test in failures:
            if re.search(message, test.message, re.I | re.M) or re.search(name, test.test, re.I):
                return Verdict(reward or 0, failure, shortened(": ".join(filter(None, test))))
    return Verdict(reward or 0, "unknown", _last_words(output))


def raised(output: str) -> str | None:
    """The last exception in a program's output."""
    return next(map(shortened, reversed(_EXCEPTION.findall(output))), None)


def _last_words(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and _INSTALLER not in line]
    return raised(output) or (shortened(lines[-1]) if lines else "the verifier printed nothing")


def shortened(text: str) -> str:
    return " ".join(text[: 4 * _DETAIL].split())[:_DETAIL]


def _reward(text: str) -> float | None:
    with suppress(ValueError, TypeError, RecursionError):
        value: Any = json.loads(text) if text.lstrip().startswith("{") else text
        if isinstance(value, dict):
            value = value.get("reward", *list(value.values())[:1] * (len(value) == 1))
        if 0 <= float(value) <= 1:
            return float(value)
    return None


def _reported(report: str | None) -> Iterator[_Failed]:
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        for test in json.loads(report or "")["results"]["tests"]:
            if test["status"] == "failed":
                # A trace also quotes the test's source, whose other messages did not come true.
                trace = test.get("trace") or ""
                lines = re.findall(r"(?m)^E +(.*)", trace) or [test.get("message") or trace]
                yield _Failed(test["name"].rpartition("::")[2], "\n".join(lines)[:2000])
