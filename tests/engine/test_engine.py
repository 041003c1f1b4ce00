import os
import signal

import apache_beam as beam
import polars as pl
import pytest

from skillmill import RunError, UsageError
from skillmill.engine import pool, runners, tasks
from skillmill.engine.rows import from_dicts
from skillmill.engine.run import Run
from skillmill.engine.runners import execute
from skillmill.engine.steps import Each, conserving
from skillmill.engine.transforms import apply


@pytest.fixture(autouse=True)
def _stop_pool():
    yield
    pool.stop()


def test_a_worker_that_dies_fails_the_run_and_does_not_hang_it(layout):
    def die(run, rows):
        os.kill(os.getpid(), signal.SIGKILL)

    run = Run(layout=layout, workers=2)
    parcels = tasks.from_rows(run, from_dicts([{"skill_id": "a"}]))
    plan = tasks.plan([Each("judge: die", die)], 1)
    with pytest.raises(RunError, match="a worker process died in the judge stage"):
        execute(run, lambda p: apply(run, plan, p | beam.Create(parcels)))


@pytest.mark.parametrize(
    "fault",
    [
        lambda rows: rows.head(1),
        lambda rows: pl.concat([rows, rows]),
        lambda rows: rows.with_columns(skill_id=pl.lit("a")),
    ],
)
def test_a_step_that_loses_or_invents_rows_fails_the_run(run, fault):
    rows = from_dicts([{"skill_id": "a"}, {"skill_id": "b"}])
    with pytest.raises(RunError, match="took 2 rows"):
        conserving(lambda run, rows: fault(rows), run, rows)


@pytest.mark.parametrize("name", ["DirectRunner", "FnApiRunner", "direct"])
def test_the_direct_runner_never_downloads_prism(name):
    runner, _ = runners.configure([f"--runner={name}"])
    assert type(runner).__name__ == "FnApiRunner"


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--direct_running_mode=multi_threading", "lose rows"),
        ("--direct_num_workers=2", "lose rows"),
        ("--direct_num_workers=many", "bad Beam option"),
        ("--runner=Abacus", "cannot use the runner Abacus"),
    ],
)
def test_bad_beam_options_are_refused(option, cause):
    with pytest.raises(UsageError, match=cause):
        runners.check([option])
