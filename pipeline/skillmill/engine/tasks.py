"""What one worker does at a time: some steps, on the parcels of one batch or one partition."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile

import polars as pl

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.engine import parcels, pool
from skillmill.engine.parcels import Parcel
from skillmill.engine.rows import HOME, batches, from_dicts
from skillmill.engine.run import Run
from skillmill.engine.steps import (
    Each,
    Function,
    Gather,
    Sending,
    Sent,
    Step,
    conserving,
    returns_rows,
    streams_of,
)
from skillmill.warehouse import buckets

Streams = dict[str, list[Parcel]]
COUNTS = ""


@dataclass(frozen=True)
class Task:
    steps: tuple[Step, ...]
    number: int
    """Of its first step, within the stage."""
    later: frozenset[str]
    """The streams that are needed after it."""
    feeds: tuple[Step, ...]
    """The `Each` steps that follow it directly, whose work it makes."""

    @property
    def label(self) -> str:
        return self.steps[0].label

    @property
    def stream(self) -> str | None:
        """The stream whose batches it takes. None if it takes partitions."""
        return min(self.steps[0].takes) if isinstance(self.steps[0], Each) else None

    @property
    def pooled(self) -> bool:
        return all(step.pooled for step in self.steps)


def plan(steps: Sequence[Step], partitions: int, *, hands_on_rows: bool = True) -> list[Task]:
    """Make tasks of steps. With one partition nothing moves, so shuffles in a row are one task."""
    groups: list[list[Step]] = []
    for step in steps:
        if groups and partitions == 1 and not any(type(s) is Each for s in (step, groups[-1][-1])):
            groups[-1].append(step)
        else:
            groups.append([step])
    tasks, done = [], 0
    for group in groups:
        rest = steps[done + len(group) :]
        later = _taken(rest) | ({"rows"} if hands_on_rows else set())
        feeds = () if type(group[0]) is Each else takewhile(lambda step: type(step) is Each, rest)
        tasks.append(Task(tuple(group), done + 1, frozenset(later), tuple(feeds)))
        done += len(group)
    return tasks


def concerns(task: Task, parcel: Parcel) -> bool:
    """Whether the task has work on this batch, or in this parcel's partition."""
    if task.stream:
        return parcel.stream == task.stream
    return parcel.partition == 0 or not all(isinstance(step, Gather) for step in task.steps)


def passing(task: Task, given: Sequence[Parcel]) -> list[Parcel]:
    """Return the parcels that are still needed, of those that the task has no work on."""
    return _keep(given, [parcel for parcel in given if parcel.stream in task.later])


def perform(task: Task, run: Run, given: Sequence[Parcel]) -> list[Parcel]:
    """Return the parcels that the steps send, and those of the given ones that are still needed."""
    partition, streams = given[0].partition, _by_stream(given)
    _check_count(run, streams)
    for at, step in enumerate(task.steps):
        progress.expect(step.label, _work(step, run))
        last = at + 1 == len(task.steps)
        with buckets.within_step(run.owner, step.label):
            streams |= _perform(step, task.number + at, run, partition, streams, pack=last)
        progress.advance(step.label, given[0].rows if task.stream else 1)
        needed = task.later | _taken(task.steps[at + 1 :])
        streams = {name: held for name, held in streams.items() if name in needed}
    for step in task.feeds:
        if (stream := min(step.takes)) != "rows":
            progress.queue(step.label, sum(parcel.rows for parcel in streams[stream]))
    return _keep(given, [parcels.packed(run, parcel) for parcel in chain(*streams.values())])


def from_rows(run: Run, rows: pl.DataFrame) -> list[Parcel]:
    """Make parcels of a batch that comes from outside. Each cluster stays in one of them."""
    shares = parcels.split(rows, HOME % run.partitions) or {0: rows}
    made = (Parcel("rows", partition, 0, len(share), share) for partition, share in shares.items())
    return [parcels.packed(run, parcel) for parcel in made]


def to_rows(parcel: Parcel) -> pl.DataFrame:
    rows = parcels.opened(parcel)
    parcels.discard(parcel)
    return rows


def presence(partition: int, rows: int = 0) -> Parcel:
    """A parcel of no stream. It makes a partition's task run, and brings the first one a count."""
    return Parcel(COUNTS, partition, 0, rows, b"")


