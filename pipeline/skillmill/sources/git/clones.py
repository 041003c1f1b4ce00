"""A scratch repository, in which git prompts for nothing, runs nothing and always ends."""

import functools
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from skillmill.core.errors import RunError
from skillmill.sources import limits
from skillmill.sources.http import hosts
from skillmill.sources.records import CrawlError, Status

NO_SUCH_REF = "it has no such commit or ref"

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_NO_REPLACE_OBJECTS": "1",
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
# Set when skillmill runs inside a hook, and would point git at the user's own repository.
_REPOSITORY_VARIABLE = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|OBJECT_DIRECTORY"
    "|ALTERNATE_\\w+|QUARANTINE_PATH)"
)
_PERSONAL_VARIABLE = re.compile(
    "NETRC|GIT_CONFIG(_COUNT|_PARAMETERS)?|GIT_SSL_(CERT|KEY|NO_VERIFY)"
)
_FAILURES: tuple[tuple[str, Status, str], ...] = (
    (r"error: 429|HTTP 429", "rate_limited", "the server answers HTTP 429"),
    (r"error: 5\d\d|HTTP 5\d\d", "server_error", "the server answers with an HTTP 5xx"),
    (r"error: 403|HTTP 403", "blocked", "the server answers HTTP 403"),
    (
        r"couldn't find remote ref|not our ref|unadvertised object",
        "not_found",
        NO_SUCH_REF,
    ),
    (
        r"could not read (Username|Password)|Authentication failed|repository.* not found"
        r"|error: 4(01|04|10|51)|Permission denied \(|not appear to be a git repo|not exported",
        "not_found",
        "it is deleted, private or mistyped",
    ),
    (r"Host key verification", "unreachable", "the server's SSH host key is not known"),
    (r"certificate", "unreachable", "the server's certificate is not trusted"),
    (
        r"resolve host|(couldn't|failed to|unable to) (connect|look up)|ssh: connect",
        "unreachable",
        "the server cannot be reached",
    ),
    (
        r"is this a git repository|dumb http|invalid server response",
        "malformed",
        "the server does not speak git's smart protocol",
    ),
    (r"dubious ownership", "blocked", "it belongs to another user; see git's safe.directory"),
    (
        r"early EOF|bytes of .* expected|hung up|disconnect|closed"
        r"|reset by peer|empty reply|RPC failed",
        "interrupted",
        "the connection was cut",
    ),
)
_PASSING = ("rate_limited", "server_error", "unreachable", "interrupted")


@contextmanager
def scratch_clone(timeout: float, *, personal: bool) -> Iterator["Clone"]:
    with tempfile.TemporaryDirectory(prefix="skillmill-") as folder:
        # All that `git init --bare` must write, without a process or the user's template hooks.
        Path(folder, "objects", "pack").mkdir(parents=True)
        Path(folder, "refs").mkdir()
        Path(folder, "HEAD").write_text("ref: refs/heads/main\n")
        Path(folder, "config").write_text("[core]\nrepositoryformatversion = 1\nbare = true\n")
        yield Clone(folder, timeout, personal=personal)


class Clone:
    def __init__(self, folder: str, timeout: float, *, personal: bool) -> None:
        """Only in a `personal` one do the user's git settings and credentials apply."""
        self.folder, self._timeout, self._personal = folder, timeout, personal

    def run(self, *args: str, lines: Sequence[str] = (), online: bool = False) -> tuple[bytes, str]:
        """Return a command's output and its messages, or raise the cause of its failure."""
        with tempfile.TemporaryFile() as stdin:
            stdin.write("".join(f"{line}\n" for line in lines).encode())
            stdin.seek(0)
            started = self.start(args, stdin, online=online)
        process = started.proc
        try:
            output, messages = self._watch(process)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode:
            raise failure(messages.decode(errors="replace"))
        return output, messages.decode(errors="replace")

    def start(self, args: Sequence[str], stdin: Any, *, online: bool = False) -> Any:
        """Start git in a session of its own, where no helper can reach the user's terminal."""
        protocols = "https:http:ssh:git:file" if self._personal else "https:http"
        # Offline, git cannot go back to the server for a missing file, one round trip at a time.
        environment = _ENVIRONMENT | {"GIT_ALLOW_PROTOCOL": protocols if online else "none"}
        environment["GIT_HTTP_USER_AGENT"] = hosts.git_user_agent()
        unset = [name for name in os.environ if _REPOSITORY_VARIABLE.fullmatch(name)]
        if not self._personal:
            # No helper, header, .netrc or rewritten URL of the user's applies.
            environment |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
            environment |= {"HOME": self.folder, "XDG_CONFIG_HOME": self.folder}
            unset += filter(_PERSONAL_VARIABLE.fullmatch, os.environ)
        prefix = ["env", *(f"-u{name}" for name in unset)] if unset else []
        options = [word for setting in _SETTINGS for word in ("-c", setting)]
        command = [*prefix, "git", f"--git-dir={self.folder}", *options, *args]
        git = _gitpython().Git(self.folder)
        return git.execute(
            command, istream=stdin, as_process=True, env=environment, start_new_session=True
        )

    def _watch(self, process: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
        """Wait for git while it makes progress. It has no timeout or size limit of its own."""
        timeout = self._timeout
        start = moved = time.monotonic()
        seen = (0, 0, 0)
        while True:
            try:
                return process.communicate(timeout=min(1, timeout))
            except subprocess.TimeoutExpired as partial:
                sizes = (len(partial.output or b""), len(partial.stderr or b""), _size(self.folder))
            now = time.monotonic()
            if max(sizes[:2]) > limits.LISTING_BYTES or sizes[2] > limits.REPOSITORY_BYTES:
                raise CrawlError("too_large", "it is past the limit on a repository's size")
            if sizes != seen:
                seen, moved = sizes, now
            if now - moved > 2 * timeout:
                raise CrawlError(
                    "timeout", f"the server is silent for {2 * timeout:g} s", retry=True
                )
            if now - start > limits.GIT_TIMEOUTS * timeout:
                raise CrawlError("timeout", "the server answers too slowly")


@functools.cache
def has_network_settings(crawl_id: str) -> bool:
    """Whether the user has told git of a proxy, a mirror or the like. Asked once per crawl."""
    with scratch_clone(30, personal=True) as clone:
        names, _ = clone.run("config", "--list", "--name-only")
    return bool(re.search(rb"^(url|http)\.", names, re.MULTILINE))


def failure(messages: str) -> CrawlError:
    """Name the cause in our own words: git's may quote a credential or a local path."""
    if "No space left on device" in messages:
        raise RunError(f"no space is left in {tempfile.gettempdir()} for git; set TMPDIR")
    messages = re.sub(r"'\S*[/@]\S*'", "''", messages)
    for pattern, status, detail in _FAILURES:
        if re.search(pattern, messages, re.IGNORECASE):
            return CrawlError(status, detail, retry=status in _PASSING)
    return CrawlError("malformed", "git cannot read it; `git clone` of its URL shows why")


def _size(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.path.getsize(os.path.join(parent, name))
    return total


def _gitpython() -> Any:
    """GitPython fails on import where git is missing, which a build of folders must survive."""
    try:
        import git
    except ImportError:
        raise RunError("git is needed to fetch repositories, and is not on PATH") from None
    return git
