"""What keeps a trial from being paid for twice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
from platformdirs import user_cache_path

from skillmill.core.errors import UsageError
from skillmill.core.records import digest
from skillmill.trials.benches import scratch_folder
from skillmill.trials.experiment import Experiment, step_key
from skillmill.warehouse import parquet, trials
from skillmill.warehouse.layout import Layout


@contextmanager
def sole_run(layout: Layout, experiment: Experiment) -> Iterator[Path]:
    """Keep a second run from paying for the same trials, and give a scratch folder."""
    scratch = user_cache_path("skillmill") / "trials" / digest(layout.root, experiment.model)
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(scratch.with_suffix(".lock")).acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"{experiment.model} is already on trial in {layout.root}") from None
    with lock, scratch_folder(scratch):
        yield scratch


def scored_rows(layout: Layout, columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By `Trial.key`. The columns must include `trial_id`, `step` and `reward`."""
    tables = (parquet.read(file, list(columns)) for file in trials.files(layout))
    rows = (row for table in tables for row in table.to_pylist() if row["reward"] is not None)
    return {step_key(row["trial_id"], row["step"]): row for row in rows}
