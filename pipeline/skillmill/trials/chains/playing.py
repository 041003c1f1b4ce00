"""What a model does with a chain in each arm: answer it `alone` or `chained`, or `fuse` it."""

from collections.abc import Mapping
from dataclasses import dataclass

from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, Model, get_model
from inspect_ai.solver import TaskState

from skillmill.core.errors import RunError
from skillmill.trials.chains import fusing, prompts
from skillmill.trials.chains.questions import Chain, Question
from skillmill.trials.experiment import Trial
from skillmill.trials.outcomes import storable
from skillmill.trials.players import Row
from skillmill.trials.streams import grader
from skillmill.trials.streams.answers import marked
from skillmill.trials.verdicts import Verdict


@dataclass(frozen=True)
class ChainPlayer:
    """A `Player` that needs no agent and no sandbox."""

    chains: Mapping[str, Chain]
    grader: Model | None

    def sample(self, trial: Trial) -> Sample:
        return Sample(trial.task)

    def columns(self, trial: Trial) -> Row:
        chain = self.chains[trial.task]
        return {"level": chain.level, "entropy": chain.entropy}

    async def play(self, state: TaskState, trial: Trial) -> list[Row]:
        async def ask(prompt: str) -> str:
            asked = ChatMessageUser(content=prompt)
            output = await get_model().generate([asked])
            state.messages += [asked, output.message]
            return storable(output.completion)

        chain, state.messages = self.chains[trial.task], []
        if trial.arm.name == "fuse":
            return [await _fused(chain, ask)]
        if trial.arm.name == "alone":
            texts = [step.question for step in chain.steps]
            replies = [await ask(prompts.asking([text])) for text in texts]
            answers = [prompts.tagged(reply, "answer_1") for reply in replies]
        else:
            texts = chain.fused or [step.question for step in chain.steps]
            reply = await ask(prompts.asking(texts, chain.scenario))
            answers = prompts.numbered(reply, "answer", len(texts))
        rows: list[Row] = []
        for step, text, answer in zip(chain.steps, texts, answers, strict=True):
            about = {"step": len(rows) + 1, "domain": step.domain, "label": step.label}
            verdict = await self._verdict(step, text, answer)
            rows.append(about | {"answer": answer, "valid": bool(answer), **verdict._asdict()})
        return rows

    async def _verdict(self, step: Question, asked: str, answer: str) -> Verdict:
        if not answer:
            return Verdict(0, "format", "the reply has no answer in this step's tags")
        if not step.rubrics:
            return marked(step.score(answer), f"expected {step.answer}").verdict
        graded = step.as_step().model_copy(update={"instruction": asked})
        mark = await grader.grade(self.grader or get_model(), graded, {"answer": answer})
        if mark.verdict.reward is None:
            # A chain is stored whole or not at all.
            raise RunError(str(mark.verdict.detail))
        return mark.verdict


async def _fused(chain: Chain, ask: fusing.Ask) -> Row:
    try:
        fused = await fusing.fuse(chain, ask)
    except fusing.Rejected as reason:
        return Verdict(0, "wrong_values", str(reason))._asdict()
    return Verdict(1, None, None)._asdict() | {"answer": fused.model_dump_json()}
