"""A judge on trial, ours or a plug-in, and the verdicts that a build would take from it."""

import os
import runpy
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.labels import Place, Values, values_of
from skillmill.core.plugins import Plugin, as_plugin
from skillmill.core.settings import JUDGES
from skillmill.rules.judge.embedded import EmbeddedJudge
from skillmill.rules.judge.judges import ASKING, Tools, Unjudged, Verdict, open_judge
from skillmill.stages.judge import plugins
from skillmill.trials.judges.samples import Sample


def find_judge(given: str) -> str | Plugin:
    """Return the name of a judge of ours, or run `FILE.py:FUNCTION` and return its plug-in."""
    if given in JUDGES:
        return given
    file, _, name = given.rpartition(":")
    if not file:
        raise UsageError(f"a judge is {', '.join(JUDGES)} or FILE.py:FUNCTION, not {given!r}")
    try:
        names = runpy.run_path(os.path.expanduser(file))
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {file}: {type(error).__name__}: {error}") from error
    if name not in names:
        raise UsageError(f"{file} defines no {name}")
    return as_plugin(names[name])


def verdicts_of(judge: str | Plugin, tools: Tools, sample: Sample) -> dict[Place, Values]:
    """Judge a sample, and say how that went. A skill that could not be judged is left out."""
    started = time.monotonic()
    outcomes = dict(zip(sample, _outcomes(judge, tools, sample), strict=True))
    verdicts = {place: one for place, one in outcomes.items() if isinstance(one, Verdict)}
    if failures := [one.cause for one in outcomes.values() if isinstance(one, Unjudged)]:
        problem = f"{len(failures):,} of {len(sample):,} skills were not judged ({failures[0]})"
        if not verdicts:
            raise RunError(problem)
        progress.note(f"{problem}, and are left out")
    counts = Counter(verdict.judge for verdict in verdicts.values()).most_common()
    shares = " and ".join(f"{count:,} by {name}" for name, count in counts)
    progress.note(f"judged {shares} in {time.monotonic() - started:,.0f} s")
    return {place: values_of(verdict) for place, verdict in verdicts.items()}


def _outcomes(judge: str | Plugin, tools: Tools, sample: Sample) -> Sequence[Verdict | Unjudged]:
    skills = list(sample.values())
    static = EmbeddedJudge(tools).judge(skills)
    if isinstance(judge, Plugin):
        return [
            plugins.on_skill(judge, place.repo, skill, verdict)
            for (place, skill), verdict in zip(sample.items(), static, strict=True)
        ]
    if not JUDGES[judge].asks_llm:
        return static
    opened = open_judge(judge, replace(tools, embedded=lambda _: static))
    if (cost := opened.estimate(skills)).calls:
        progress.note(f"judging with the LLM: {cost}")
        progress.expect(ASKING, cost.calls)
    return opened.judge(skills)
