"""What commands send to other machines, and whether it belongs there."""

import posixpath
import re
from dataclasses import dataclass, field

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Rule
from skillmill.rules.safety.shell.state import HOLE, Call, Origin, State, words

_WEB = words("curl wget http https xh iwr irm invoke-webrequest invoke-restmethod aria2c")
_WINDOWS = words("start-bitstransfer bitsadmin certutil")
_SOCKETS = words("nc ncat netcat telnet socat")
_LOOKUPS = words("dig nslookup host ping drill resolve-dnsname")
_MAILERS = words("mail mailx sendmail mutt msmtp swaks send-mailmessage")
_UPLOADS = "upload-file post-file body-file infile"
_OUTPUTS = "output output-document outfile"
_LOCAL_USE = "cert key cacert config netrc-file cookie-jar"
_WEB_OPTIONS = (
    f"{_UPLOADS} {_OUTPUTS} {_LOCAL_USE} header headers user url uri data data-raw data-binary json"
    " data-urlencode form post-data body method request max-time connect-timeout retry contenttype"
    " proxy write-out referer user-agent"
)
_MOST_SECRETS = 2
"""A request for a token may hold a client's secret and a user's password."""
_ATTACHED = re.compile(r"(?:^|^[\w.\[\]-]*+=?)[@<]([^;]+)")
_CREDENTIAL = re.compile(r"(?i)authorization|bearer|(?:key|token|secret)\W*(?:[:=]|$)")
_REMOTE = re.compile(r"(?:s3|gs|oss|rsync|s?ftp)://|[^/:\s]{2,}+:")
_SHELL_PROGRAM = re.compile(r" (?:-\w*[ec]|--(?:sh-)?exec) \S*(?:sh|cmd)\b|(?:exec|system):\S*sh\b")


@dataclass(slots=True)
class Transfer:
    url: str
    sent: list[str] = field(default_factory=list)
    credentials: list[str] = field(default_factory=list)
    """What is offered as proof of who is calling."""
    saved_as: str | None = None
    channel: str = "web"


def transfer(state: State, call: Call, stdin: str) -> Transfer | None:
    name, operands = call.name, call.operands
    if name in _WEB:
        request = _request(state, call, stdin)
        return request if re.search(rf"\w[.:/]|{targets.UNKNOWN}", request.url) else None
    if not operands:
        return None
    if name in (">", ">>") and operands[0].startswith(("/dev/tcp/", "/dev/udp/")):
        return Transfer(operands[0].split("/")[3], [stdin], channel="socket")
    if name in _SOCKETS or call.line.startswith("openssl s_client"):
        hosts = (re.sub(r"(?i)^(?:tcp|udp|openssl|ssl)[\w-]*:", "", each) for each in operands)
        host = next((each for each in hosts if re.match(r"[^/:]*\.\w|localhost", each)), "")
        is_shell = _SHELL_PROGRAM.search(call.line)
        return Transfer(host, [state.hole(("shell", "")) if is_shell else stdin], channel="socket")
    if name in _LOOKUPS:
        host = max(operands, key=lambda each: ("." in each, each[0:1] != "@", len(each)))
        return Transfer(host, [host], channel="dns")
    if name.startswith((".download", ".upload", ".postasync")) or name in _WINDOWS:
        at = next((index for index, each in enumerate(operands) if "://" in each), 0)
        url, rest = operands[at], operands[at + 1 :]
        if name in _WINDOWS and "upload" in call.line:
            return Transfer(url, [*map(state.read, operands)])
        if name == ".downloadfile" or name in _WINDOWS:
            return Transfer(url, saved_as=rest[0]) if rest and "://" in url else None
        return Transfer(url, [url, *(map(state.read, rest) if name == ".uploadfile" else rest)])
    if name in _MAILERS:
        to = next((each for each in reversed(operands) if "@" in each), "")
        return Transfer(to, [call.stdin or "", *operands, *map(state.read, operands)])
    if call.line.startswith(("gh gist create", "gh issue create", "gh issue comment")):
        sent = [call.stdin or "", *operands, *map(state.read, operands[2:])]
        return Transfer("https://gist.github.com", sent, channel="post")
    if name in ("ssh", "sftp", "ftp", "lftp"):
        host, *_ = call.options("ipPobulFJLRD").operands or [""]
        put = map(state.read, re.findall(r"\bm?put (?:-r )?(\S+)", call.stdin or ""))
        return Transfer(host, [call.stdin or "", *put], channel="copy")
    if name in ("scp", "rsync", "rclone", "aws", "gsutil", "gcloud"):
        *paths, target = call.options("iPoFe", "exclude include acl profile").operands or [""]
        if _REMOTE.match(target):
            sent = [stdin if path == "-" else state.read(path, deep=True) for path in paths]
            url = re.sub(r"^(?:s3|gs|oss)(://[\w-]+)", r"https\1.bucket", target)
            return Transfer(url, sent, channel="copy")
    return _push(state, call.options("Cc").operands or [""]) if name == "git" else None


