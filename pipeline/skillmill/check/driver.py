"""`check`: read what is named, apply the rules, and weigh what they find by the user's terms."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from skillmill.check.changes import Changes, changes_since
from skillmill.check.examining import examine_all
from skillmill.check.installed import find_installed
from skillmill.check.licenses import Licenses
from skillmill.check.reading import Reader
from skillmill.check.results import CheckedSkill
from skillmill.check.subjects import Store, Subject
from skillmill.check.terms import Terms, read_terms
from skillmill.check.weighing import weigh
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.rules.filter.checks import limits_of
from skillmill.rules.license.policy import policy_of

Place = str | os.PathLike[str]

_ANNOUNCED_FROM = 200


def check(
    paths: Place | Iterable[Place] = ".",
    *,
    installed: bool = False,
    changed_since: str | None = None,
    changed_files: Iterable[Place] | None = None,
    config: Place | None = None,
    rulings: Place | None = None,
    warehouse: Place | None = None,
) -> list[CheckedSkill]:
    """Scan the skills in folders, SKILL.md files, archives and git URLs, as `skillmill check` does.

    With `installed`, the paths are projects, and what hosts load there or in the home is checked.
    `changed_since` and `changed_files` keep only the skills that a change touches.
    """
    given = _places(paths)
    if not given or not all(given):
        raise UsageError("name a folder, a SKILL.md, an archive or a git URL")
    is_narrowed = changed_since is not None or changed_files is not None
    if installed and is_narrowed:
        raise UsageError("--installed checks every skill, whatever has changed")
    request, untracked = ([], []) if changed_since is None else changes_since(changed_since, given)
    terms = read_terms(_place(config), _place(rulings), _place(warehouse), Changes(request))
    with closing(Store()) as store:
        reader, hosts = Reader(store), dict[str, tuple[str, ...]]()
        if installed:
            found, hosts = find_installed(reader, given)
        else:
            # A hook also runs in repositories that have no skill yet.
            must_find = changed_files is None
            found = [one for path in given for one in reader.read(path, must_find=must_find)]
        subjects = _distinct(found)
        if is_narrowed:
            changes = Changes([*request, *untracked, *_places(changed_files or ())])
            subjects = list(filter(changes.touch, subjects))
        results = [
            replace(result, hosts=hosts.get(subject.real, ()))
            for result, subject in zip(_results(subjects, store, terms), subjects, strict=True)
        ]
        if installed and terms.warehouse:
            from skillmill.check.standing import with_standing

            return with_standing(terms.warehouse, subjects, results, store)
        return results


def _results(subjects: Sequence[Subject], store: Store, terms: Terms) -> Iterator[CheckedSkill]:
    if len(subjects) >= _ANNOUNCED_FROM:
        progress.note(f"Scanning {len(subjects):,} skills ...")
    with (
        closing(Licenses(policy_of(terms.settings), store.get)) as licenses,
        closing(examine_all(subjects, store, limits_of(terms.settings), terms.workers)) as examined,
    ):
        for found, subject in zip(examined, subjects, strict=True):
            yield weigh(subject, found, terms, licenses)


def _distinct(subjects: Iterable[Subject]) -> list[Subject]:
    first: dict[str, Subject] = {}
    for subject in subjects:
        first.setdefault(subject.real, subject)
    return list(first.values())


def _place(given: Place | None) -> str | None:
    return None if given is None else os.path.expanduser(given)


def _places(given: Place | Iterable[Place]) -> list[str]:
    return [*map(os.path.expanduser, [given] if isinstance(given, str | os.PathLike) else given)]
