"""The rules of a build, applied to one subject, in this process or in a pool."""

import functools
import os
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from skillmill.check import gaps, problems
from skillmill.check.results import Problem
from skillmill.check.subjects import Store, Subject
from skillmill.core.legal_files import is_readme
from skillmill.core.records import Drop, File, Folder
from skillmill.core.rubric import gravest
from skillmill.core.skill import Skill
from skillmill.rules.filter.checks import Limits, filter_skill
from skillmill.rules.judge.scans import Scan
from skillmill.rules.judge.static import scan_files, scan_skill
from skillmill.rules.license import evidence, packed
from skillmill.rules.parse.skill import parse_skill
from skillmill.sources.trees import REGULAR

_POOL_FROM = 100
"""Fewer skills are done before a pool has started."""
_WAITING = 16
"""Jobs in the pool for each process. Each holds its files in memory."""


@dataclass(frozen=True)
class Job:
    folder: Folder
    extras: tuple[File, ...]
    is_plugin: bool
    repo: str
    folder_name: str | None
    limits: Limits
    data: dict[str, bytes]


@dataclass(frozen=True)
class Examined:
    name: str | None = None
    scan: Scan | None = None
    drop: Drop | None = None
    """By the parser or the filter."""
    problems: Sequence[Problem] = ()
    references: Sequence[gaps.Reference] = ()
    license_evidence: str = evidence.NOTHING


def examine_all(
    subjects: Sequence[Subject], store: Store, limits: Limits, workers: int | None
) -> Generator[Examined, None, None]:
    jobs = (_job(subject, store, limits) for subject in subjects)
    if len(subjects) < _POOL_FROM or workers == 1:
        yield from map(examine, jobs)
        return
    from skillmill.engine import pool

    workers, waiting = workers or pool.cores(), deque[Future[Examined]]()
    try:
        processes = pool.processes(workers)
        for job in jobs:
            waiting.append(processes.submit(examine, job))
            if len(waiting) > _WAITING * workers:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
    finally:
        pool.stop()


def _job(subject: Subject, store: Store, limits: Limits) -> Job:
    source, folder = subject.source, subject.folder
    files = (*folder.files, *folder.inherited, *subject.extras)
    data = {file.sha256: store.get(file.sha256) for file in files if file.sha256}
    # The top of an archive or of a clone is named by whoever unpacks it.
    is_named = subject.home or (source.disk and not os.path.exists(f"{source.real}.git"))
    name = (PurePosixPath(subject.home).name or source.repo) if is_named else None
    return Job(folder, subject.extras, subject.kind == "plugin", source.repo, name, limits, data)


def examine(job: Job) -> Examined:
    folder = job.folder
    if folder.refusal:
        drop, file = Drop(*folder.refusal), PurePosixPath(folder.path).name
        return Examined(drop=drop, problems=[problems.of_refusal(drop, file)])
    files = [(f, job.data.get(f.sha256 or "")) for f in (*folder.files, *job.extras)]
    if job.is_plugin:
        return Examined(
            scan=_scan_plugin(files, {f.path for f in folder.files if _is_prompt(f.path)})
        )
    skill = parse_skill(folder, job.repo, job.data.__getitem__)
    if not isinstance(skill, Skill):
        return Examined(
            scan=scan_files(files),
            drop=skill,
            problems=[problems.of_refusal(skill, folder.files[0].path)],
            license_evidence=_evidence(job, None),
        )
    return Examined(
        skill.name,
        scan_skill(replace(skill, files=(*skill.files, *job.extras))),
        filter_skill(skill, job.limits),
        problems.of_skill(skill, job.folder_name),
        gaps.references(skill),
        _evidence(job, skill.license_field),
    )


def _evidence(job: Job, license_field: str | None) -> str:
    members = dict(packed.members(job.folder.files[1:], job.data.__getitem__))
    data = job.data | {file.sha256 or "": content for file, content in members.items()}
    whole = replace(job.folder, files=(*job.folder.files, *members))
    return evidence.collect(whole, license_field, "community", None, data.__getitem__)


def _scan_plugin(files: Sequence[tuple[File, bytes | None]], loaded: set[str]) -> Scan:
    """A host loads a command or an agent as it does a SKILL.md, and may run any of the rest."""
    prompts = [pair for pair in files if pair[0].path in loaded]
    rest = [pair for pair in files if pair[0].path not in loaded]
    # A scan starts from a page that leads to the other files.
    index = "\n\n".join(PurePosixPath(file.path).name for file, _ in rest).encode()
    page = File(files[0][0].path + "#files", None, len(index), REGULAR), index
    return functools.reduce(_joined, map(scan_files, [[page, *rest], *([one] for one in prompts)]))


def _is_prompt(path: str) -> bool:
    return path.endswith(".md") and not (path.startswith("hooks/") and is_readme(path))


def _joined(one: Scan, other: Scan) -> Scan:
    return Scan(
        risk=gravest(one.risk, other.risk),
        safety=min(one.safety, other.safety),
        findings=one.findings + other.findings,
        unread_files=one.unread_files + other.unread_files,
        unread_executables=one.unread_executables + other.unread_executables,
        has_credential=one.has_credential or other.has_credential,
    )