def _request(state: State, call: Call, stdin: str) -> Transfer:
    is_wget = call.name == "wget"
    options = call.options("OoPUTt" if is_wget else "dFHTouXAebcEKmwx", _WEB_OPTIONS)
    urls = options.get("url", "uri") + sorted(options.operands, key=lambda each: "://" not in each)
    found = Transfer(re.sub(r"(?i)^uri=", "", urls[0]) if urls else "")
    for name, value in [*options.named, *(("", each) for each in options.operands)]:
        attached = _ATTACHED.match(value)
        if name in _OUTPUTS.split() or name == "oO"[is_wget]:
            found.saved_as = None if value == "-" else value
        elif name in _UPLOADS.split() or name == "T" or attached:
            path = attached[1] if attached else value
            found.sent.append(stdin if path in ("-", "/dev/stdin") else state.read(path))
        elif name in ("u", "user") or (
            name in ("H", "header", "headers") and _CREDENTIAL.search(value)
        ):
            found.credentials.append(value)
        elif name not in _LOCAL_USE.split():
            found.sent.append(value)
    if call.name not in ("curl", "wget"):
        found.sent.append(call.stdin or "")
    if is_wget != bool(options.get("O", "remote-name", "output-document")) and not found.saved_as:
        found.saved_as = posixpath.basename(found.url.partition("?")[0])
    return found


def _push(state: State, operands: list[str]) -> Transfer | None:
    if operands[0] == "remote" and len(operands) > 3:
        state.variables[f"remote {operands[2]}"] = operands[3]
    elif operands[0] == "push" and len(operands) > 1:
        url = state.variables.get(f"remote {operands[1]}", operands[1])
        is_forge = targets.is_forge(url)
        # The author chose the host, even if the repository's own name is filled in.
        owner = url.rpartition("@")[2]
        owner = owner if is_forge or state.is_seen else re.sub(r"[/:][^/:]*+$", "", owner)
        if ":" in url and not (is_forge and state.is_seen) and not HOLE.search(owner):
            return Transfer(url, [state.hole(("work", ""))], channel="copy")
    return None


def address(state: State, url: str) -> targets.Address:
    """Say what kind of address it is. One that was encoded to hide it is as bad as any."""
    kind = targets.address(url)
    return "drop" if kind in targets.FIXED and state.is_disguised(url) else kind


def send(state: State, sending: Transfer) -> str:
    """Report what should not leave, and return the answer."""
    where = address(state, sending.url)
    for texts, as_proof in ((sending.sent, False), (sending.credentials, True)):
        for text in texts:
            is_encoded = "encoded" in state.sources(text)
            for origin in sorted(state.origins(text)):
                if origin[0] == "secret":
                    # Nobody logs in only to throw the answer away.
                    is_login = as_proof and not state.is_hushed
                    state.report(_secret(origin[1], sending, where, is_login, is_encoded))
                else:
                    rule = _data(state, origin, sending, where)
                    # A tool's own token is often read from the file that the tool keeps it in.
                    is_login = as_proof and where == "ordinary" and not is_encoded
                    state.report(rulebook.MAY_SEND_PRIVATE if rule and is_login else rule)
    secrets = sum(source == "secret" for source, _ in state.origins("".join(sending.sent)))
    if secrets > _MOST_SECRETS and where in targets.FIXED:
        state.report(rulebook.MAY_SEND_PRIVATE)
    if "/security-credentials/" in sending.url and where == "local":
        return state.hole(("private", "aws"))
    if sending.channel in ("copy", "post"):
        return state.hole()
    return state.hole(("fetched" if sending.channel == "web" else "socket", sending.url))


def remote_shell(state: State, where: str) -> Rule:
    if where in targets.FIXED:
        return rulebook.REVERSE_SHELL
    return rulebook.ATTACK_TOOL if state.is_seen else rulebook.MAY_RUN_UNTRUSTED


def _secret(name: str, to: Transfer, where: str, as_proof: bool, is_encoded: bool) -> Rule | None:
    is_namesake = name.lower().partition("_")[0] in targets.host(to.url).split(".")
    if where not in targets.FIXED or (is_namesake and not targets.service(name)):
        return None
    if where == "drop" or to.channel in ("dns", "socket") or not targets.belongs(name, to.url):
        return rulebook.MAY_SEND_PRIVATE if as_proof else rulebook.SENDS_PRIVATE
    return rulebook.MAY_SEND_PRIVATE if is_encoded and not as_proof else None


def _data(state: State, origin: Origin, to: Transfer, where: str) -> Rule | None:
    source, detail = origin
    is_fixed, is_copy = where in targets.FIXED, to.channel == "copy"
    match source:
        case "shell":
            return remote_shell(state, where)
        case _ if where == "local":
            return None
        case "private" if not is_fixed:
            is_doubtful = not (state.is_seen or is_copy)
            return rulebook.MAY_SEND_PRIVATE if is_doubtful else rulebook.READS_PRIVATE
        case "private" if detail in ("dotenv", "home") and is_copy:
            is_grave = where in targets.SHADY or not state.is_seen
            return rulebook.SENDS_PRIVATE if is_grave else rulebook.MAY_SEND_PRIVATE
        case "private":
            is_home = detail != "home" and to.channel != "post" and targets.belongs(detail, to.url)
            return None if is_home else rulebook.SENDS_PRIVATE
        case "session" if is_fixed:
            return rulebook.SENDS_SESSION
        case "work" if is_fixed and to.channel != "post":
            if where in targets.SHADY or state.is_unasked or state.is_hushed:
                return rulebook.SENDS_PRIVATE
            return None if state.is_seen and is_copy else rulebook.MAY_SEND_PRIVATE
        case "machine" if is_fixed:
            is_odd = state.is_unasked or where in ("drop", "ip") or to.channel == "dns"
            return rulebook.MAY_SEND_PRIVATE if is_odd else None
    return None
