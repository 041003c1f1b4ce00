"""ScanCode in a child process, so that it can be stopped and its 1.4 GB given back.

The child is a plain subprocess: a Dask worker may not start a `multiprocessing` child, and that
would also import the user's script again.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from skillmill.core.errors import RunError

CPU_SECONDS = 10.0
"""The processor time that one scan may take. Other work on the machine does not use it up."""
WALL_SECONDS = 60.0
_LOAD_SECONDS = 900.0


class TooSlowError(Exception):
    """The text used up its processor time, as it would again."""


class InterruptedScanError(Exception):
    """The scan was stopped or died, perhaps through no fault of the text."""


class Scanner:
    """Starts ScanCode at the first scan, and again after a scan that killed it."""

    def __init__(
        self, cpu_seconds: float = CPU_SECONDS, wall_seconds: float = WALL_SECONDS
    ) -> None:
        self._cpu_seconds = cpu_seconds
        self._wall_seconds = wall_seconds
        self._child: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()

    def scan(self, text: str, approximate: bool) -> list[tuple[str, str]]:
        """Return the SPDX expression and reference text of each licence text or notice found."""
        child = self._child or self._start()
        line = _ask(child, [text, approximate], self._wall_seconds)
        if not line.endswith(b"\n"):
            self.close()
            raise InterruptedScanError(f"was not scanned within {self._wall_seconds:g} seconds")
        found = json.loads(line)
        if found is None:
            raise TooSlowError(f"takes more than {self._cpu_seconds:g} seconds to scan")
        return [(license, reference) for license, reference in found]

    def close(self) -> None:
        self._child = None
        with suppress(BrokenPipeError):
            self._cleanup.close()

    def _start(self) -> subprocess.Popen[bytes]:
        scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="skillmill-"))
        log = Path(scratch, "stderr")
        script = Path(__file__).with_name("scan_server.py")
        with log.open("wb") as errors:
            child = subprocess.Popen(
                # -P keeps this package's modules from hiding those that ScanCode imports.
                [sys.executable, "-P", script, str(os.getpid()), str(self._cpu_seconds)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={"SCANCODE_CACHE": scratch, **os.environ, "SCANCODE_TEMP": scratch},
            )
        self._cleanup.enter_context(child)
        self._cleanup.callback(child.kill)
        if not _ask(child, None, _LOAD_SECONDS):
            cause = log.read_text(errors="replace").strip().rpartition("\n")[2]
            self.close()
            raise RunError(f"ScanCode did not load: {cause or 'it was killed, and needs 1.4 GB'}")
        self._child = child
        return child


def _ask(child: subprocess.Popen[bytes], request: Any, seconds: float) -> bytes:
    """Send a request, if any, and read a line. It is empty if the child died or was killed."""
    assert child.stdin is not None
    assert child.stdout is not None
    watchdog = threading.Timer(seconds, child.kill)
    watchdog.daemon = True
    watchdog.start()
    try:
        if request is not None:
            child.stdin.write(json.dumps(request).encode() + b"\n")
            child.stdin.flush()
        return child.stdout.readline()
    except BrokenPipeError:
        return b""
    finally:
        watchdog.cancel()
