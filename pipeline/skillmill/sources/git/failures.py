"""Why git failed, in our own words: git's may quote a credential or a local path."""

import re
import tempfile

from skillmill.core.errors import RunError
from skillmill.sources.http import refusals
from skillmill.sources.records import NO_SUCH_REF, CrawlError, Status

TRACING = {"GIT_TRACE_CURL": "1", "GIT_TRACE_CURL_NO_DATA": "1", "GIT_TRACE_REDACT": "1"}
"""Only in its trace does git show the headers that tell throttling from a missing repository."""

_TRACE = re.compile(r"\d\d:\d\d:\d\d\.\d+ \S+ +(?:<=|=>|==) .*\n?")
_FAILURES: tuple[tuple[str, Status, str], ...] = (
    (r"error: 5\d\d|HTTP 5\d\d", "server_error", "the server answers with an HTTP 5xx"),
    (r"error: 403|HTTP 403", "blocked", "the server answers HTTP 403"),
    (r"couldn't find remote ref|not our ref|unadvertised object", "not_found", NO_SUCH_REF),
    (
        r"could not read (Username|Password)|Authentication failed|repository.* not found"
        r"|error: 4(01|04|10)|Permission denied \(|not appear to be a git repo|not exported",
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
_RETRIED = ("server_error", "unreachable", "interrupted")


class LoginError(CrawlError):
    """The server answers HTTP 401, which only the caller can tell the meaning of."""

    def __init__(self, *, was_greeted: bool) -> None:
        super().__init__("not_found", "it is deleted, private or mistyped")
        self.was_greeted = was_greeted


def failure(messages: str) -> CrawlError:
    if "No space left on device" in messages:
        raise RunError(f"no space is left in {tempfile.gettempdir()} for git; set TMPDIR")
    code, headers = _last_reply(messages)
    words = re.sub(r"'\S*[/@]\S*'", "''", _TRACE.sub("", messages))
    wait = refusals.wait_asked(code, headers)
    if refusals.is_takedown(code, words):
        return CrawlError("not_found", refusals.TAKEN_DOWN)
    if refusals.is_throttling(code, headers, words):
        return throttled(wait)
    if code == 401:
        return LoginError(was_greeted="=> Send header: POST " in messages)
    for pattern, status, detail in _FAILURES:
        if re.search(pattern, words, re.IGNORECASE):
            return CrawlError(status, detail, retry=status in _RETRIED, wait=wait)
    return CrawlError("malformed", "git cannot read it; `git clone` of its URL shows why")


def throttled(wait: float | None = None) -> CrawlError:
    return CrawlError("rate_limited", "the server limits requests", retry=True, wait=wait)


def _last_reply(messages: str) -> tuple[int, dict[str, str]]:
    code, headers = 0, {}
    for line in re.findall(r"<= Recv header: (.*)", messages):
        if status := re.match(r"HTTP/\S+ (\d{3})", line):
            code, headers = int(status[1]), dict[str, str]()
        else:
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
    return code, headers
