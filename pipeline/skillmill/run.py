"""What every step is told about the build that it belongs to."""

from dataclasses import dataclass, field

from skillmill.settings import Settings
from skillmill.warehouse.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Run:
    """One build of one warehouse. It is small, and travels to every worker."""

    layout: Layout
    settings: Settings = field(default_factory=Settings)
    release: str = "0001"
    """The name that the release will have."""
    found: int = 0
    """How many SKILL.md files the crawl found, which is how many rows every stage must hold."""
    workers: int = 1
    """Processes that one Beam worker may keep busy."""
    beam_args: tuple[str, ...] = field(default=(), repr=False)
