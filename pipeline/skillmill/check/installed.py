"""The skills and plugins that hosts load, in the home and in some projects."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillmill.check.disk import git_top
from skillmill.check.reading import Reader
from skillmill.check.subjects import Subject
from skillmill.core.errors import UsageError
from skillmill.core.hosts import HOSTS, plugin_folder, skill_folders


def find_installed(
    reader: Reader, projects: Sequence[str]
) -> tuple[list[Subject], dict[str, tuple[str, ...]]]:
    """Return them, and by `Subject.real` the hosts that load each."""
    places = [place for project in projects for place in _up_to_the_top(project)]
    found, hosts = [], defaultdict[str, tuple[str, ...]](tuple)
    for host in HOSTS:
        folders = [*skill_folders(host), plugin_folder(host)]
        folders += (folder for place in places for folder in skill_folders(host, place))
        for folder in filter(os.path.isdir, folders):
            # No host opens an archive.
            for subject in filter(lambda one: one.source.disk, reader.folder(str(folder))):
                found.append(subject)
                if host not in hosts[subject.real]:
                    hosts[subject.real] += (host,)
    return found, hosts


def _up_to_the_top(project: str) -> Iterator[Path]:
    """A host that starts in a subfolder of a checkout loads the skills above it too."""
    folder = Path(project).resolve()
    if not os.path.isdir(folder):
        raise UsageError(f"with --installed, a path is a project's folder: {project} is none")
    top = git_top(str(folder)) or folder
    return (each for each in (folder, *folder.parents) if each.is_relative_to(top))
