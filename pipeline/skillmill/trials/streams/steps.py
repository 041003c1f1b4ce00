"""A stream on disk: `instruction.md` holds its steps, and `tasks_spec.json` how each is scored."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import pydantic
from pydantic import BaseModel, BeforeValidator, Field

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file, unfenced
from skillmill.core.validation import first_mistake, without_nulls

SPEC = "environment/tasks_spec.json"
TESTS = "tests/test_outputs.py"
SHORT_ANSWERS = ("exact_match", "numeric", "f1")
SCORERS = (*SHORT_ANSWERS, "programmatic", "rubric_judge")

_BREAK = re.compile(r"(?m)^[ \t]*---TASK_BREAK---[ \t]*$")
_OUTPUT = re.compile(r"task_(\d+)_output\.json")
_TEST = re.compile(r"(?m)^def (test_task_?(\d+)_output_exists)\(")

_Text = Annotated[str, BeforeValidator(lambda value: str(value).strip())]


class Rubric(BaseModel, frozen=True):
    rubric_detail: str
    rubric_weight: float = Field(allow_inf_nan=False)
    """The points that it gives or, if negative, takes."""


class Step(BaseModel, frozen=True):
    """An entry of the specification, whose other keys are ignored."""

    task_id: int = Field(ge=0)
    instruction: str = ""
    eval_type: _Text = ""
    answer: _Text = ""
    numeric_tolerance: float = Field(default=1e-4, ge=0, allow_inf_nan=False)
    rubrics: tuple[Rubric, ...] = ()
    output_files: tuple[str, ...] = ()
    domain: _Text | None = None
    test: str | None = None
    """The name of its function in `TESTS`."""

    _nulls = pydantic.model_validator(mode="before")(without_nulls)

    @property
    def scorer(self) -> str:
        return "rubric_judge" if self.rubrics else self.eval_type

    @property
    def output(self) -> str:
        return f"/app/task_{self.task_id:03}_output.json"

    @property
    def fault(self) -> str | None:
        """Why no output could score."""
        if self.scorer not in SCORERS:
            return f"its eval_type is {self.eval_type!r:.40}, not one of {', '.join(SCORERS)}"
        if self.scorer in SHORT_ANSWERS and not self.answer:
            return "it has no answer"
        if self.scorer == "programmatic" and not self.test:
            return f"{TESTS} has no test_task{self.task_id:03}_output_exists"
        if self.scorer == "rubric_judge" and not any(it.rubric_weight > 0 for it in self.rubrics):
            return "it has no rubric of positive weight"
        return None


def is_stream(folder: Path) -> bool:
    return (folder / SPEC).is_file()


def read_steps(folder: Path, instruction: str) -> tuple[Step, ...]:
    """A task of one piece has no steps."""
    texts = [text.strip() for text in _BREAK.split(instruction) if text.strip()]
    if not is_stream(folder):
        if len(texts) > 1:
            raise UsageError(f"its instruction has several steps, but it has no {SPEC}")
        return ()
    entries = _entries(folder / SPEC)
    source = read_file(folder / TESTS, "the tests") if (folder / TESTS).is_file() else ""
    tests = {int(number): name for name, number in _TEST.findall(source)}
    # A step that is shipped as a task of its own comes with its whole stream's specification.
    ids = sorted(entries) if len(entries) == len(texts) else list(map(_named_id, texts))
    if not ids or not entries.keys() >= set(ids):
        raise UsageError(f"its instruction has {len(texts)} steps, and {SPEC} {len(entries)}")
    steps = (entries[task_id] for task_id in ids)
    return tuple(
        step.model_copy(update={"instruction": _told(step, text), "test": tests.get(step.task_id)})
        for step, text in zip(steps, texts, strict=True)
    )


def has_tests(steps: Iterable[Step]) -> bool:
    return any(step.scorer == "programmatic" for step in steps)


def uses_pytest(folder: Path) -> bool:
    return any("pytest" in read_file(file, "the tests") for file in folder.glob("tests/*.py"))


def _entries(file: Path) -> dict[int, Step]:
    try:
        listed = json.loads(unfenced(read_file(file, "the specification")))
        entries = pydantic.TypeAdapter(list[Step]).validate_python(listed)
    except pydantic.ValidationError as error:
        raise UsageError(f"{SPEC}: {first_mistake(error)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{SPEC} is not JSON: {error}") from None
    by_id = {entry.task_id: entry for entry in entries}
    if twice := [entry.task_id for entry in entries if by_id[entry.task_id] is not entry]:
        raise UsageError(f"{SPEC} has the task_id {twice[0]} twice")
    return by_id


def _named_id(text: str) -> int:
    named = _OUTPUT.findall(text)
    return int(named[-1]) if named else -1


def _told(step: Step, text: str) -> str:
    """The step's text, and where to write if that is needed and not said."""
    if step.output in text or step.output_files or step.scorer == "programmatic":
        return text
    return f'{text}\n\nWrite your answer to `{step.output}`, as {{"answer": "..."}}.'
