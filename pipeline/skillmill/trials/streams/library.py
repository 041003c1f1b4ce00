"""The library of the arm `learn`: put into each step's sandbox, and taken out again."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl

from skillmill.build.table_dedup import dedup
from skillmill.check.folders import read_skills
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.provenance import Provenance
from skillmill.core.rubric import content_score
from skillmill.core.skill import Skill
from skillmill.deliver.library.answers import holds_answer
from skillmill.deliver.library.folder import Library
from skillmill.rules.judge.judges import Verdict, open_judge
from skillmill.trials import workspace, written
from skillmill.trials.arms import Offer
from skillmill.trials.episodes import UNUSED
from skillmill.trials.streams.memory import Memory
from skillmill.trials.tasks import Task, text_to_compare

_assessing = threading.Lock()


class Shelf:
    """The library during one step."""

    def __init__(self, stream: Task, step: int, memory: Memory, scratch: Path) -> None:
        self._stream, self._step, self._memory, self._scratch = stream, step, memory, scratch
        self._where = f"{stream.name}, step {step}"
        self.skills = self._marked(self._unpacked(memory.library))

    async def restock(self, rows: list[dict[str, Any]], published: Library) -> dict[str, Any]:
        """Take in what the agent has written. `rows` are of `trial_skills`, one for each skill.

        Return columns of `trials`.
        """
        before = self.skills
        await self._take_out()
        old, new = ({it.folder: it.content_hash for it in each} for each in (before, self.skills))
        for folder, _ in new.items() - old.items():
            self._memory.written_in.setdefault(folder, []).append(self._step)
        self.skills = self._marked(self.skills)
        if new != old:
            self._publish(published)

        edited = (
            row | {"changed": new.get(it.folder) != it.content_hash}
            for row, it in zip(rows, before, strict=True)
        )
        created = (
            UNUSED
            | {"name": it.name, "content_hash": it.content_hash, "created": True}
            | {"leaks": it.leaks}
            for it in self.skills
            if it.folder not in old
        )
        columns = {"trial_skills": [*edited, *created], "library_skills": len(self.skills)}
        if self.skills and self._step == len(self._stream.steps):
            columns |= await asyncio.to_thread(_assess, self.skills)
        return columns

    async def _take_out(self) -> None:
        try:
            archive = await workspace.packed_skills()
            self.skills, self._memory.library = self._unpacked(archive), archive
        except UsageError as error:
            progress.note(f"{self._where}: the library stays as it was: {error}")

    def _unpacked(self, archive: bytes) -> tuple[Offer, ...]:
        return written.unpacked(archive, self._scratch, self._where)

    def _marked(self, skills: Sequence[Offer]) -> tuple[Offer, ...]:
        return tuple(replace(skill, leaks=self._repeats_answer(skill)) for skill in skills)

    def _repeats_answer(self, skill: Offer) -> bool:
        """Of any step that made or edited it."""
        text = "\n".join(text_to_compare(skill.files / path) for path in skill.paths)
        steps = (self._stream.steps[at - 1] for at in self._memory.written_in[skill.folder])
        return any(holds_answer(text, step.answer, step.instruction) for step in steps)

    def _publish(self, library: Library) -> None:
        for skill in self.skills:
            task = f"{self._stream.name}, step {self._memory.written_in[skill.folder][-1]}"
            library.add(
                skill.folder, skill.read(), Provenance(task=task, repeats_answer=skill.leaks)
            )


def _assess(offered: Sequence[Offer]) -> dict[str, Any]:
    """What a build's dedup and embedded judge make of these skills."""
    found = (read_skills(skill.files)[skill.paths[0]] for skill in offered)
    skills = [skill for skill in found if isinstance(skill, Skill)]
    texts = [{"name": it.name, "description": it.description, "body": it.body} for it in skills]
    with _assessing:
        survivors = dedup(pl.DataFrame(texts), workers=1)["is_survivor"]
        verdicts = [it for it in open_judge("embedded").judge(skills) if isinstance(it, Verdict)]
    scores = (content_score(it.utility, it.robustness, it.safety) for it in verdicts)
    return {"library_clusters": int(survivors.sum()), "library_quality": fmean(scores)}
