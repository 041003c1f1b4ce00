import os
import signal
from dataclasses import dataclass, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill import RunError, UsageError
from skillmill.engine import lanes, pool
from skillmill.engine.jobs import Work, here
from skillmill.warehouse import storage


@dataclass(frozen=True)
class Number:
    value: int


def work_of(function, threads=4):
    return Work("crawl: count", function, Number, Number, threads)


def in_lanes(run, work, jobs):
    return lanes.on_the_runner(run, work, jobs, key=lambda job: job.value % 3)


def square(layout, number):
    if number.value < 0:
        raise UsageError(f"{number.value} is negative")
    return Number(number.value**2)


@pytest.mark.parametrize("do", [here, in_lanes])
class TestEitherWay:
    @pytest.mark.parametrize("threads", [None, 4])
    def test_results_come_back_in_order(self, run, do, threads):
        results = do(run, work_of(square, threads), [Number(n) for n in range(30)])
        assert results == [Number(n * n) for n in range(30)]
        assert storage.names(run.layout.root) == []

    def test_an_error_reaches_the_caller_as_it_was_raised(self, run, do):
        with pytest.raises(UsageError, match=r"^-1 is negative$"):
            do(run, work_of(square), [Number(2), Number(-1), Number(3)])

    def test_ctrl_c_inside_a_job_stays_ctrl_c(self, run, do):
        def interrupted(layout, job):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            do(run, work_of(interrupted, None), [Number(1)])


def test_a_process_that_dies_fails_the_run(run):
    work = Work("crawl: die", lambda _, job: os.kill(os.getpid(), job), int, int, threads=None)
    try:
        with pytest.raises(RunError, match='a worker process died in "crawl: die"'):
            here(replace(run, workers=2), work, [int(signal.SIGKILL)] * 2)
    finally:
        pool.stop()


@given(st.lists(st.integers(0, 12)), st.integers(1, 6))
def test_each_key_has_one_lane_and_lanes_differ_by_at_most_one_keys_jobs(keys, most):
    dealt = lanes.deal(keys, most)
    assert sorted(place for lane in dealt for place in lane) == list(range(len(keys)))
    assert len(dealt) == min(most, len(set(keys)))
    assert sum(len({keys[place] for place in lane}) for lane in dealt) == len(set(keys))
    if keys:
        assert max(map(len, dealt)) - min(map(len, dealt)) <= max(map(keys.count, keys))
