"""A scratch repository, in which git prompts for nothing, runs nothing and always ends."""

import functools
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import psutil

from skillmill.core.errors import RunError
from skillmill.sources import limits
from skillmill.sources.git import failures, tokens
from skillmill.sources.http import hosts
from skillmill.sources.records import CrawlError

try:
    import git
except ImportError:
    raise RunError("git is needed to fetch repositories, and is not on PATH") from None

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_NO_REPLACE_OBJECTS": "1",
    # Unless a command allows a protocol, git cannot go back to the server for each missing file.
    "GIT_ALLOW_PROTOCOL": "none",
    "LC_ALL": "C",
    # These logs can be set to record settings, and so the token.
    **dict.fromkeys(("GIT_TRACE2", "GIT_TRACE2_EVENT", "GIT_TRACE2_PERF"), "0"),
    tokens.VARIABLE: "",
    **failures.TRACING,
}
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.fsync=none",
    "credential.interactive=false",
    "fetch.negotiationAlgorithm=noop",
    "fetch.unpackLimit=1",
    "maintenance.auto=false",
    "protocol.version=2",
)
# Inside a git hook these variables are set, and would point git at the user's own repository.
_REPOSITORY_VARIABLE = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|OBJECT_DIRECTORY"
    "|ALTERNATE_\\w+|QUARANTINE_PATH)"
)
_USER_VARIABLE = re.compile("NETRC|GIT_CONFIG(_.+)?|GIT_SSL_(CERT|KEY|NO_VERIFY)")


@contextmanager
def scratch_clone(timeout: float, settings: Sequence[str], *, as_user: bool) -> Iterator["Clone"]:
    """The user's git settings and credentials apply only `as_user`."""
    with tempfile.TemporaryDirectory(prefix="skillmill-") as folder:
        # All that `git init --bare` must write, without a process or the user's template hooks.
        Path(folder, "objects", "pack").mkdir(parents=True)
        Path(folder, "refs").mkdir()
        Path(folder, "HEAD").write_text("ref: refs/heads/main\n")
        Path(folder, "config").write_text("[core]\nrepositoryformatversion = 1\nbare = true\n")
        environment = _without(_REPOSITORY_VARIABLE, os.environ) | _ENVIRONMENT
        environment["GIT_HTTP_USER_AGENT"] = hosts.git_user_agent()
        if not as_user:
            environment = _without(_USER_VARIABLE, environment)
            environment |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
            environment |= {"HOME": folder, "XDG_CONFIG_HOME": folder}
        clone = Clone(folder, environment, timeout)
        clone.set_persistent_git_options(git_dir=folder, c=[*_SETTINGS, *settings])
        try:
            yield clone
        finally:
            clone.clear_cache()


class Clone(git.Git):
    """GitPython's commands and object reader. Only `execute` is replaced, because GitPython's
    cannot withhold a variable from git, nor stop a transfer that is silent or too large."""

    def __init__(self, folder: str, environment: dict[str, str], timeout: float) -> None:
        super().__init__(folder)
        self.folder, self._variables, self._timeout = folder, environment, timeout

    def variables_for(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Add settings by way of the environment, since anyone can read a process's arguments."""
        first = int(self._variables.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for at, (key, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
        return variables if settings else {}

    def execute(self, command: Any, istream: Any = None, *_: Any, **options: Any) -> Any:
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self._variables | options.get("env", {}),
            stdin=istream or DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL if options.get("as_process") else PIPE,
            start_new_session=True,  # so that ssh finds no terminal to prompt on
        )
        if options.get("as_process"):
            return self.AutoInterrupt(process, command)
        with process:
            try:
                output, messages = (
                    data.decode(errors="surrogateescape") for data in self._watch(process)
                )
            except BaseException:
                if process.returncode is None:
                    _kill_with_children(process.pid)
                raise
        if process.returncode:
            raise failures.failure(messages)
        return (0, output, messages) if options.get("with_extended_output") else output

    def _watch(self, process: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
        """Wait for git while it makes progress. It has no timeout or size limit of its own."""
        silence = 2 * self._timeout
        start = moved = time.monotonic()
        seen = (0, 0, 0)
        while True:
            try:
                output, messages = process.communicate(timeout=min(1, self._timeout))
            except subprocess.TimeoutExpired as partial:
                output, messages = partial.output or b"", partial.stderr or b""
            sizes, now = (len(output), len(messages), _size(self.folder)), time.monotonic()
            if max(sizes[:2]) > limits.LISTING_BYTES or sizes[2] > limits.REPOSITORY_BYTES:
                raise CrawlError("too_large", "it is past the limit on a repository's size")
            if process.returncode is not None:
                return output, messages
            if sizes != seen:
                seen, moved = sizes, now
            if now - moved > silence:
                raise CrawlError("timeout", f"the server is silent for {silence:g} s", retry=True)
            if now - start > limits.GIT_TIMEOUTS * self._timeout:
                raise CrawlError("timeout", "the server answers too slowly")


@functools.cache
def has_network_settings(access: hosts.Access) -> bool:
    """Whether the user has told git of a proxy, a rewritten URL or the like. Asked once a crawl."""
    with scratch_clone(access.timeout, [], as_user=True) as clone:
        return bool(re.search(r"(?m)^(url|http)\.", clone.config("--list", "--name-only")))


def _without(names: re.Pattern[str], environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not names.fullmatch(name)}


def _kill_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _size(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.path.getsize(os.path.join(parent, name))
    return total
