"""Time a command and watch the memory of all its processes."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Measurement:
    start: float
    end: float
    memory: list[tuple[float, int]]
    """Resident bytes, summed over the process tree, ten times a second."""
    largest: int
    """The most that any one process had."""

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def peak_gb(self, start: float = 0, end: float = float("inf")) -> float:
        return max((size for at, size in self.memory if start <= at <= end + 0.1), default=0) / 1e9


def measure(command: Sequence[object], log: Path) -> Measurement:
    memory, largest, start = [], 0, time.time()
    with open(log, "wb") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)
        while True:
            with suppress(psutil.NoSuchProcess):
                tree = [process, *process.children(recursive=True)]
                sizes = [member.memory_info().rss for member in tree]
                memory.append((time.time(), sum(sizes)))
                largest = max(largest, *sizes)
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.1)
                break
    if status:
        raise SystemExit(f"{command[0]} failed:\n{log.read_text()[-2000:]}")
    return Measurement(start, time.time(), memory, largest)
