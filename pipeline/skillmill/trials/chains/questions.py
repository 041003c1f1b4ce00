"""Labelled questions and chains of them, as the JSON lines that hold them."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar, get_args
from unicodedata import normalize

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    model_validator,
)

from skillmill.core.errors import UsageError
from skillmill.core.json_lines import read_objects
from skillmill.core.records import digest
from skillmill.core.resources import data_path
from skillmill.core.validation import first_mistake, without_nulls
from skillmill.trials.outcomes import storable
from skillmill.trials.streams.answers import score_answer
from skillmill.trials.streams.steps import Rubric, Step

Level = Literal["low", "medium", "high"]
LEVELS: tuple[Level, ...] = get_args(Level)
LONGEST = 10


def _text(value: object) -> object:
    if isinstance(value, int | float):
        return json.dumps(value)
    return storable(normalize("NFC", value.strip())) if isinstance(value, str) else value


_Text = Annotated[str, BeforeValidator(_text)]


class Question(BaseModel):
    id: _Text = ""
    domain: _Text = Field(min_length=1)
    label: _Text = Field(min_length=1, validation_alias=AliasChoices("label", "skill"))
    question: _Text = Field(min_length=1)
    answer: _Text = ""
    eval_type: Annotated[
        Literal["exact_match", "numeric", "f1", "rubric_judge"], BeforeValidator(_text)
    ] = "exact_match"
    numeric_tolerance: float = Field(default=1e-4, ge=0)
    rubrics: tuple[Rubric, ...] = ()

    _nulls = model_validator(mode="before")(without_nulls)

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if fault := self.as_step().fault:
            raise ValueError(fault)
        self.id = self.id or digest(self.question)[:8]
        return self

    def as_step(self) -> Step:
        """It is scored as a step of a stream is."""
        return Step(task_id=0, instruction=self.question, **dict(self))

    def score(self, answer: str) -> float:
        if self.rubrics:
            raise UsageError(f"the question {self.id} has rubrics, which only a model can score")
        return score_answer(self.as_step(), answer)


class Chain(BaseModel):
    """Questions in order. A pair for calibration has no level, and is not fused."""

    id: str
    level: Level | None = None
    entropy: float | None = None
    scenario: str = ""
    fused: list[str] = []
    """Each step as the scenario asks it."""
    steps: list[Question] = Field(min_length=2, max_length=LONGEST)

    @classmethod
    def of(
        cls, steps: list[Question], level: Level | None = None, entropy: float | None = None
    ) -> Self:
        path = " > ".join(f"{step.label}/{step.id}" for step in steps)
        name = f"{level}-{digest(path)[:8]}" if level else path
        return cls(id=name, level=level, entropy=entropy, steps=steps)


class _Saved(Chain):
    level: Level

    @model_validator(mode="after")
    def _is_fused(self) -> Self:
        if len(self.fused) != len(self.steps):
            raise ValueError(f"it has {len(self.steps)} steps, but {len(self.fused)} are fused")
        return self


_Kind = TypeVar("_Kind", Question, _Saved)


def file_named(name: str) -> Path:
    sample = name == "sample:switching"
    return data_path("registry", "questions.jsonl") if sample else Path(name).expanduser()


def holds_chains(file: Path) -> bool:
    return any("fused" in entry for _, entry in islice(read_objects(file, "the questions"), 1))


def read_chains(file: Path) -> list[Chain]:
    return list(_valid(_Saved, file))


def read_questions(file: Path) -> list[Question]:
    """Check a whole file, so that a bad last line is found before anything is paid for."""
    if holds_chains(file):
        raise UsageError(f"{file} holds chains: give the questions that they were drawn from")
    questions = list(_valid(Question, file))
    domains = domains_of(questions)
    if stray := next((it for it in questions if it.domain != domains[it.label]), None):
        both = f"{stray.domain} and {domains[stray.label]}"
        raise UsageError(f"{file}: the label {stray.label} is in both {both}: rename it in one")
    if len(set(domains.values())) < 2:
        raise UsageError(f"{file}: a switch needs questions from at least two domains")
    return questions


def domains_of(questions: Sequence[Question]) -> dict[str, str]:
    return {question.label: question.domain for question in questions}


def _valid(kind: type[_Kind], file: Path) -> Iterator[_Kind]:
    seen = set()
    for place, entry in read_objects(file, "the questions"):
        try:
            found = kind.model_validate(entry)
        except ValidationError as error:
            raise UsageError(f"{place}: {first_mistake(error)}") from None
        if found.id in seen:
            raise UsageError(f"{place}: it repeats an earlier line, or that line's id")
        seen.add(found.id)
        yield found
