"""What a batch needs to know of its trials, and the player of those that run in a sandbox."""

from collections.abc import Mapping
from typing import Any, Protocol

from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.solver import TaskState

from skillmill.trials import agents, episodes, written
from skillmill.trials.benches import Bench
from skillmill.trials.crafting import open_kit
from skillmill.trials.experiment import Experiment, Trial
from skillmill.trials.streams import playing
from skillmill.trials.streams.memory import remembered
from skillmill.warehouse.layout import Layout

Row = dict[str, Any]
"""Some columns of `trials`."""


class Player(Protocol):
    def sample(self, trial: Trial) -> Sample:
        """Its input and its sandbox."""

    def columns(self, trial: Trial) -> Row:
        """What is known of it before it is played."""

    async def play(self, state: TaskState, trial: Trial) -> list[Row]:
        """A row for each step that was played. Either all have a reward, or none has."""


class SandboxPlayer:
    def __init__(
        self, benches: Mapping[str, Bench], experiment: Experiment, layout: Layout
    ) -> None:
        self._benches, self._experiment, self._layout = benches, experiment, layout
        self._make_agent = agents.agent_maker(experiment.agent)
        self._grader = agents.open_grader(experiment)

    def sample(self, trial: Trial) -> Sample:
        bench = self._benches[trial.task]
        told = bench.task.steps[trial.step - 1] if bench.task.steps else bench.task
        return Sample(told.instruction, sandbox=bench.sandbox)

    def columns(self, trial: Trial) -> Row:
        bench = self._benches[trial.task]
        row = {"agent": self._experiment.agent_name, "domain": bench.settings.metadata.category}
        if not (steps := bench.task.steps):
            return row
        step = steps[trial.step - 1]
        return row | {"steps": len(steps), "scorer": step.scorer, "label": step.domain}

    async def play(self, state: TaskState, trial: Trial) -> list[Row]:
        bench, experiment = self._benches[trial.task], self._experiment
        async with open_kit(trial.arm, experiment.tools) as kit:
            agent = self._make_agent(kit.tools)
            if bench.task.steps:
                grader = self._grader or get_model()
                with remembered(self._layout, trial) as memory:
                    row = await playing.play(
                        state, bench, trial, agent, experiment, kit, grader, memory
                    )
            else:
                row = await episodes.play(state, bench, trial.arm, agent, experiment, kit)
            author = experiment.agent_name, experiment.model
            written.store(self._layout, trial.trial_id, kit.library, bench.task, *author)
        return [row]
