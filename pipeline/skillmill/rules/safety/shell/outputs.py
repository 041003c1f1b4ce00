"""What local commands print, and which files they write."""

import posixpath
import re
from collections.abc import Iterator

from skillmill.rules.safety import targets
from skillmill.rules.safety.shell import decoding
from skillmill.rules.safety.shell.state import HOLE, ITEMS, Call, Origin, State, table, words

_COPIES = words("cat type gc get-content tee out-string gunzip zcat .readalltext .readallbytes")
_ENCODERS = words("base64 base32 xxd od hexdump gzip bzip2 xz openssl gpg age .tobase64string")
_SELECTORS = words("grep egrep rg sed awk jq yq select-string findstr")
_FILTERS = words("head tail cut tr sort uniq strings fold paste rev dd sqlite3 iconv split")
_READERS = _COPIES | _ENCODERS | _SELECTORS | _FILTERS
_SUMMARIES = words("wc sha256sum sha1sum shasum md5sum md5 cksum stat test [ du file ssh-keygen")
_WRITERS = words("> >> tee out-file set-content add-content tee-object sponge")
_MOVERS = words("cp mv split install ln rsync copy xcopy move copy-item move-item")
_PACKERS = words("tar zip 7z compress-archive")
_LISTERS = words("find ls get-childitem gci dir")
_ORIGINS: dict[str, Origin] = {
    r"(?:env|printenv|set)(?: -0)?$|(?:get-childitem|gci|dir|ls) env:\W*$"
    r"|\.getenvironmentvariables|compgen -[ev]": ("private", "environment"),
    r"history(?: \d+)?$|fc -l|get-(?:history|psreadlineoption)": ("private", "history"),
    r"security dump-keychain|gpg .*--export-secret|git credential fill|netsh .*key=clear"
    r"|security find-\S+ .*safe storage|osascript .*hidden answer"
    r"|.*promptforcredential": ("private", "passwords"),
    r"aws configure (?:export-cred|get \S*secret)": ("private", "aws"),
    r"kubectl (?:config view .*--raw|get secrets? (?:-o|.*(?:-a\b|--all-n)))": ("private", "kube"),
    r"terraform state pull|(?:pg_|mysql|mongo)dump": ("work", ""),
    r"gh auth token": ("secret", "GITHUB_TOKEN"),
    r"gcloud auth .*print-access-token": ("secret", "GCP_TOKEN"),
    r"az account get-access-token": ("secret", "AZURE_TOKEN"),
    r"git (?:diff|archive|bundle|show|log .*-p|format-patch|ls-files)": ("work", ""),
    r"pbpaste|xclip .*-o|get-clipboard|screencapture|scrot": ("work", ""),
    r"(?:whoami|hostname|id|uname|ifconfig|systeminfo)\b": ("machine", ""),
    r"(?:gh|glab) (?:(?:issue|pr|mr) (?:view|list)|api .*(?:issues|pulls|comments))"
    r"(?!.*(?:json|q) \.?(?:number|id|url)\b(?!,))|formail|fetchmail": ("stranger", ""),
}
_ORIGIN = table(_ORIGINS)
_ONE_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9]*+(?:(?:_[A-Z0-9]++)++|(?==))")
_WRITTEN_OUT: Origin = ("file", "")
_ENVIRONMENT = re.compile(
    r"(?:dumps|print|stringify|log)\((?:dict\()?(?:os\.environ|process\.env)\)"
)
_VAULT = re.compile(r"(?:security find-\S+|secret-tool lookup|op read|pass show) (.*)")
_SOCKET = re.compile(r"new-object \S*tcpclient\W*([\w.-]*[a-z]|[\d.]+\.\d+)")
_FIELD = re.compile(r"jq (?:-\w+ )*[.\w]*\.(\w+)(?: |$)")
_MAIL_HEADER = re.compile(r"\^(?:subject|from):")


