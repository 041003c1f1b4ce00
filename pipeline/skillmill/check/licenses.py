"""Identifying licence files. What needs ScanCode, which is slow to load, is cached for the user."""

import functools
import importlib.metadata
import json
from collections.abc import Callable
from contextlib import suppress

from skillmill.core import progress
from skillmill.core.records import digest
from skillmill.rules.license import evidence
from skillmill.rules.license.fields import Reading
from skillmill.rules.license.files import read_file
from skillmill.rules.license.policy import Policy
from skillmill.rules.license.scanner import InterruptedScanError, Scanner, TooSlowError
from skillmill.rules.license.verdicts import Verdict, weigh


class Licenses:
    def __init__(self, policy: Policy, load: Callable[[str], bytes]) -> None:
        self.policy, self._load, self._scanner = policy, load, Scanner()
        self._has_scanned = False
        self._reading = functools.cache(self._read)

    def weigh(self, collected: str) -> Verdict:
        readings = {sha256: self._reading(sha256) for sha256 in evidence.digests(collected)}
        return weigh(evidence.decode(collected), readings, self.policy)

    def close(self) -> None:
        self._scanner.close()

    def _read(self, sha256: str) -> Reading:
        try:
            return read_file(self._load(sha256), self._scan)
        except (TooSlowError, InterruptedScanError) as error:
            return Reading(doubt=str(error))

    def _scan(self, text: str, approximate: bool) -> list[tuple[str, str]]:
        from platformdirs import user_cache_path

        versions = map(importlib.metadata.version, ("skillmill", "scancode-toolkit-mini"))
        file = user_cache_path("skillmill") / "licenses" / digest(text, str(approximate), *versions)
        with suppress(OSError, ValueError):
            return [(license, reference) for license, reference in json.loads(file.read_bytes())]
        if not self._has_scanned:
            progress.note(
                "Loading ScanCode for an unusual licence. The next check will not need to."
            )
        self._has_scanned = True
        found = self._scanner.scan(text, approximate)
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(found))
        return found
