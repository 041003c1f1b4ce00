"""Running git against a server, such that it prompts for nothing, runs nothing and always ends."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from skillmill.crawl import addresses, guard, hosts, limits
from skillmill.crawl.failures import CrawlError, Status
from skillmill.crawl.web import Web
from skillmill.errors import RunError

T = TypeVar("T")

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
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|OBJECT_DIRECTORY|ALTERNATE_\\w+|QUARANTINE_PATH)"
)
_PERSONAL_VARIABLE = re.compile(
    "NETRC|GIT_CONFIG(_COUNT|_PARAMETERS)?|GIT_SSL_(CERT|KEY|NO_VERIFY)"
)
_REDIRECTED = re.compile(r"returned error: 30\d|HTTP 30\d")
_FAILURES: tuple[tuple[str, Status, str], ...] = (
    (r"error: 429|HTTP 429", "rate_limited", "the server answers HTTP 429"),
    (r"error: 5\d\d|HTTP 5\d\d", "server_error", "the server answers with an HTTP 5xx"),
    (r"error: 403|HTTP 403", "blocked", "the server answers HTTP 403"),
    (
        r"couldn't find remote ref|not our ref|unadvertised object",
        "not_found",
        "it has no such commit or ref",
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
        r"is this a git repository|dumb http|bad line length|invalid server response",
        "malformed",
        "the server does not speak git's smart protocol",
    ),
    (r"dubious ownership", "blocked", "it belongs to another user; see git's safe.directory"),
    (
        r"early EOF|hung up|disconnect|closed|reset by peer|empty reply|RPC failed",
        "interrupted",
        "the connection was cut",
    ),
)
_PASSING = ("rate_limited", "server_error", "unreachable", "interrupted")


class MovedError(Exception):
    """The server redirects to another repository, whose URL is the argument."""


class Remote:
    """A repository on a server, and an empty folder to fetch it into."""

    def __init__(self, web: Web, url: str, folder: str, *, named: bool) -> None:
        """Only a repository that the user `named` gets their credentials, or may be private."""
        self.folder, self._web, self._named = folder, web, named
        mirror = web.access.github_mirror
        self._mirror = (
            mirror.rstrip("/") if mirror and url.startswith(f"{addresses.GITHUB}/") else None
        )
        self.url = url.replace(addresses.GITHUB, self._mirror, 1) if self._mirror else url

    def talk(self, action: Callable[[], T]) -> T:
        """Do something that needs the server, with retries."""
        host = hosts.host_of(self._web.access, self.url)
        return hosts.retrying(self._web.access, host, action)

    def request(self, *args: str, lines: Sequence[str] = ()) -> tuple[bytes, str]:
        """Run a command that uses the network; return its output and its messages."""
        host = hosts.host_of(self._web.access, self.url)
        for _ in range(2):
            settings, is_public = self._network_settings()
            host.wait_turn("", 60 / limits.REPOSITORIES_PER_MINUTE if is_public else 0)
            command = [self.url if arg == "<url>" else arg for arg in args]
            protocols = "https:http:ssh:git:file" if self._named else "https:http"
            code, output, messages = self._run(command, settings, protocols, lines)
            if not code:
                return output, messages
            if self._named or not _REDIRECTED.search(messages):
                break
            self._follow()
        failure = _failure(messages)
        if failure.status == "rate_limited" and addresses.is_http(self.url):
            self._probe()
        raise failure

    def local(self, *args: str) -> bytes:
        """Run a command on what was fetched. It cannot go back to the server for more."""
        code, output, messages = self._run(args, (), "none", ())
        if code:
            raise _failure(messages)
        return output

    def start(
        self, args: Sequence[str], stdin: Any, settings: Sequence[str] = (), protocols: str = "none"
    ) -> Any:
        """Start git in a session of its own, where no helper can reach the user's terminal."""
        environment = _ENVIRONMENT | {"GIT_ALLOW_PROTOCOL": protocols}
        environment["GIT_HTTP_USER_AGENT"] = f"git/2 {hosts.user_agent()}"
        unset = [name for name in os.environ if _REPOSITORY_VARIABLE.fullmatch(name)]
        if not self._named:
            # No helper, header, .netrc or rewritten URL of the user's applies.
            environment |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
            environment |= {"HOME": self.folder, "XDG_CONFIG_HOME": self.folder}
            unset += filter(_PERSONAL_VARIABLE.fullmatch, os.environ)
        prefix = ["env", *(f"-u{name}" for name in unset)] if unset else []
        options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
        command = [*prefix, "git", f"--git-dir={self.folder}", *options, *args]
        return (
            _gitpython()
            .Git(self.folder)
            .execute(
                command, istream=stdin, as_process=True, env=environment, start_new_session=True
            )
        )

    def _network_settings(self) -> tuple[list[str], bool]:
        """Return what keeps git to the address that was checked, and whether to pace the host."""
        if self._named:
            return [], "." in addresses.host(self.url).replace("127.0.0.1", "")
        settings = ["http.followRedirects=false"]
        if guard.is_allowed(self.url, self._web.access.allow_hosts):
            return settings, False
        found = ",".join(f"[{a}]" if ":" in a else a for a in guard.public_addresses(self.url))
        if (parts := addresses.split(self.url)) and ":" not in (parts.hostname or ""):
            settings.append(f"http.curloptResolve={parts.hostname}:{parts.port or 443}:{found}")
        return settings, True

    def _probe(self) -> str:
        """Ask over HTTP, which shows what git hides: where a redirect leads, and Retry-After."""
        url = f"{addresses.without_credentials(self.url)}/info/refs?service=git-upload-pack"
        reply = self._web.follow(
            url, {"Git-Protocol": "version=2"}, limits.REPLY_BYTES, robots=False
        )
        if not addresses.shown(reply.url).endswith("/info/refs"):
            raise CrawlError("not_found", "it redirects to something that is not a repository")
        return addresses.shown(reply.url).removesuffix("/info/refs")

    def _follow(self) -> None:
        old, self.url = self.url, self._probe()
        if (
            len({url.removesuffix(".git").partition("//")[2].lower() for url in (old, self.url)})
            > 1
        ):
            raise MovedError(
                self.url.replace(self._mirror, addresses.GITHUB) if self._mirror else self.url
            )

    def _run(
        self, args: Sequence[str], settings: Sequence[str], protocols: str, lines: Sequence[str]
    ) -> tuple[int, bytes, str]:
        with tempfile.TemporaryFile() as stdin:
            stdin.write("".join(f"{line}\n" for line in lines).encode())
            stdin.seek(0)
            started = self.start(args, stdin, settings, protocols)
        process = started.proc
        try:
            output, messages = self._watch(process)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        return process.returncode, output, messages.decode(errors="replace")

    def _watch(self, process: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
        """Wait for git while it makes progress. It has no timeout or size limit of its own."""
        timeout = self._web.access.timeout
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


def _failure(messages: str) -> CrawlError:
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