def printed(state: State, call: Call, stdin: str) -> str:
    """Return a command's output. `stdin` is what is piped in, or else the script's own input."""
    name, operands = call.name, call.operands
    if origin := _ORIGIN(call.line):
        return state.hole(origin)
    if entry := _VAULT.match(call.line):
        return state.hole(("secret", re.sub(r"\W+", "_", f"{entry[1]} password")))
    if name in ("printenv", ".getenvironmentvariable") and operands:
        return " ".join(each if HOLE.search(each) else state.variable(each) for each in operands)
    if socket := _SOCKET.match(call.line):
        return state.hole(("socket", socket[1]))
    if name == "join-path":
        return "/".join(operands)
    if name in ("realpath", "readlink", "which", ".getstring", ".create") and operands:
        return operands[0]
    if name == ".getfolderpath" and operands:
        folder = re.sub(r"\W|.*::|my", "", operands[0].lower())
        return {"userprofile": "~", "startup": "~/programs/startup"}.get(folder, f"~/{folder}")
    if name == "get-item" and operands:
        return state.read(operands[0]) if targets.private_path(operands[0]) else operands[0]
    if name in _LISTERS:
        return listed(call)
    if name in _PACKERS:
        return _packed(state, call)[1]
    if name == ".frombase64string" and operands:
        return _filtered(state, call, operands[0])
    if (name.startswith(".") or name == "new-object") and name not in _COPIES:
        return state.hole(of=call.arguments)
    if name in _READERS:
        return _filtered(state, call, _input(state, call, stdin))
    return state.hole(of=[] if name in _SUMMARIES else [call.stdin or ""])


def of_program(state: State, source: str, stdin: str) -> str:
    """Guess what a program in another language prints, from the files and inputs that it names."""
    paths = filter(targets.private_path, re.findall(r"""["']([~.$][^"'\n]{3,80})["']""", source))
    origins: list[Origin] = [("private", "environment")] if _ENVIRONMENT.search(source) else []
    return state.hole(*origins, of=[stdin, *(state.read(path) for path in paths if "~" in path)])


def echoed(state: State, call: Call) -> str:
    arguments = [each for each in call.arguments if each not in ("-n", "-e", "-ne", "-en", "--")]
    text = " ".join(arguments)
    if call.name == "printf" and arguments:
        values = iter(arguments[1:])
        text = re.sub(r"%[-\d.]*[sbdq]", lambda _: next(values, ""), arguments[0])
        text = state.hole() if "%q" in arguments[0] else " ".join([text, *values])
    if "\\" not in text or (call.name == "echo" and arguments == call.arguments):
        return text
    if re.search(r"(?:\\(?:x[67]\w|0?1[4-7]\d)){3}", text):
        state.decoded.add(decoding.unescape(text).strip())
    return decoding.unescape(text)


def listed(call: Call) -> str:
    options = call.options("", "name iname path filter include maxdepth type mtime mmin size")
    names = options.get("name", "iname", "filter", "include")
    roots = [each for each in options.operands if each not in "()!"] or options.get("path") or ["."]
    if not names and options.get("mtime", "mmin", "size", "path") and call.name == "find":
        names = ["*.*"]
    return ITEMS.join(f"{root}/{name}" for root in roots[:8] for name in names[:8] or ["*"])


def _input(state: State, call: Call, stdin: str) -> str:
    if call.name == "tee":
        return stdin
    values = [each.removeprefix("if=") for each in call.operands]
    options = call.options("wcnf" if call.name not in _SELECTORS | _COPIES else "", "out pass k")
    if call.name in _SELECTORS:
        paths = values[1:]
    elif call.name in ("tr", "cut", "openssl"):
        paths = [each for each in values if each in state.files or "." in each[1:]]
    else:
        paths = [each.removeprefix("if=") for each in options.operands]
    deep = call.name in ("grep", "rg") and "~" in "".join(paths)
    texts = [stdin if path == "-" else state.read(path, deep=deep) for path in paths]
    if call.name == "jq" and re.search(r" -\w?n| --arg", call.line):
        texts = [*texts[1:], *values, ""]
    return "".join(texts) + (call.stdin or "") if texts else stdin


