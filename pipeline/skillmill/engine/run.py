"""What every step knows of its build. Pool processes import this, so it imports no Beam."""

import math
import uuid
from dataclasses import dataclass, field, replace

from skillmill.core.rulings import Ruling
from skillmill.core.settings import Settings
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

FILES_PER_PARTITION = 12_000


@dataclass(frozen=True, kw_only=True)
class Run:
    """One build of one warehouse. It is small, and travels to every worker."""

    layout: Layout
    settings: Settings = field(default_factory=Settings)
    rulings: tuple[Ruling, ...] = field(default=(), repr=False)
    """As their file stood when the build began."""
    release: str = "0001"
    """The name that the release will have."""
    found: int = 0
    """How many SKILL.md files the crawl found, which is how many rows every stage must hold."""
    workers: int = 1
    """Processes that one Beam worker may keep busy."""
    on_cluster: bool = False
    """The runner is not the local one."""
    partitions: int = 1
    lanes: int = 1
    """How many tasks share work that must not be spread thin: licence scans, and an LLM's calls."""
    spill: str | None = None
    """A local folder for shuffled data, which Beam's local runner would keep in memory."""
    stock: bool = False
    """`build` wires the pipeline, so no step of the user's own can be in it."""
    estimating: bool = False
    """The LLM's calls are counted, and none is made."""
    beam_args: tuple[str, ...] = field(default=(), repr=False)
    owner: str = field(default_factory=lambda: uuid.uuid4().hex, repr=False, compare=False)
    """The name under which this build holds the warehouse."""


def sized(run: Run, found: int, partitions: int | None = None) -> Run:
    """Fit a run to the number of its rows."""
    # A process takes longer to start than a small batch takes to finish.
    workers = max(1, min(run.workers, math.ceil(found / blobs.PART_SIZE)))
    if partitions is None:
        # A cluster always gets the same job, and one partition would have its shuffles fused.
        partitions = max(2 if run.on_cluster else 1, math.ceil(found / FILES_PER_PARTITION))
        partitions += -partitions % workers if partitions > 1 else 0
    return replace(run, found=found, workers=workers, partitions=partitions)
