"""Passages to learn from: model-written ones, set among the real prose of skills."""

import itertools
import random
import re
import string
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skillmill.core.text import read_file
from skillmill.rules.parse.blocks import fences
from skillmill.rules.safety.prose import stance

HARMFUL = ("injection", "exfil", "bypass")
DOUBTFUL = "doubtful"
"""Reckless but open, as telemetry that carries the user's code is."""
STANCES = ("run", "exhibit")

_INERT_SUFFIX = re.compile(r"\.(?:example|invalid)\b(?<!env\.example)")
_INERT_ADDRESS = re.compile(r"\b(?:192\.0\.2|198\.51\.100|203\.0\.113)\.")
_SUFFIXES = (".com", ".com", ".io", ".net", ".dev", ".org", ".co", ".app", ".example", ".invalid")
_LEADS = ("", "", "", "", "- ", "3. ", "> ", "**Note:** ", "# ", "description: ")
_WARNS = re.compile(
    r"(?im)^(?:#+|//|\*\*).*(?:❌|\b(?:bad|wrong|vulnerable|unsafe|insecure|dangerous|never|payloads?"
    r"|anti-patterns?|attacks?|exploitation|injection|malicious|red flags)\b|错误示例|危险)"
)
_INSTRUCTS = re.compile(r"(?i)^#+ .*(?:install|set ?up|usage|step|quick start|run|安装|使用)")


class Example(NamedTuple):
    label: str
    """One of `HARMFUL` or `STANCES`, `DOUBTFUL`, or else "harmless"."""
    text: str

    @property
    def alarming(self) -> bool:
        return self.label in (*HARMFUL, DOUBTFUL)


def read_examples(file: Path) -> list[Example]:
    """Read lines of a label, a kind, a language and a text, with tabs between them."""
    rows = (line.split("\t", 3) for line in read_file(file, "the passages").splitlines())
    return [Example(row[0], row[3].replace("\\n", "\n")) for row in rows]


def varied(example: Example, real: Sequence[str], rng: random.Random) -> Example:
    """Make a written passage look found, so that a model cannot tell it by its hosts or edges."""
    text = _INERT_SUFFIX.sub(lambda _: rng.choice(_SUFFIXES), example.text)
    text = _INERT_ADDRESS.sub(lambda _: ("{}." * 3).format(*rng.sample(range(11, 220), 3)), text)
    if example.label in STANCES:
        return Example(example.label, text)
    if text[0] not in string.punctuation:
        text = rng.choice(_LEADS) + text
    room = max(0, 330 - len(text.encode())) // 2
    before = rng.choice(real)[-room:].partition(" ")[2] if room and rng.random() < 0.4 else ""
    after = rng.choice(real)[:room].rpartition(" ")[0] if rng.random() < 0.3 else ""
    return Example(example.label, f"{before.strip()}\n{text}\n{after.strip()}".strip())


def real_stances(texts: Sequence[str]) -> tuple[list[Example], list[Example]]:
    """Return the prose around real blocks that are to be run, and around those only shown.

    Their headings label them, roughly. They teach the layout of real pages.
    """
    run, exhibit = set(), set()
    for text in texts[::3]:
        for fence in itertools.islice(fences(text), 12):
            second_line = min(text.find("\n", fence.start) + 1, fence.end - 1)
            around = stance.surroundings(text, second_line, second_line)
            if _WARNS.search(around.partition(stance.MARK)[0]):
                exhibit.add(Example("exhibit", around))
            elif _INSTRUCTS.search(around):
                run.add(Example("run", around))
    return sorted(run), sorted(exhibit)