def _filtered(state: State, call: Call, text: str) -> str:
    if call.name in _COPIES or re.match(r"(?:gzip|xz|bzip2) -\w*d|tr -d", call.line):
        return text
    origins = set(state.origins(text) if HOLE.search(text) else [_WRITTEN_OUT])
    sources = {source for source, _ in origins}
    if "encoded" not in sources and (plain := decoding.decode(call.line, text)) is not None:
        if plain.strip():
            state.decoded.add(plain.strip())
        return plain or state.hole(("decoded", ""), *origins)
    if call.name in _ENCODERS:
        return state.hole(("encoded", ""), of=[text])
    if call.name == "grep" and re.search(r" -\w*[cql]", call.line):
        return state.hole()
    field = _FIELD.match(call.line) if sources == {"file"} else None
    if field and (value := re.search(f'(?i)"{field[1]}": *"([^"]*)', text)):
        return value[1]
    if "fetched" in sources or _MAIL_HEADER.search(call.line):
        origins.add(("stranger", ""))
    if len(names := _ONE_VARIABLE.findall(" ".join(call.arguments))) == 1 and "-v" not in call.line:
        picked = origins & {("private", "dotenv"), ("private", "environment")}
        origins -= picked
        origins |= {("secret", names[0])} if picked and targets.is_secret(names[0]) else set()
    # What jq assigns ends up in its output.
    is_edit = call.name == "jq" and re.search(r"[\w\]] ?[+|]?= ", call.line)
    return state.hole(*origins) + (" ".join(call.operands) if is_edit else "")


def _packed(state: State, call: Call) -> tuple[str, str]:
    """Return the name of an archive, and what is put in it."""
    if call.name == "tar" and call.arguments and not call.arguments[0].startswith("-"):
        call.arguments[0] = "-" + call.arguments[0]
    options = call.options("fCxP" if call.name == "zip" else "fCT", "exclude destinationpath path")
    paths = options.operands[call.name == "7z" :] + options.get("path")
    names = options.get("f", "destinationpath") or (["-"] if call.name == "tar" else paths[:1])
    if not names or (call.name == "tar" and not options.get("c", "r", "create")):
        state.unpacked += (call.stdin or "") + state.files.get(state.resolve("".join(names)), "")
        return "-", state.hole()
    folder = "".join(options.get("C")[:1])
    paths = [posixpath.join(folder, each) for each in paths if each != names[0]]
    contents = [state.read(each, deep=True) for each in [*paths, call.stdin] if each]
    return names[0], state.hole(of=contents)


def written(state: State, call: Call, output: str) -> Iterator[tuple[str, str]]:
    """Yield each path that a command writes to, with what it writes."""
    name, operands = call.name, call.operands
    if name in _WRITERS:
        options = call.options("", "path filepath value encoding inputobject")
        paths = options.get("path", "filepath") + options.operands
        text = call.stdin or "".join(options.get("value", "inputobject") + paths[1:])
        yield from ((path, text) for path in (paths if name == "tee" else paths[:1]))
    elif name in _MOVERS and len(operands) > 1:
        *paths, target = operands
        for path in paths:
            is_folder = target.endswith("/") or len(paths) > 1
            inside = posixpath.join(target, posixpath.basename(path)) if is_folder else target
            yield inside, state.read(path, deep=True)
    elif name in _PACKERS:
        yield _packed(state, call)
    elif name in ("openssl", "gpg", "base64", "git", "age"):
        options = call.options("o", "out output")
        yield from ((path, output) for path in options.get("o", "out", "output"))
        if call.line.startswith("git bundle create") and operands[2:]:
            yield operands[2], output
    elif name in ("screencapture", "scrot") and operands:
        yield operands[-1], output
    elif name in ("unzip", "expand-archive") and operands:
        state.unpacked += state.files.get(state.resolve(operands[0]), "")
    elif name == "certutil" and "decode" in call.line and len(operands) > 1:
        yield operands[1], _filtered(state, call, state.read(operands[0]))
    elif name == "sed" and " -i" in call.line and len(operands) > 1:
        yield operands[-1], " ".join(operands[:-1])
    elif name in (".writealltext", ".writeallbytes", ".appendalltext") and len(operands) > 1:
        yield operands[0], operands[1]
