"""`eval run` on questions or chains, and `eval chains`. Both store, resume and spend as trials."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from skillmill.core import progress
from skillmill.core.records import digest
from skillmill.trials import agents
from skillmill.trials.arms import Arm
from skillmill.trials.batches import run_batch
from skillmill.trials.chains import prompts, sampling
from skillmill.trials.chains.entropy import scale_of
from skillmill.trials.chains.playing import ChainPlayer
from skillmill.trials.chains.questions import LEVELS, Chain, Question, domains_of
from skillmill.trials.experiment import Experiment, trial_of
from skillmill.trials.players import Row
from skillmill.trials.resuming import scored_rows, sole_run
from skillmill.warehouse import gains, storage, writing
from skillmill.warehouse.layout import Layout

_COLUMNS = (
    *("trial_id", "step", "model", "task", "arm", "domain", "label", "level", "entropy"),
    *("reward", "answer", "detail"),
)
_OF_PAIRS = """
SELECT first_domain, second_domain, pairs, alone, chained, entropy, entropy_low, entropy_high
FROM switching WHERE scope = 'domains'"""
_OF_CHAINS = "SELECT * EXCLUDE (model) FROM chain_scores"


class Made(NamedTuple):
    level: str
    drawn: int
    kept: int
    rejected: int
    unfinished: int


def run_chains(experiment: Experiment, chains: Sequence[Chain], layout: Layout) -> list[Row]:
    """Ask each chain in both arms, and return what its view says of these trials alone."""
    rows = _play(experiment, chains, ("alone", "chained"), layout)
    return gains.of_rows(rows, _OF_CHAINS if chains[0].level else _OF_PAIRS)


def make_chains(
    experiment: Experiment,
    questions: Sequence[Question],
    reference: str,
    count: int,
    layout: Layout,
    folder: Path,
) -> list[Made]:
    """Draw chains by the entropies of the model `reference`, fuse them, and write those kept."""
    measured = "FROM switching WHERE model = ? AND scope IN ('from_label', 'to_label')"
    scale = scale_of(
        reference, domains_of(questions), gains.of_stored(layout, measured, [reference])
    )
    drawn = sampling.chains(questions, scale, count)
    fusings = {row["task"]: row for row in _play(experiment, drawn, ("fuse",), layout)}
    rows = [fusings[chain.id] for chain in drawn if chain.id in fusings]
    kept = [Chain.model_validate_json(row["answer"]) for row in rows if row["reward"]]
    scale.entropies = sorted(chain.entropy or 0 for chain in kept)
    if kept:
        _write(folder / "chains.jsonl", map(_for_training, kept))
        _write(folder / "scale.json", [scale.model_dump()])

    reasons = Counter(row["detail"].partition(":")[0] for row in rows if not row["reward"])
    if reasons:
        progress.note("rejected: " + ", ".join(f"{n} {why}" for why, n in reasons.most_common()))
    made = []
    for level in LEVELS:
        results = Counter(row["reward"] for row in rows if row["level"] == level)
        total = sum(chain.level == level for chain in drawn)
        made.append(Made(level, total, results[1], results[0], total - results.total()))
    return made


def _play(
    experiment: Experiment, chains: Sequence[Chain], arms: Sequence[str], layout: Layout
) -> list[Row]:
    """Run the trials that are not stored, and return the rows of all that are scored."""
    hashes = {chain.id: digest(chain.model_dump_json()) for chain in chains}
    conditions = experiment.conditions()
    planned = [
        trial_of(task, files, Arm(arm), attempt, conditions)
        for attempt in range(1, experiment.attempts + 1)
        for task, files in hashes.items()
        for arm in arms
    ]
    with sole_run(layout, experiment):
        finished = scored_rows(layout, _COLUMNS)
        batch = [trial for trial in planned if trial.key not in finished]
        progress.note(f"{len(planned)} trials, {len(planned) - len(batch)} already done")
        if batch:
            model = agents.open_model(experiment)
            player = ChainPlayer({it.id: it for it in chains}, agents.open_grader(experiment))
            writing.mark(layout)
            run_batch(batch, player, experiment, model, layout)
            finished = scored_rows(layout, _COLUMNS)
    ids = {trial.trial_id for trial in planned}
    return [row for row in finished.values() if row["trial_id"] in ids]


def _for_training(chain: Chain) -> Row:
    """TRL asks a model the column `prompt`."""
    text = prompts.asking(chain.fused, chain.scenario, with_skills=True)
    return chain.model_dump() | {"prompt": [{"role": "user", "content": text}]}


def _write(file: Path, records: Iterable[Row]) -> None:
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    storage.write(str(file), "".join(lines).encode())