def apply(run: Run, steps: Sequence[Step], rows: pl.DataFrame) -> pl.DataFrame:
    """Take a table through some steps without Beam, and return it in order of place."""
    held = [parcel for batch in batches(rows) for parcel in from_rows(run, batch)]
    held = carry_out(run, plan(steps, run.partitions), held)
    return pl.concat(map(to_rows, held)).sort("repo", "path")


def carry_out(run: Run, tasks: Iterable[Task], held: list[Parcel]) -> list[Parcel]:
    for task in tasks:
        groups = [[parcel] for parcel in held]
        if task.stream is None:
            groups = [[presence(partition)] for partition in range(run.partitions)]
            for parcel in held:
                groups[parcel.partition].append(parcel)
        held = [*chain(*(passing(task, group) for group in groups if not concerns(task, group[0])))]
        groups = [group for group in groups if concerns(task, group[0])]
        pooled = task.pooled and run.workers > 1 and len(groups) > 1
        call = functools.partial(pool.call, functools.partial(perform, task), run)
        held += chain(*(pool.processes(run.workers).map if pooled else map)(call, groups))
    return held


def _perform(
    step: Step, number: int, run: Run, partition: int, streams: Streams, *, pack: bool
) -> Streams:
    """Return the streams that a step replaces."""
    local: Streams = {}
    moving: Streams = defaultdict(list)
    frames: dict[str, pl.DataFrame] = {}
    for function in step.functions:
        names = streams_of(function)
        for name in set(names) - frames.keys():
            frames[name] = _joined(name, local.get(name) or streams.get(name, []))
        staying: Streams = defaultdict(list)
        for sent in _call(function, run, {name: frames[name] for name in names}):
            stays = isinstance(sent.to, str) and sent.to == "here"
            made = (staying if stays else moving)[sent.stream]
            shares = parcels.address(sent, partition, run.partitions)
            if not made:
                # Every partition must learn the columns, and only this one's task may be running.
                learners = range(run.partitions) if isinstance(step, Gather) else [partition]
                told = dict(shares)
                shares += [(to, sent.frame.clear()) for to in learners if to not in told]
            for to, share in shares:
                parcel = Parcel(sent.stream, to, number, len(share), share)
                made.append(parcels.packed(run, parcel) if pack and not stays else parcel)
        local |= staying
        frames = {name: frame for name, frame in frames.items() if name not in staying}
    return local | moving


def _call(function: Function, run: Run, frames: dict[str, pl.DataFrame]) -> Sending:
    if returns_rows(function):
        yield Sent("rows", conserving(function, run, **frames))
    else:
        yield from function(run, **frames) or ()


def _joined(name: str, held: Sequence[Parcel]) -> pl.DataFrame:
    if name != "rows":
        return pl.concat(map(parcels.opened, held))
    rows = pl.concat(map(parcels.opened, held)) if held else from_dicts([])
    if (ids := rows["skill_id"].n_unique()) != len(rows):
        raise RunError(f"a partition has {len(rows)} rows with {ids} ids")
    return rows


def _keep(given: Sequence[Parcel], kept: list[Parcel]) -> list[Parcel]:
    for parcel in set(given) - set(kept):
        parcels.discard(parcel)
    return kept


def _check_count(run: Run, streams: Streams) -> None:
    counted = sum(parcel.rows for parcel in streams.pop(COUNTS, []))
    if counted and counted != run.found:
        raise RunError(f"{run.found} skills were found, but {counted} rows reached a shuffle")


def _work(step: Step, run: Run) -> int | None:
    """In rows or partitions. The steps that feed another stream say how long it is."""
    if isinstance(step, Each):
        return run.found if step.takes == {"rows"} else None
    return 1 if isinstance(step, Gather) else run.partitions


def _by_stream(given: Sequence[Parcel]) -> Streams:
    streams: Streams = defaultdict(list)
    for parcel in given:
        streams[parcel.stream].append(parcel)
    latest = {name: max(parcel.step for parcel in held) for name, held in streams.items()}
    return {
        name: [parcel for parcel in held if name == "rows" or parcel.step == latest[name]]
        for name, held in streams.items()
    }


def _taken(steps: Iterable[Step]) -> set[str]:
    return {name for step in steps for name in step.takes}
